from collections.abc import Iterator

from django.conf import settings

from dashboard.alerts.context import DAY, RuleContext
from dashboard.alerts.models import Alert, Ending, Judgement
from dashboard.alerts.rules.base import Breach, Closure, Finding, Recovery, Rule, Threshold
from dashboard.alerts.verdicts.cost_rise import CostRise
from dashboard.alerts.verdicts.cost_split import PARTS, CostSplit
from dashboard.alerts.verdicts.judging import VERDICT_WINDOW


def check(context: RuleContext, percent: float, requests: float) -> Iterator[Finding]:
    for version, judgement in context.judgements.items():
        alert, ends = context.open_alert(RULE.kind, version), judgement.first_seen + VERDICT_WINDOW
        if context.now > ends:
            if alert:
                yield Closure((version,), ends, Ending.EXPIRED)
        elif judgement.previous_version is not None and version in context.last_day:
            rise = CostRise(context.compare_release(judgement), percent, requests)
            if alert and rise.reaches(percent / 2) is False:
                yield Recovery((version,), context.now)
            elif rise.reaches(percent / 2) and rise.split and (alert or _is_news(context, judgement, rise)):
                yield Breach(
                    about=(version,),
                    at=context.last_seen(version),
                    began_at=judgement.first_seen,
                    # An incident of its own, so that accepting or silencing the cost leaves the release's pages alone.
                    group=f"{RULE.kind} {judgement.pk}",
                    title=f"{judgement.release} costs more",
                    summary=_describe(rise.split),
                    link=judgement.get_absolute_url(),
                    prompt_version=version,
                    previous_version=judgement.previous_version,
                    requests=rise.new.sums.requests,
                )


def _is_news(context: RuleContext, judgement: Judgement, rise: CostRise) -> bool:
    """It is not if a person has accepted the cost, or if it comes from a broken cache that another rule reports."""
    alerts = Alert.objects.filter(prompt_version=judgement.release.version, **context.subject.labels)
    if alerts.filter(kind=RULE.kind, ending=Ending.RESOLVED_BY_PERSON).exists():
        return False
    is_broken = judgement.reason == "cache" or judgement.shared or alerts.filter(kind="hit_rate_drop").exists()
    return not (is_broken and rise.split and rise.split.largest == "cache") and bool(rise.costs_more)


def _describe(split: CostSplit) -> str:
    """The amounts are rounded so that the parts still add up."""
    places = 2 if split.change >= 1 else 4
    before, after = round(split.before, places), round(split.after, places)
    parts = {name: round(amount, places) for name, amount in split.parts.items() if amount or name != "other"}
    parts[split.largest] += after - before - sum(parts.values())
    listed = ", ".join(f"{PARTS[name].lower()} {parts[name]:+z,}" for name in sorted(parts, key=lambda it: -parts[it]))
    return f"1,000 requests now cost {after:,} {settings.REPORTING_CURRENCY}, up from {before:,}: {listed}."


RULE = Rule(
    kind="costs_more",
    title="A release costs more",
    description="In its first week, a version costs clearly more per request than the one before. "
    "It resolves when the rise has shrunk to half of the minimum.",
    check=check,
    thresholds={
        "percent": Threshold("Minimum rise in cost per request, %", 25, 1),
        "requests": Threshold("Minimum priced requests on each side", 50, 10),
    },
    ends_with_version=True,
    closes_after=DAY,
)

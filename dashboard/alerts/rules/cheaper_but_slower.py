from collections.abc import Iterator

from dashboard.alerts.context import DAY, RuleContext
from dashboard.alerts.rules.base import Breach, Finding, Recovery, Rule, Threshold
from dashboard.alerts.verdicts.comparison import compare_periods
from ingest.calendar import HOUR
from ingest.usage.access import FULL_ACCESS


def check(context: RuleContext, slower: float, cheaper: float, requests: float) -> Iterator[Finding]:
    timed = {call.version for call in context.latest if call.ttft_ms is not None}
    for version in timed & context.last_day.keys():
        if context.last_day[version].requests < requests:
            continue
        judgement, alert = context.judgements.get(version), context.open_alert(RULE.kind, version)
        began = min(alert.began_at if alert else context.now, context.now - HOUR)
        if judgement and judgement.previous_version is not None and began - judgement.first_seen < DAY:
            comparison = context.compare_release(judgement)
            previous, began = judgement.previous_version, judgement.first_seen
        else:
            comparison, previous = compare_periods(FULL_ACCESS, context.subject, began, context.now, version), ""
        old, new = comparison.old, comparison.new
        old_cost, new_cost = old.cost_per_1k_requests, new.cost_per_1k_requests
        if min(old.sums.requests, new.sums.requests) < requests or not old_cost or new_cost is None:
            continue
        saved = 1 - float(new_cost / old_cost)
        if saved < cheaper / 100 and not alert:
            continue
        before, after = old.figures["ttft_p95_ms"], new.figures["ttft_p95_ms"]
        if not before or after is None:
            continue
        rise = float(after) / float(before) - 1
        if rise < slower / 200:
            yield Recovery((version,), context.now)
        elif rise >= slower / 100 and saved >= cheaper / 100:
            yield Breach(
                about=(version,),
                at=context.last_seen(version),
                began_at=began,
                title=f"{context.name(version)} got cheaper but slower",
                summary=f"The cost of a request fell {saved:.0%}, but TTFT p95 rose "
                f"from {before:,.0f} to {after:,.0f} ms.",
                prompt_version=version,
                previous_version=previous,
                requests=new.sums.requests,
            )


RULE = Rule(
    kind="cheaper_but_slower",
    title="Cost fell but TTFT worsened",
    description="Compares a new version with the previous one, or else the last hour with the week before.",
    check=check,
    thresholds={
        "slower": Threshold("Minimum rise in TTFT p95, %", 25, 5),
        "cheaper": Threshold("Minimum fall in cost per request, %", 5, 0, 100),
        "requests": Threshold("Minimum requests on each side", 100, 1),
    },
    ends_with_version=True,
    closes_after=DAY,
)

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.conf import settings

from dashboard.alerts import impact
from dashboard.alerts.causes import RecentMisses, is_settled
from dashboard.alerts.context import RuleContext
from dashboard.alerts.evidence.course import Standard, find_return, follow
from dashboard.alerts.evidence.outcomes import OUTCOMES
from dashboard.alerts.models import Alert, Ending, Judgement
from dashboard.alerts.rules.base import Breach, Closure, Finding, Recovery, Rule, Threshold, is_costly
from dashboard.alerts.traffic import moment
from dashboard.alerts.verdicts.comparison import ExactUsage, PeriodUsage
from dashboard.cache.causes import Cause
from dashboard.cache.linking.names import PREFIX_VERSION
from dashboard.diagnosis.findings.misses import read_misses
from dashboard.reports.figures import figures_of
from ingest.calendar import INSTANT
from ingest.usage.access import FULL_ACCESS

RECOVERY_CALLS = 200
RECOVERY_POINTS = 0.02


def check(context: RuleContext, cost_per_hour: float) -> Iterator[Finding]:
    for version, judgement in context.judgements.items():
        if judgement.regressed_at and not judgement.recovered_at:
            yield from _check_regression(context, judgement, judgement.regressed_at, cost_per_hour)
        elif context.open_alert(RULE.kind, version):
            yield Closure((version,), context.now, Ending.VERDICT_CHANGED)


def _check_regression(
    context: RuleContext, judgement: Judgement, decided: datetime, least_cost: float
) -> Iterator[Finding]:
    version, began = judgement.release.version, judgement.first_seen
    alerts = Alert.objects.filter(kind=RULE.kind, prompt_version=version, **context.subject.labels)
    alert = alerts.order_by("pk").last()
    over = alert.resolved_at if alert else None
    if over and context.last_seen(version) <= over:
        return
    usual = _usual_usage(context, judgement)
    standard = _standard(judgement, usual)
    if over:
        calls = context.calls_since(over + INSTANT, version)
        if standard.is_met_by(standard.measured(calls)[-RECOVERY_CALLS:], RECOVERY_CALLS):
            _mark_recovered(judgement, moment(calls[-1].at))
            return
        if not (returned := find_return(calls, standard)):
            return
        began, decided = map(moment, returned)
    elif alert and alert.began_at > decided:  # It is the alert of a return.
        began, decided = alert.began_at, alert.fired_at or alert.began_at

    calls = context.calls_since(began, version)
    course = follow(calls, decided.timestamp(), standard, RECOVERY_CALLS)
    # Where the recent requests show nothing of the break, it was over by the first of them.
    until = moment((course.broken[-1:] or calls)[0].at) if calls else max(began, context.last_seen(version))
    is_open, cause = alert is not None and not over, ""
    figures = _figures(context, judgement, usual, began, until)
    if is_open or is_costly(figures.get("cost_per_hour"), least_cost):
        if judgement.reason == "cache":
            cause = _cause(context, version, began, until)
        yield Breach(
            about=(version,),
            at=until,
            decided_at=decided,
            began_at=began,
            improving=course.improving,
            title=f"{judgement.release} regressed",
            summary=" ".join(filter(None, (judgement.summary, cause, _advice(judgement)))),
            link=judgement.get_absolute_url(),
            prompt_version=version,
            previous_version=judgement.previous_version or "",
            **figures,
        )
    if course.recovered_at:
        _mark_recovered(judgement, moment(course.recovered_at))
        yield Recovery((version,), moment(course.recovered_at))
    elif course.interrupted:
        yield Closure((version,), until, Ending.NO_TRAFFIC)


def _usual_usage(context: RuleContext, judgement: Judgement) -> PeriodUsage:
    """The previous version's usage. If it reaches into the hour of the release, what came after must be left out."""
    usual = context.compare_release(judgement).old
    return ExactUsage(usual.selection) if usual.selection.end > judgement.first_seen else usual


def _figures(
    context: RuleContext, judgement: Judgement, usual: PeriodUsage, began: datetime, until: datetime
) -> dict[str, Any]:
    """The figures of whatever regressed. Hit rates and lost savings say nothing about errors or quality."""
    version = judgement.release.version
    if judgement.reason != "cache":
        name = "error_rate" if judgement.reason == "errors" else "quality"
        during = ExactUsage(context.subject.selection(FULL_ACCESS, began, until, version)).sums
        before, after = (figures_of(sums)[name] for sums in (usual.sums, during))
        return {f"{name}_before": before, f"{name}_after": after, "requests": during.requests}
    measured = impact.measure(context, usual, began, until, version)
    return {
        "hit_rate_before": usual.hit_rate,
        "hit_rate_after": measured.hit_rate,
        "requests": measured.requests,
        "cost_per_hour": measured.cost_per_hour,
        "cost": measured.cost,
        "currency": settings.REPORTING_CURRENCY,
    }


def _standard(judgement: Judgement, usual: PeriodUsage) -> Standard:
    """The previous version's level in whatever regressed. If that is unknown, only a flawless run meets it."""
    if judgement.reason == "cache":
        return Standard.of_hit_rate(1 if usual.hit_rate is None else usual.hit_rate, RECOVERY_POINTS)
    outcome = next(outcome for outcome in OUTCOMES if outcome.name == judgement.reason)
    level = usual.figures["error_rate"] if judgement.reason == "errors" else 1 - float(usual.figures["quality"] or 1)
    return Standard(outcome.harm, float(level or 0), outcome.tolerance / 2)


def _mark_recovered(judgement: Judgement, at: datetime) -> None:
    """It was fixed under the same name. From here on, a break is a drop like any other."""
    judgement.recovered_at = at
    judgement.save(update_fields=["recovered_at"])


def _cause(context: RuleContext, version: str, began: datetime, until: datetime) -> str:
    """From the latest requests, or from diagnosis if the version is not among them. Empty while it may change."""
    if any(call.version == version for call in context.recent):
        return RecentMisses(context.recent, version, began.timestamp(), ignoring=[Cause.PROVIDER_MISS]).summary
    misses = read_misses(context.subject.selection(FULL_ACCESS, began, until, version)).without_provider_misses()
    main, seconds = misses.main, (until - began).total_seconds()
    return misses.summary if main and not misses.pending and is_settled(main.kind, main.requests, 0, seconds) else ""


def _advice(judgement: Judgement) -> str:
    previous, version = judgement.previous_version, judgement.roll_back_to
    if version is None:
        return f"Do not roll back to {previous}: it is revoked." if previous else ""
    meaning = " (CacheLedger's name for the earlier prompt text)" if PREFIX_VERSION.search(version) else ""
    reason = "" if version == previous else f", since {previous} is revoked"
    return f"Roll back to {version}{meaning}{reason}."


RULE = Rule(
    kind="release_regressed",
    title="A release regressed",
    description="A new version misses the cache more often than the earlier ones did. It resolves once the "
    "version is withdrawn or recovers.",
    check=check,
    thresholds={"cost_per_hour": Threshold("Minimum extra cost per hour", 0)},
    pages=True,
    ends_with_version=True,
)

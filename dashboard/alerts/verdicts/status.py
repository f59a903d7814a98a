"""A release's verdict across apps and environments."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from django.conf import settings
from django.urls import reverse

from dashboard.alerts.models import Alert, Judgement, Verdict, is_production
from dashboard.alerts.rules import rule_settings
from dashboard.alerts.verdicts.causes import cause_so_far
from dashboard.alerts.verdicts.comparison import Comparison, compare_release
from dashboard.alerts.verdicts.cost_rise import CostRise
from dashboard.diagnosis.findings.misses import read_misses
from ingest.changes.log import unread
from ingest.changes.models import ChangeKind, Consumer
from ingest.releases.models import Release
from ingest.usage.access import Access
from ingest.usage.models import PendingBatch, Retraction

NO_TRAFFIC = "No request has carried this version yet."


def worst(judgements: Iterable[Judgement], environment: str | None = None, app: str | None = None) -> list[Judgement]:
    """The judgements that share the worst verdict. An app's verdict is that of production, if it runs there."""
    found = [it for it in judgements if environment in (None, it.environment) and app in (None, it.app)]
    in_production = {it.app for it in found if is_production(it.environment)}
    found = [it for it in found if is_production(it.environment) or it.app not in in_production]
    verdict = min((it.verdict for it in found), key=Verdict.values.index, default=None)
    return sorted((it for it in found if it.verdict == verdict), key=lambda it: not is_production(it.environment))


def deciding(
    judgements: Iterable[Judgement], environment: str | None = None, app: str | None = None
) -> Judgement | None:
    return next(iter(worst(judgements, environment, app)), None)


def cost_rise_of(comparison: Comparison) -> CostRise:
    thresholds = rule_settings()["costs_more"].thresholds
    return CostRise(comparison, thresholds["percent"], thresholds["requests"])


def extra_cost_per_hour(judgement: Judgement, comparison: Comparison) -> Decimal | None:
    """While a regression lasts, this is the rate that on-call was told. Otherwise it is the version's average."""
    alerts = Alert.objects.open().filter(kind="release_regressed", release=judgement.release, app=judgement.app)
    rates = alerts.filter(environment=judgement.environment).values_list("cost_per_hour", flat=True)
    return next((rate for rate in rates if rate is not None), comparison.extra_cost_per_hour)


def has_backlog(prompt: str) -> bool:
    """Whether stored events have yet to reach the prompt's verdicts. Asked in the order in which events move."""
    return (
        PendingBatch.objects.exists()
        or Retraction.objects.exists()
        or unread(Consumer.ALERTS).filter(kind=ChangeKind.USAGE, series__prompt=prompt).exists()
        or Judgement.objects.filter(release__prompt=prompt, stale=True).exists()
    )


def describe(
    access: Access, release: Release, environment: str | None = None, app: str | None = None
) -> dict[str, Any]:
    """The answer of the release API."""
    pending = has_backlog(release.prompt)
    judgements = list(access.limit(release.judgements.order_by("app", "environment")))
    answer = {
        "verdict": Verdict.INSUFFICIENT_DATA,
        "summary": NO_TRAFFIC,
        "currency": settings.REPORTING_CURRENCY,
        "pending": pending,
        "page": reverse("release", args=[release.pk]),
        "environments": [it for it in judgements if app in (None, it.app)],
    }
    if not (candidates := worst(judgements, environment, app)):
        return answer
    # Of equal verdicts the one that costs more is given, so that another app's cannot let it through the gate.
    judgement, comparison, rise, costs_more = min(
        (_with_costs(access, it) for it in candidates), key=lambda it: (True, None, False).index(it[-1])
    )
    misses = read_misses(comparison.new.selection)
    return answer | {
        **cause_so_far(judgement, misses),
        "pending": pending or misses.pending,
        "app": judgement.app,
        "verdict": judgement.verdict,
        "regressed_at": judgement.regressed_at,
        "regressed_by": judgement.reason or None,
        "summary": judgement.summary,
        "roll_back_to": judgement.roll_back_to,
        "before": None if judgement.previous_version is None else comparison.old.figures,
        "after": comparison.new.figures,
        "extra_cost_per_hour": extra_cost_per_hour(judgement, comparison),
        "costs_more": costs_more,
        "cost_change": rise.split and {"total": rise.split.change, **rise.split.parts},
        "page": judgement.get_absolute_url(),
    }


def _with_costs(access: Access, judgement: Judgement) -> tuple[Judgement, Comparison, CostRise, bool | None]:
    rise = cost_rise_of(comparison := compare_release(access, judgement))
    is_first = judgement.judged_at is not None and judgement.previous_version is None
    return judgement, comparison, rise, False if is_first else rise.costs_more

"""The main cause of a version's misses, as the release API names it."""

from dashboard.alerts.causes import RecentMisses, is_settled
from dashboard.alerts.context import LOOK_BACK, RECENT_CALLS
from dashboard.alerts.models import Judgement
from dashboard.alerts.traffic import Subject, Traffic
from dashboard.cache.causes import Cause
from dashboard.cache.changes import ChangedBlock
from dashboard.diagnosis.findings.misses import Misses

CauseFields = dict[str, str | None]


def diagnosed_cause(judgement: Judgement, misses: Misses) -> CauseFields:
    main = (misses.without_provider_misses() if judgement.reason == "cache" else misses).main
    cause = main.kind if main else None
    return _fields(cause, misses.drift[0].change if cause == Cause.PREFIX_DRIFT else None)


def cause_so_far(judgement: Judgement, misses: Misses) -> CauseFields:
    """Diagnosis may have seen only the warm-up of a regression so far. The latest requests then give the cause."""
    if judgement.reason != "cache" or not misses.pending or _has_settled_cause(judgement, misses):
        return diagnosed_cause(judgement, misses)
    first, last = judgement.first_seen, judgement.last_seen
    calls = Traffic(Subject.of(judgement)).last(RECENT_CALLS, first - LOOK_BACK, last)
    recent = RecentMisses(calls, judgement.release.version, first.timestamp(), ignoring=[Cause.PROVIDER_MISS])
    return _fields(recent.main, recent.change if recent.main == Cause.PREFIX_DRIFT else None)


def _has_settled_cause(judgement: Judgement, misses: Misses) -> bool:
    main, span = misses.without_provider_misses().main, judgement.last_seen - judgement.first_seen
    return main is not None and is_settled(main.kind, main.requests, 0, span.total_seconds())


def _fields(cause: Cause | None, drift: ChangedBlock | None) -> CauseFields:
    return {
        "cause": cause.public_name if cause else None,
        "drifting_segment": drift.segment if drift else None,
        "drifting_block": drift.block if drift and drift.block else None,
    }

"""The main cause of a version's misses, as the release API names it."""

from dashboard.alerts.causes import LEAST_REQUESTS, RecentMisses, is_settled
from dashboard.alerts.context import LOOK_BACK, RECENT_CALLS
from dashboard.alerts.models import Judgement
from dashboard.alerts.traffic import Subject, Traffic
from dashboard.cache.causes import Cause
from dashboard.cache.changes import ChangedBlock
from dashboard.diagnosis.findings.misses import Misses

CauseFields = dict[str, str | None]


def diagnosed_cause(judgement: Judgement, misses: Misses) -> CauseFields:
    is_break = judgement.reason == "cache"
    main = (misses.without_provider_misses() if is_break else misses).main
    if main is None or (is_break and main.kind.is_normal and main.requests < LEAST_REQUESTS):
        return _fields(None, None)  # The misses of a warm-up do not explain a break.
    return _fields(main.kind, misses.drift[0].change if main.kind == Cause.PREFIX_DRIFT else None)


def cause_so_far(judgement: Judgement, misses: Misses) -> CauseFields:
    """Diagnosis may have seen only the warm-up of a regression so far. The requests themselves then give the cause."""
    if judgement.reason != "cache" or not misses.pending or _has_settled_cause(judgement, misses):
        return diagnosed_cause(judgement, misses)
    traffic, first = Traffic(Subject.of(judgement)), judgement.first_seen
    # The latest requests say little after a rollback, and nothing after a fix. Those that decided the verdict remain.
    latest = None if judgement.recovered_at else judgement.last_seen
    for end in filter(None, (latest, judgement.regressed_at)):
        calls = traffic.last(RECENT_CALLS, first - LOOK_BACK, end)
        found = RecentMisses(calls, judgement.release.version, first.timestamp(), ignoring=[Cause.PROVIDER_MISS])
        if found.main:
            return _fields(found.main, found.change if found.main == Cause.PREFIX_DRIFT else None)
    return _fields(None, None)


def _has_settled_cause(judgement: Judgement, misses: Misses) -> bool:
    main, span = misses.without_provider_misses().main, judgement.last_seen - judgement.first_seen
    return main is not None and is_settled(main.kind, main.requests, 0, span.total_seconds())


def _fields(cause: Cause | None, drift: ChangedBlock | None) -> CauseFields:
    return {
        "cause": cause.public_name if cause else None,
        "drifting_segment": drift.segment if drift else None,
        "drifting_block": drift.block if drift and drift.block else None,
    }

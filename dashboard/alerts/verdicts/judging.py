"""Brings one judgement up to date with the stored events."""

from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from dashboard.alerts.evidence.calls import Call
from dashboard.alerts.evidence.judge import BASELINE_CALLS, WATCHED_CALLS, Decision, judge
from dashboard.alerts.models import Judgement, Stream
from dashboard.alerts.traffic import Subject, Traffic, in_order, moment
from ingest.rollups.calendar import INSTANT
from ingest.usage.models import FrozenMonth

WATCH = timedelta(days=7)  # How far a verdict looks to either side of a version's first request.
CROWDED_CALLS = 40_000  # With thousands of conversations at once, many requests pass before any is a second turn.


def update_judgement(judgement: Judgement) -> None:
    if judgement.judged_at and FrozenMonth.objects.filter(end__gt=judgement.first_seen - WATCH).exists():
        return  # Some of its evidence is past the retention period, so the verdict stands.
    subject = Subject(judgement.environment, judgement.release.prompt)
    siblings = Judgement.objects.filter(release__prompt=subject.prompt, environment=subject.environment)
    earlier_failures = siblings.filter(first_seen__lt=judgement.first_seen).exclude(regressed_at=None)
    regressed = set(earlier_failures.values_list("release__version", flat=True))
    was_regressed = judgement.regressed_at is not None

    traffic = Traffic(subject)
    for limit in (WATCHED_CALLS, CROWDED_CALLS):
        before, own, meanwhile = _read(traffic, judgement, regressed, limit)
        decision = judge(in_order(before, own, meanwhile), judgement.release.version, regressed)
        if decision.complete or len(own) < limit:
            break

    standard = [call.version for call in before if call.version not in regressed]
    judgement.previous_version = max(standard[-100:], key=standard[-100:].count, default=None)
    _record(judgement, decision, places=len({call.place for call in own}))
    if own and (decision.complete or len(own) == limit):
        judgement.settled_at = judgement.regressed_at or moment(own[-1].at)
    else:
        ends = judgement.first_seen + WATCH
        judgement.settled_at = ends if judgement.last_seen > ends else None
    judgement.judged_at = timezone.now()
    judgement.save()

    if was_regressed != (judgement.regressed_at is not None):
        siblings.filter(first_seen__gt=judgement.first_seen).update(stale=True)
        Stream.objects.filter(**subject.labels).update(stale=True, not_before=moment(0))  # To the head of the queue.


def _read(
    traffic: Traffic, judgement: Judgement, regressed: set[str], limit: int
) -> tuple[list[Call], list[Call], list[Call]]:
    """The other versions' last requests before this one, its first requests, and theirs in the meantime."""
    version, start = judgement.release.version, judgement.first_seen
    others = traffic.versions - {version}
    own = traffic.first(limit, start, min(judgement.last_seen, start + WATCH), [version])
    count = BASELINE_CALLS if limit == WATCHED_CALLS else limit
    before = [
        call for versions in (others - regressed, regressed) for call in _last_before(traffic, start, versions, count)
    ]
    streams = Stream.objects.filter(**traffic.subject.labels, version__in=others)
    others_end = streams.aggregate(end=Max("last_seen"))["end"]
    meanwhile = traffic.first(count, start, min(others_end, moment(own[-1].at)), others) if own and others_end else []
    return in_order(before), own, meanwhile


def _last_before(traffic: Traffic, start: datetime, versions: set[str], count: int) -> list[Call]:
    streams = list(Stream.objects.filter(**traffic.subject.labels, version__in=versions, first_seen__lt=start))
    if not streams:
        return []
    end = min(start - INSTANT, max(stream.last_seen for stream in streams))
    return traffic.last(count, max(end - WATCH, min(stream.first_seen for stream in streams)), end, versions)


def _record(judgement: Judgement, decision: Decision, places: int) -> None:
    test = decision.test
    judgement.trials, judgement.misses, judgement.partial_misses = test.trials, test.misses, test.partial_misses
    judgement.baseline_trials, judgement.baseline_misses = decision.baseline_trials, decision.baseline_misses
    judgement.healthy_at = None if test.healthy_at is None else moment(test.healthy_at)
    judgement.regressed_at = None if decision.regressed_at is None else moment(decision.regressed_at)
    judgement.reason, judgement.shared = decision.reason, decision.shared
    judgement.place = str(test.broken_place) if test.broken_place and places > 1 else ""

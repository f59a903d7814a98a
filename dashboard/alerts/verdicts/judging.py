"""Brings one judgement up to date with the stored events."""

from datetime import datetime, timedelta
from statistics import mode

from django.db.models import Max
from django.utils import timezone

from dashboard.alerts.evidence.calls import Call, in_order
from dashboard.alerts.evidence.expected_hits import is_crowded
from dashboard.alerts.evidence.judge import BASELINE_CALLS, WATCHED_CALLS, Decision, judge
from dashboard.alerts.models import Judgement, Stream
from dashboard.alerts.traffic import Subject, Traffic, moment
from dashboard.alerts.turns import HEAD_OF_THE_QUEUE
from dashboard.alerts.verdicts.vanished import forget_if_vanished
from ingest.calendar import INSTANT
from ingest.usage.models import FrozenMonth

VERDICT_WINDOW = timedelta(days=7)  # How far a verdict looks to either side of a version's first request.
CROWD_WARM_UP = timedelta(minutes=5)  # Skipped where traffic is too dense to tell cold starts from misses.


def update_judgement(judgement: Judgement) -> None:
    if not (is_final(judgement) or forget_if_vanished(judgement)):
        judge_again(judgement)


def is_final(judgement: Judgement) -> bool:
    """A verdict stands once some of its evidence is past the retention period."""
    frozen = FrozenMonth.objects.filter(end__gt=judgement.first_seen - VERDICT_WINDOW)
    return judgement.judged_at is not None and frozen.exists()


def judge_again(judgement: Judgement) -> None:
    """It writes only to the judgements and streams of its own subject, and deletes nothing."""
    subject = Subject.of(judgement)
    siblings = subject.judgements()
    earlier_failures = siblings.filter(first_seen__lt=judgement.first_seen).exclude(regressed_at=None)
    regressed = set(earlier_failures.values_list("release__version", flat=True))
    was_regressed = judgement.regressed_at is not None

    traffic, version = Traffic(subject), judgement.release.version
    others = traffic.versions - {version}
    good, bad = (_last_before(traffic, judgement.first_seen, versions) for versions in (others - regressed, regressed))
    crowded = len(good) == BASELINE_CALLS and is_crowded(good)
    start = judgement.first_seen + (CROWD_WARM_UP if crowded else timedelta())
    own = traffic.first(WATCHED_CALLS, start, min(judgement.last_seen, start + VERDICT_WINDOW), [version])
    concurrent = _calls_between(traffic, start, moment(own[-1].at), others) if own else []
    decision = judge(in_order(good, bad, own, concurrent), version, regressed, crowded, traffic.of_other_prompts)

    judgement.previous_version = mode(call.version for call in good[-100:]) if good else None
    _record(judgement, decision)
    if own and (decision.complete or len(own) == WATCHED_CALLS):
        judgement.settled_at = judgement.regressed_at or moment(own[-1].at)
    else:
        ends = judgement.first_seen + VERDICT_WINDOW
        judgement.settled_at = ends if judgement.last_seen > ends else None
    judgement.judged_at = timezone.now()
    judgement.save()

    if was_regressed != (judgement.regressed_at is not None):
        siblings.filter(first_seen__gt=judgement.first_seen).update(stale=True)
        Stream.objects.filter(**subject.labels).update(stale=True, not_before=HEAD_OF_THE_QUEUE)


def _calls_between(traffic: Traffic, start: datetime, end: datetime, versions: set[str]) -> list[Call]:
    streams = Stream.objects.filter(**traffic.subject.labels, version__in=versions)
    last_seen = streams.aggregate(at=Max("last_seen"))["at"]
    return traffic.first(BASELINE_CALLS, start, min(last_seen, end), versions) if last_seen else []


def _last_before(traffic: Traffic, start: datetime, versions: set[str]) -> list[Call]:
    streams = list(Stream.objects.filter(**traffic.subject.labels, version__in=versions, first_seen__lt=start))
    if not streams:
        return []
    end = min(start - INSTANT, max(stream.last_seen for stream in streams))
    return traffic.last(
        BASELINE_CALLS, max(end - VERDICT_WINDOW, min(stream.first_seen for stream in streams)), end, versions
    )


def _record(judgement: Judgement, decision: Decision) -> None:
    test = decision.test
    judgement.trials, judgement.misses = round(test.requests), round(test.misses)
    judgement.partial_misses = round(test.partial_misses)
    judgement.baseline_trials, judgement.baseline_misses = decision.baseline_requests, decision.baseline_misses
    judgement.healthy_at = None if test.healthy_at is None else moment(test.healthy_at)
    judgement.regressed_at = None if decision.regressed_at is None else moment(decision.regressed_at)
    judgement.reason, judgement.shared = decision.reason, decision.shared
    judgement.place = str(test.broken_place) if test.broken_place else ""

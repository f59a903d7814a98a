"""The evaluator: brings verdicts up to date, runs the rules on whatever changed, and queues the messages.

It takes a bounded share of a worker. Each step has a time budget, which shrinks while intake is busy, and whatever
was slow to work out waits in proportion before it is worked out again.
"""

from collections import deque
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from enum import IntEnum, auto
from math import inf
from time import monotonic
from typing import TypeVar
from zlib import crc32

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from dashboard.alerts.activity import ABSORBING, absorb_activity
from dashboard.alerts.checks import advance_and_notify, check_prompt, check_timed_rules, isolated
from dashboard.alerts.context import DAY, RuleContext
from dashboard.alerts.corrections import corrected_streams, refit_streams
from dashboard.alerts.models import Judgement, RuleSetting, Stream
from dashboard.alerts.rules import rule_settings
from dashboard.alerts.traffic import Subject
from dashboard.alerts.turns import (
    IS_ONE_INSTANT,
    awaits_first_verdict,
    has_new_verdict,
    is_one_instant,
    judgements_in_turn,
    streams_in_turn,
    subject_of,
    would_hold_up_a_page,
)
from dashboard.alerts.verdicts.judging import is_final, judge_again, update_judgement
from dashboard.alerts.verdicts.vanished import has_vanished
from ingest.iterables import grouped_by
from ingest.locks import lock, try_lock
from ingest.rollups.freshness import intake_is_busy

Item = TypeVar("Item")

BUSY_SECONDS, IDLE_SECONDS = 0.1, 0.25  # For each step of a round.
TASK_SECONDS, URGENT_TASK_SECONDS = 2, 20
HELPING_SECONDS = 1  # Then a worker that judges beside the round looks at the queue again.
SUBJECT_LOCKS = 500  # Subjects may number thousands, and PostgreSQL's table of locks is small.
INSTANTS_PER_ROUND = 10  # Verdicts, and prompts, whose requests all came at one instant.
INSTANTS_BESIDE_TRAFFIC = 2  # In a round that has new events as well.
PAUSE_FACTOR = 10  # Work is not repeated until this many times its duration has passed.
LONGEST_PAUSE = timedelta(minutes=5)
QUIET_PROMPT_PAUSE = timedelta(seconds=6)
REGRESSED_PAUSE = timedelta(seconds=10)  # For a while, any other prompt's news unsettles a break. No page waits for it.


class Backlog(IntEnum):
    """What a round has left that is worth another round at once."""

    NONE = auto()
    ROUTINE = auto()
    URGENT = auto()  # A page may be waiting for it, so it does not give way to intake.


def evaluate(call_for_help: Callable[[], None] = lambda: None) -> None:
    """The periodic task. A backlog is worked off in short rounds, each of which starts with what is new and urgent.

    One worker runs a round at a time. Any other judges verdicts beside it.
    """
    started, backlog = monotonic(), Backlog.NONE
    while monotonic() < started + (URGENT_TASK_SECONDS if backlog is Backlog.URGENT else TASK_SECONDS):
        if backlog is not Backlog.NONE:
            call_for_help()
        if (backlog := _run_round()) is Backlog.NONE:
            return


def _run_round() -> Backlog:
    with transaction.atomic():
        if try_lock("alerts.evaluating"):
            lock("alerts")
            is_busy = intake_is_busy()
            backlog = _evaluate(BUSY_SECONDS if is_busy else IDLE_SECONDS)
            return Backlog.NONE if is_busy and backlog is not Backlog.URGENT else backlog
    return Backlog.ROUTINE if not intake_is_busy() and _judge_beside_the_round() else Backlog.NONE


def run_timed_rules() -> None:
    """The periodic task for the rules that no traffic sets off, and for the clock."""
    check_timed_rules(due=timezone.now())
    with transaction.atomic():
        lock("alerts")
        advance_and_notify(rule_settings(), timezone.now())


@transaction.atomic
def catch_up() -> None:
    """Finish all outstanding work in this process, due or not."""
    lock("alerts")
    lock(ABSORBING)
    while _evaluate(inf, ahead=DAY, all_instants=True) > Backlog.NONE or Judgement.objects.filter(stale=True).exists():
        pass
    check_timed_rules(due=timezone.now() + DAY)
    advance_and_notify(rule_settings(), timezone.now())


def _evaluate(seconds: float, ahead: timedelta = timedelta(), all_instants: bool = False) -> Backlog:
    """One round, over the work that is due now or within `ahead`."""
    share = INSTANTS_BESIDE_TRAFFIC if absorb_activity() else INSTANTS_PER_ROUND
    most_instants = None if all_instants else share
    due = Q(not_before__lte=timezone.now() + ahead)  # Read after absorbing, so that what is new is due.
    stale = Judgement.objects.filter(stale=True).select_related("release")
    judgements = judgements_in_turn(stale.filter(due), most_instants)
    for judgement in _within(seconds, judgements):
        if not would_hold_up_a_page(judgement) and _take(Subject.of(judgement)):
            _judge(judgement.pk, Subject.of(judgement))

    waiting = streams_in_turn(Stream.objects.filter(due, stale=True), most_instants)
    if waiting:  # Other rounds are idle, and stay cheap.
        settings = rule_settings()
        unjudged = stale.filter(judged_at=None).exclude(IS_ONE_INSTANT)
        awaiting_verdicts = set(unjudged.values_list("environment", "release__prompt", "app"))
        waiting = deque(stream for stream in waiting if subject_of(stream) not in awaiting_verdicts)
        for stream in _within(seconds, waiting):
            if _take(subject_of(stream)):
                _check_prompt(subject_of(stream), settings)
        advance_and_notify(settings, timezone.now())
    if any(map(awaits_first_verdict, judgements)) or any(has_new_verdict(it) and it.live for it in waiting):
        return Backlog.URGENT
    only_instants = all(map(is_one_instant, judgements)) and all(map(is_one_instant, waiting))
    return Backlog.NONE if only_instants else Backlog.ROUTINE


def _take(subject: Subject) -> bool:
    """Until the transaction ends, no other worker judges or checks it."""
    return try_lock(f"alerts.subjects {crc32(repr(subject).encode()) % SUBJECT_LOCKS}")


def _judge(pk: int, subject: Subject) -> None:
    started, judgement = timezone.now(), None
    with isolated(subject):
        refit_streams(subject)
        if judgement := _if_stale(pk):  # Or it lost all its events, or another worker has judged it.
            update_judgement(judgement)
    _mark_judged(pk, started, judgement)


def _judge_beside_the_round() -> bool:
    """Takes whole subjects from the far end of the round's queue. Returns whether it judged any."""
    due = Judgement.objects.filter(stale=True, not_before__lte=timezone.now()).select_related("release")
    by_subject = grouped_by(Subject.of, judgements_in_turn(due.exclude(IS_ONE_INSTANT), None))
    queue = deque(judgement for of_subject in reversed(by_subject.values()) for judgement in of_subject)
    return sum(_judge_if_free(it.pk, Subject.of(it)) for it in _within(HELPING_SECONDS, queue)) > 0


@transaction.atomic
def _judge_if_free(pk: int, subject: Subject) -> bool:
    """Whatever may delete a release is left to the round, since alerts refer to releases."""
    lock(ABSORBING, shared=True)
    if not (_take(subject) and (judgement := _if_stale(pk))):
        return False
    started, is_corrected = timezone.now(), corrected_streams(subject).exists()
    if is_corrected or is_final(judgement) or has_vanished(judgement):
        return False
    with isolated(subject):
        judge_again(judgement)
    _mark_judged(pk, started, judgement)
    return True


def _if_stale(pk: int) -> Judgement | None:
    return Judgement.objects.filter(pk=pk, stale=True).select_related("release").first()


def _mark_judged(pk: int, started: datetime, judgement: Judgement | None) -> None:
    pause = REGRESSED_PAUSE if judgement and judgement.regressed_at else timedelta()
    Judgement.objects.filter(pk=pk, stale=True).update(stale=False, not_before=_next_run(started, pause))


def _check_prompt(subject: Subject, settings: dict[str, RuleSetting]) -> None:
    started, streams = timezone.now(), Stream.objects.filter(**subject.labels)
    was_refitted = refit_streams(subject)  # Its verdicts are then stale, so it needs another look after them.
    if was_refitted and not streams.exists():
        return
    context = RuleContext(subject, started)
    check_prompt(context, settings, started)
    pause = timedelta() if context.open_alert("release_regressed") else QUIET_PROMPT_PAUSE
    is_ahead = Q(last_seen__gt=context.now)  # Its requests from the future have yet to be looked at.
    streams.update(stale=was_refitted or is_ahead, not_before=_next_run(started, pause))


def _within(seconds: float, queue: deque[Item]) -> Iterator[Item]:
    """Takes at least one item off the queue, and leaves those that there is no time for."""
    deadline = monotonic() + seconds
    while queue:
        yield queue.popleft()
        if monotonic() > deadline:
            return


def _next_run(started: datetime, least: timedelta = timedelta()) -> datetime:
    now = timezone.now()
    return now + min(max(PAUSE_FACTOR * (now - started), least), LONGEST_PAUSE)

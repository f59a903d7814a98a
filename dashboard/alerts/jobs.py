"""The evaluator: brings verdicts up to date, runs the rules on whatever changed, and queues the messages.

It takes a bounded share of a worker. Each step has a time budget, which shrinks while intake is busy, and whatever
was slow to work out waits in proportion before it is worked out again.
"""

from collections import deque
from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import IntEnum, auto
from math import inf
from time import monotonic
from typing import TypeVar

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from dashboard.alerts.activity import absorb_activity
from dashboard.alerts.checks import advance_and_notify, check_prompt, check_timed_rules, isolated
from dashboard.alerts.context import DAY, RuleContext
from dashboard.alerts.corrections import refit_streams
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
from dashboard.alerts.verdicts.judging import update_judgement
from ingest.locks import lock, try_lock
from ingest.rollups.freshness import intake_is_busy

Item = TypeVar("Item")

BUSY_SECONDS, IDLE_SECONDS = 0.1, 0.25  # For each step of a round.
TASK_SECONDS, URGENT_TASK_SECONDS = 2, 20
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


def evaluate() -> None:
    """The periodic task. A backlog is worked off in short rounds, each of which starts with what is new and urgent."""
    started, backlog = monotonic(), Backlog.NONE
    while monotonic() < started + (URGENT_TASK_SECONDS if backlog is Backlog.URGENT else TASK_SECONDS):
        with transaction.atomic():
            if not try_lock("alerts.evaluating"):
                return
            lock("alerts")
            is_busy = intake_is_busy()
            backlog = _evaluate(BUSY_SECONDS if is_busy else IDLE_SECONDS, most_instants=INSTANTS_PER_ROUND)
            if backlog < (Backlog.URGENT if is_busy else Backlog.ROUTINE):
                return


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
    while _evaluate(inf, ahead=DAY) > Backlog.NONE or Judgement.objects.filter(stale=True).exists():
        pass
    check_timed_rules(due=timezone.now() + DAY)
    advance_and_notify(rule_settings(), timezone.now())


def _evaluate(seconds: float, ahead: timedelta = timedelta(), most_instants: int | None = None) -> Backlog:
    """One round, over the work that is due now or within `ahead`."""
    if absorb_activity() and most_instants:
        most_instants = INSTANTS_BESIDE_TRAFFIC
    due = Q(not_before__lte=timezone.now() + ahead)  # Read after absorbing, so that what is new is due.
    stale = Judgement.objects.filter(stale=True).select_related("release")
    judgements = judgements_in_turn(stale.filter(due), most_instants)
    for judgement in _within(seconds, judgements):
        if not would_hold_up_a_page(judgement):
            _judge(judgement.pk, Subject.of(judgement))

    waiting = streams_in_turn(Stream.objects.filter(due, stale=True), most_instants)
    if waiting:  # Other rounds are idle, and stay cheap.
        settings = rule_settings()
        unjudged = stale.filter(judged_at=None).exclude(IS_ONE_INSTANT)
        awaiting_verdicts = set(unjudged.values_list("environment", "release__prompt", "app"))
        waiting = deque(stream for stream in waiting if subject_of(stream) not in awaiting_verdicts)
        for stream in _within(seconds, waiting):
            _check_prompt(subject_of(stream), settings)
        advance_and_notify(settings, timezone.now())
    if any(map(awaits_first_verdict, judgements)) or any(has_new_verdict(it) and it.live for it in waiting):
        return Backlog.URGENT
    only_instants = all(map(is_one_instant, judgements)) and all(map(is_one_instant, waiting))
    return Backlog.NONE if only_instants else Backlog.ROUTINE


def _judge(pk: int, subject: Subject) -> None:
    started, pause = timezone.now(), timedelta()
    with isolated(subject):
        refit_streams(subject)
        if judgement := Judgement.objects.filter(pk=pk).select_related("release").first():  # Or it lost all its events.
            update_judgement(judgement)
            pause = REGRESSED_PAUSE if judgement.regressed_at else pause
    Judgement.objects.filter(pk=pk).update(stale=False, not_before=_next_run(started, pause))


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

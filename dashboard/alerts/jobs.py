"""The evaluator: brings verdicts up to date, runs the rules on whatever changed, and queues the messages.

It takes a bounded share of a worker. Each step has a time budget, which shrinks while intake is busy.
"""

from collections import deque
from collections.abc import Callable
from datetime import timedelta
from enum import IntEnum, auto
from math import inf
from time import monotonic

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from dashboard.alerts import steps
from dashboard.alerts.activity import ABSORBING, absorb_activity
from dashboard.alerts.checks import advance_and_notify, check_timed_rules
from dashboard.alerts.context import DAY
from dashboard.alerts.helping import judge_beside_the_round
from dashboard.alerts.models import Alert, Judgement, Stream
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
from ingest.locks import lock, try_lock
from ingest.rollups.freshness import intake_is_busy

BUSY_SECONDS, IDLE_SECONDS = 0.1, 0.25  # For each step of a round.
TASK_SECONDS, URGENT_TASK_SECONDS = 2, 20
INSTANTS_PER_RUN = 10  # Verdicts, and prompts, whose requests all came at one instant.
INSTANTS_BESIDE_TRAFFIC = 2  # In a run that has new events as well.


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
        if (backlog := _run_round(is_first=backlog is Backlog.NONE)) is Backlog.NONE:
            return


def _run_round(is_first: bool) -> Backlog:
    with transaction.atomic():
        if try_lock("alerts.evaluating"):
            lock("alerts")
            is_busy = intake_is_busy()
            backlog = _evaluate(BUSY_SECONDS if is_busy else IDLE_SECONDS, INSTANTS_PER_RUN if is_first else 0)
            return Backlog.NONE if is_busy and backlog is not Backlog.URGENT else backlog
    return Backlog.ROUTINE if not intake_is_busy() and judge_beside_the_round() else Backlog.NONE


def run_timed_rules() -> None:
    """The periodic task for the rules that no traffic sets off, and for the clock."""
    check_timed_rules(due=timezone.now())
    with transaction.atomic():
        lock("alerts")
        advance_and_notify(Alert.objects.all(), rule_settings(), timezone.now())


@transaction.atomic
def catch_up() -> None:
    """Finish all outstanding work in this process, due or not."""
    lock("alerts")
    lock(ABSORBING)
    while _evaluate(inf, None, ahead=DAY) > Backlog.NONE or Judgement.objects.filter(stale=True).exists():
        pass
    check_timed_rules(due=timezone.now() + DAY)
    advance_and_notify(Alert.objects.all(), rule_settings(), timezone.now())


def _evaluate(seconds: float, most_instants: int | None, ahead: timedelta = timedelta()) -> Backlog:
    """One round, over the work that is due now or within `ahead`."""
    if absorb_activity() and most_instants:
        most_instants = INSTANTS_BESIDE_TRAFFIC
    due = Q(not_before__lte=timezone.now() + ahead)  # Read after absorbing, so that what is new is due.
    stale = Judgement.objects.filter(stale=True).select_related("release")
    judgements = judgements_in_turn(stale.filter(due), most_instants)
    for judgement in steps.within(seconds, judgements):
        if not would_hold_up_a_page(judgement) and steps.take(Subject.of(judgement)):
            steps.judge(judgement.pk, Subject.of(judgement))

    waiting = streams_in_turn(Stream.objects.filter(due, stale=True), most_instants)
    if waiting:  # Other rounds are idle, and stay cheap.
        settings = rule_settings()
        unjudged = stale.filter(judged_at=None).exclude(IS_ONE_INSTANT)
        awaiting_verdicts = set(unjudged.values_list("environment", "release__prompt", "app"))
        waiting = deque(stream for stream in waiting if subject_of(stream) not in awaiting_verdicts)
        checked = set()
        for stream in steps.within(seconds, waiting):
            if steps.take(subject_of(stream)):
                steps.check(subject_of(stream), settings)
                checked.add(stream.app)
        advance_and_notify(Alert.objects.filter(app__in=checked), settings, timezone.now())
    if any(map(awaits_first_verdict, judgements)) or any(has_new_verdict(it) and it.live for it in waiting):
        return Backlog.URGENT
    only_instants = all(map(is_one_instant, judgements)) and all(map(is_one_instant, waiting))
    return Backlog.NONE if only_instants else Backlog.ROUTINE

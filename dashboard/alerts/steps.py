"""The evaluator's pieces of work: one verdict, or one prompt's rules. The slower one is, the longer it then rests."""

from collections import deque
from collections.abc import Iterator
from datetime import datetime, timedelta
from time import monotonic
from typing import TypeVar

from django.db.models import Q
from django.utils import timezone

from dashboard.alerts.checks import check_prompt, isolated
from dashboard.alerts.context import RuleContext
from dashboard.alerts.corrections import refit_streams
from dashboard.alerts.models import Judgement, RuleSetting, Stream
from dashboard.alerts.traffic import Subject
from dashboard.alerts.verdicts.judging import update_judgement
from ingest.locks import try_lock
from ingest.usage.identity import key_of

Item = TypeVar("Item")

SUBJECT_LOCKS = 500  # Subjects may number thousands, and PostgreSQL's table of locks is small.
PAUSE_FACTOR = 10  # Work is not repeated until this many times its duration has passed.
LONGEST_PAUSE = timedelta(minutes=5)
QUIET_PROMPT_PAUSE = timedelta(seconds=6)
REGRESSED_PAUSE = timedelta(seconds=10)  # For a while, any other prompt's news unsettles a break. No page waits for it.


def within(seconds: float, queue: deque[Item]) -> Iterator[Item]:
    """Takes at least one item off the queue, and leaves those that there is no time for."""
    deadline = monotonic() + seconds
    while queue:
        yield queue.popleft()
        if monotonic() > deadline:
            return


def take(subject: Subject) -> bool:
    """Until the transaction ends, no other worker judges or checks it."""
    return try_lock(f"alerts.subjects {key_of(*subject) % SUBJECT_LOCKS}")


def judge(pk: int, subject: Subject) -> None:
    started, judgement = timezone.now(), None
    with isolated(subject):
        refit_streams(subject)
        if judgement := if_stale(pk):  # Or it lost all its events, or another worker has judged it.
            update_judgement(judgement)
    mark_judged(pk, started, judgement)


def if_stale(pk: int) -> Judgement | None:
    return Judgement.objects.filter(pk=pk, stale=True).select_related("release").first()


def mark_judged(pk: int, started: datetime, judgement: Judgement | None) -> None:
    pause = REGRESSED_PAUSE if judgement and judgement.regressed_at else timedelta()
    Judgement.objects.filter(pk=pk, stale=True).update(stale=False, not_before=_next_run(started, pause))


def check(subject: Subject, settings: dict[str, RuleSetting]) -> None:
    started, streams = timezone.now(), Stream.objects.filter(**subject.labels)
    was_refitted = refit_streams(subject)  # Its verdicts are then stale, so it needs another look after them.
    if was_refitted and not streams.exists():
        return
    context = RuleContext(subject, started)
    check_prompt(context, settings, started)
    pause = timedelta() if context.open_alert("release_regressed") else QUIET_PROMPT_PAUSE
    is_ahead = Q(last_seen__gt=context.now)  # Its requests from the future have yet to be looked at.
    streams.update(stale=was_refitted or is_ahead, not_before=_next_run(started, pause))


def _next_run(started: datetime, least: timedelta = timedelta()) -> datetime:
    now = timezone.now()
    return now + min(max(PAUSE_FACTOR * (now - started), least), LONGEST_PAUSE)

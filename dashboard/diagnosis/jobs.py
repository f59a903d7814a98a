"""Analyses stale slices, earliest first, since each builds on the memory of those before it.

Each round starts with a slice of the last day, so that one app's old events do not hold up everyone's live traffic.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from math import inf
from time import monotonic

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.cache.timeline import OtherColumns
from dashboard.diagnosis import slices, strays
from dashboard.diagnosis.analysing import analyse
from dashboard.diagnosis.events import load_requests
from dashboard.diagnosis.models import Period, Slice
from dashboard.diagnosis.storage import answer_index, memories
from dashboard.diagnosis.storage.periods import add_up_finished_periods
from dashboard.diagnosis.turns import ANALYSING, Turn, next_turn
from ingest.changes.log import unread
from ingest.changes.models import Consumer
from ingest.locks import held, lock
from ingest.prices.models import PriceChange
from ingest.rollups.freshness import intake_is_busy

ROUND_SECONDS = 5  # The change log is read this often during a long catch-up.
# Every round redoes the slice of live traffic, so rounds are spaced out while it is large or fills fast.
REST, LARGE_SLICE, BUSY_SLICE = timedelta(seconds=25), 10_000, timedelta(minutes=2)
STRAYS_PER_ROUND = 30
LIVE = timedelta(days=1)
LOCK = "diagnosis"  # Workers share it while they have a slice in hand.


def catch_up() -> None:
    """Analyse everything that the rollups have reported, in this process."""
    while _has_work():
        with held(LOCK):
            _work_for(ROUND_SECONDS)


def work_while_intake_is_calm(
    call_for_help: Callable[[], None] = lambda: None, note_progress: Callable[[], None] = lambda: None
) -> None:
    """At a peak, do one slice and leave the rest for later: database time is not covered by a worker's priority."""
    if not _has_work() or _is_resting():
        return
    is_done = at_peak = False
    while not (is_done or at_peak):
        # After a price change, someone is waiting for the new figures.
        at_peak = intake_is_busy() or PriceChange.objects.filter(applied_at=None).exists()
        is_done = _work_for(0) if at_peak else _work_for(ROUND_SECONDS, call_for_help)
        note_progress()


def _is_resting() -> bool:
    now = timezone.now()
    large = Period.objects.filter(ends__gt=now, requests__gte=LARGE_SLICE).values("slice")
    is_costly = Q(starts__gte=now - BUSY_SLICE) | Q(pk__in=large)
    return Slice.objects.filter(is_costly, starts__lte=now, analysed_at__gt=now - REST).exists()


def _has_work() -> bool:
    stale = Slice.objects.filter(is_stale=True).order_by()
    return unread(Consumer.DIAGNOSIS).values("pk").union(stale.values("pk")).exists()


def _work_for(seconds: float, call_for_help: Callable[[], None] = lambda: None) -> bool:
    """Returns whether no stale slice is left for this worker, apart from strays."""
    round_ = Round(deadline=monotonic() + seconds)
    if unread(Consumer.DIAGNOSIS).exists() or memories.of_other_versions().exists():
        with transaction.atomic():
            lock(LOCK)  # No slice is in hand, or its worker could store it as fresh without the new events.
            memories.rebuild_other_versions()
            slices.mark_changed_slices()
    stale = Slice.objects.filter(is_stale=True)
    round_.analyse(stale.filter(ends__gt=timezone.now() - LIVE), most=1)
    has_strays = strays.is_long_backlog(stale)
    due = strays.without_strays(stale) if has_strays else stale
    is_done = round_.analyse(due, call_for_help=call_for_help)
    if is_done and has_strays:  # Out of order, as with late events, so the slices after one may be redone.
        round_.analyse(stale, most=strays.in_this_round(STRAYS_PER_ROUND))
    with transaction.atomic():
        lock(LOCK, shared=True)
        lock(ANALYSING)
        add_up_finished_periods(due)
        answer_index.drop_old_slices(most=2 * round_.analysed)
    return is_done


@dataclass
class Round:
    """It ends at its deadline, but not before it has analysed a slice."""

    deadline: float
    analysed: int = 0

    def analyse(
        self, stale: QuerySet[Slice], most: float = inf, call_for_help: Callable[[], None] = lambda: None
    ) -> bool:
        """Returns whether none of these slices is left for this worker."""
        enough = self.analysed + most
        while waiting := len(stale.values("pk")[:2]):
            if self.analysed >= enough or (self.analysed and monotonic() > self.deadline):
                return False
            if waiting > 1:
                call_for_help()
            if not _analyse_next(stale):
                break
            self.analysed += 1
        return True


def _analyse_next(stale: QuerySet[Slice]) -> bool:
    """Returns whether there was a slice to take."""
    with held(LOCK, shared=True), next_turn(stale) as turn:
        if turn and turn.is_frozen:
            Slice.objects.filter(pk=turn.slice.pk).update(is_stale=False)
        elif turn:
            _analyse(turn)
        return turn is not None


def _analyse(turn: Turn) -> None:
    requests = [load_requests(turn.slice.starts, turn.cut_at or turn.slice.ends)]
    with transaction.atomic():
        turn.wait()
        if turn.cut_at:
            slices.cut(turn.slice, turn.cut_at)
        try:
            analyse(turn.slice, requests.pop())  # With no other reference to them, it can free them halfway.
        except OtherColumns as error:
            memories.rebuild_other_columns(error)

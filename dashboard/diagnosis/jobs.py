"""Analyses stale slices, earliest first, since each builds on the memory of those before it.

Each round starts with a slice of the last day, so that one app's old events do not hold up everyone's live traffic.
"""

from datetime import timedelta
from time import monotonic

from django.db import transaction
from django.utils import timezone

from dashboard.cache.timeline import OtherColumns
from dashboard.diagnosis import slices
from dashboard.diagnosis.analysing import analyse
from dashboard.diagnosis.models import Slice
from dashboard.diagnosis.storage import answer_index, memories
from dashboard.diagnosis.storage.periods import add_up_finished_periods
from ingest.changes.log import unread
from ingest.changes.models import Consumer
from ingest.locks import lock, try_lock
from ingest.prices.models import PriceChange
from ingest.rollups.freshness import intake_is_busy

ROUND_SECONDS = 5  # Results are committed this often during a long catch-up.
BUSY_SLICE = timedelta(minutes=2)  # Slices that fill faster than this are a sign of heavy live traffic...
REST = timedelta(seconds=25)  # ...whose newest events are redone in every round, so rounds are spaced out.
LIVE = timedelta(days=1)
LOCK = "diagnosis"


def catch_up() -> None:
    """Analyse everything that the rollups have reported, in this process."""
    while _has_work():
        with transaction.atomic():
            lock(LOCK)
            _work_for(ROUND_SECONDS)


def work_while_intake_is_calm() -> bool:
    """At a peak, do one slice and leave the rest for later: database time is not covered by a worker's priority.

    Returns whether there was anything to do.
    """
    if not _has_work() or _is_resting():
        return False
    is_done = at_peak = False
    while not (is_done or at_peak):
        # After a price change, someone is waiting for the new figures.
        at_peak = intake_is_busy() or PriceChange.objects.filter(applied_at=None).exists()
        with transaction.atomic():
            is_done = not try_lock(LOCK) or _work_for(0 if at_peak else ROUND_SECONDS)
    return True


def _is_resting() -> bool:
    now = timezone.now()
    return Slice.objects.filter(starts__range=(now - BUSY_SLICE, now), analysed_at__gt=now - REST).exists()


def _has_work() -> bool:
    stale = Slice.objects.filter(is_stale=True).order_by()
    return unread(Consumer.DIAGNOSIS).values("pk").union(stale.values("pk")).exists()


def _work_for(seconds: float) -> bool:
    """Returns whether no stale slice is left."""
    deadline = monotonic() + seconds
    done = 0
    memories.rebuild_other_versions()
    slices.mark_changed_slices()
    stale = Slice.objects.filter(is_stale=True).only("day", "starts", "ends")
    slice_ = stale.filter(ends__gt=timezone.now() - LIVE).first() or stale.first()
    while slice_ and not (done and monotonic() > deadline):
        if not slices.frozen_slices().filter(pk=slice_.pk).exclude(analysed_at=None).update(is_stale=False):
            slices.cut_to_size(slice_)
            try:
                analyse(slice_)
            except OtherColumns as error:
                memories.rebuild_other_columns(error)
        done, slice_ = done + 1, stale.first()
    add_up_finished_periods()
    answer_index.drop_old_slices(most=2 * done)
    return slice_ is None

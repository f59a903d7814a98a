"""Sums stale slices again from their events, newest first. Each step is one transaction."""

from datetime import datetime
from time import monotonic

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from dashboard.customers import merging, slices, storage
from dashboard.customers.models import Slice, StoredArray
from dashboard.customers.summing import sum_events
from dashboard.diagnosis import strays
from dashboard.diagnosis.events import all_events
from ingest.locks import lock, try_lock
from ingest.rollups.freezing import months_without_events
from ingest.rollups.freshness import intake_is_busy
from ingest.usage.selection import END_OF_TIME

LOCK = "customers"
ROUND_SECONDS = 8  # Then other heavy jobs get their turn.
STRAYS_PER_ROUND = 8
REST = 30  # A slice that keeps changing rests this many times as long as it took to sum.


def catch_up(until: datetime = END_OF_TIME) -> None:
    """Sum everything that the rollups have reported before a time, in this process."""
    while _step(Slice.objects.filter(starts__lt=until), wait=True):
        pass
    while _merge_step():
        pass


def work_while_intake_is_calm() -> None:
    """At a peak, the whole job rests while any slice does."""
    deadline, strays_left = monotonic() + ROUND_SECONDS, strays.in_this_round(STRAYS_PER_ROUND)
    while monotonic() < deadline and strays_left:
        now = timezone.now()
        if intake_is_busy() and Slice.objects.filter(rests_until__gt=now).exists():
            break
        if not (summed := _step(Slice.objects.exclude(rests_until__gt=now), wait=False)):
            break
        strays_left -= summed.requests < strays.FEW_EVENTS and _has_long_backlog()


def merge_while_intake_is_calm() -> None:
    deadline = monotonic() + ROUND_SECONDS
    while monotonic() < deadline and not intake_is_busy() and _merge_step():
        if _has_long_backlog():  # Each step looks through every slice.
            break


def _has_long_backlog() -> bool:
    return strays.is_long_backlog(Slice.objects.filter(is_stale=True))


@transaction.atomic
def _merge_step() -> bool:
    lock(LOCK)
    return merging.merge_one()


@transaction.atomic
def _step(due: QuerySet[Slice], wait: bool) -> Slice | None:
    """Returns the slice that it summed, if there was one."""
    if wait:
        lock(LOCK)
    elif not try_lock(LOCK):
        return None
    slices.mark_changed_slices()
    if not (slice_ := due.filter(is_stale=True).order_by("starts").last() or slices.join_an_old_day()):
        return None
    started = timezone.now()
    if not any(slice_.starts in month for month in months_without_events()):  # Their sums are final.
        slice_.delete_merged()
        slices.cut_to_size(slice_)
        StoredArray.objects.filter(slice=slice_).delete()
        storage.save(slice_, sum_events(slice_, all_events(slice_.starts, slice_.ends), add_identities=True))
    slice_.is_stale, slice_.rests_until = False, started + (timezone.now() - started) * REST
    slice_.save()
    return slice_

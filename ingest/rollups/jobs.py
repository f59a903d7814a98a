"""Keeps the rollups equal to the events.

The rollups always hold exactly the recorded rows (see `adding.recorded`) of the batches that are no longer pending.
Intake never changes that set for a committed batch, since an update only moves a row to the retractions. Each job
here keeps the rule within one transaction, so a job may be killed or run twice at any point.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone
from psycopg import Cursor

from ingest import limits
from ingest.db import binary_cursor
from ingest.locks import lock, try_lock
from ingest.prices.models import PriceChange
from ingest.rollups import calendar
from ingest.rollups.adding import LEVELS, MONTHS, OUTLINE_DAYS, OUTLINE_HOURS, SUMS, Adder, recorded, upsert_sums
from ingest.rollups.models import OutlineDaySum, OutlineHourSum, RollupState, StaleDay, Tariff
from ingest.rollups.signals import Change, rollups_changed
from ingest.rollups.tariffs import TariffWriter
from ingest.usage.models import FrozenMonth, PendingBatch, Retraction, Series
from ingest.usage.models.events import MEASURED_COLUMNS

EVENTS_PER_STEP = 200_000  # A second or two of work, so that progress is committed often.
BATCHES_PER_STEP = 20_000

# Statistics lag behind a table that is filling fast, and a plan built on them scans it whole or loops over it.
PLANNER = "SET LOCAL enable_seqscan = off; SET LOCAL enable_nestloop = off; SET LOCAL enable_mergejoin = off;"
RESOURCES = "SET LOCAL jit = off; SET LOCAL work_mem = '128MB'; SET LOCAL max_parallel_workers_per_gather = 0"

NEW_ROWS = f"""
    {recorded("batch = ANY(%(batches)b::bigint[])")}
    UNION ALL SELECT -1, {MEASURED_COLUMNS} FROM usage_retraction WHERE id = ANY(%(retractions)b::bigint[])
"""
ROLLED_ROWS = recorded(
    """"timestamp" >= %(start)b AND "timestamp" < %(end)b AND series_id IN (SELECT unnest(%(series)b::int[]))
    AND batch NOT IN (SELECT id FROM usage_pendingbatch)"""
)
SHARED_LEVELS = (MONTHS, OUTLINE_HOURS, OUTLINE_DAYS)  # Their rows also hold other days or series.
OF_THE_DAY = "start >= %(start)b AND start < %(end)b"
REMOVE_DAY = f"""
    WITH hours AS (
        DELETE FROM rollups_hoursum WHERE {OF_THE_DAY} AND series_id IN (SELECT unnest(%(series)b::int[])) RETURNING *
    ),
    days AS (DELETE FROM rollups_daysum WHERE {OF_THE_DAY} AND series_id IN (SELECT unnest(%(series)b::int[]))),
    removed AS (
        SELECT start AS hour, %(start)b AS day, series_id, outline, card_id AS card, kind,
            {", ".join(f"-{column} AS {column}" for column in SUMS)}
        FROM hours JOIN usage_series series ON series.id = series_id
    ),
    {", ".join(f"{level.name}s AS ({upsert_sums(level, 'removed')})" for level in SHARED_LEVELS)}
    SELECT DISTINCT series_id FROM removed
"""
REQUEUE = f"""
    INSERT INTO usage_pendingbatch (id, earliest, latest, events)
    SELECT batch, min("timestamp"), max("timestamp"), count(*) FROM ({recorded("true")}) event GROUP BY batch
    ON CONFLICT DO NOTHING
"""


def catch_up() -> None:
    """Finish all outstanding work in this process, waiting for any worker that is in the middle of a step."""
    while add_new_events(wait=True) | reprice_one_day(wait=True):
        pass


@contextmanager
def rollup_lock() -> Iterator[Cursor[Any]]:
    with transaction.atomic(), binary_cursor() as cursor:
        lock("rollups")
        cursor.execute(RESOURCES, binary=False)
        yield cursor


@contextmanager
def _fixed_plan(cursor: Cursor[Any]) -> Iterator[None]:
    cursor.execute(PLANNER, binary=False)
    yield
    cursor.execute(PLANNER.replace("= off", "TO DEFAULT"), binary=False)


@transaction.atomic
def add_new_events(wait: bool = False) -> bool:
    """Add the oldest pending batches. Returns whether a full step's worth was waiting."""
    if not (wait or try_lock("rollups.adding")):
        return False
    with rollup_lock() as cursor:
        state, _ = RollupState.objects.get_or_create(pk=1, defaults={"time_zone": settings.TIME_ZONE})
        if state.time_zone != settings.TIME_ZONE:
            _start_over()
        RollupState.objects.update(time_zone=settings.TIME_ZONE, ran_at=timezone.now())

        batches, is_full = _oldest_batches()
        still_pending = PendingBatch.objects.exclude(pk__in=batches).values("pk")
        retractions = dict(Retraction.objects.exclude(batch__in=still_pending).values_list("pk", "timestamp"))
        if not batches and not retractions:
            return False
        moments = [*retractions.values(), *(edge for span in batches.values() for edge in span)]
        days = calendar.periods(min(moments), max(moments) + calendar.INSTANT, "day")
        adder = Adder(cursor, NEW_ROWS, days, batches=list(batches), retractions=list(retractions))
        with _fixed_plan(cursor):
            changes, products = adder.changes()
            TariffWriter().ensure(products)
            adder.add_sums()
            adder.add_timings()
        PendingBatch.objects.filter(pk__in=batches).delete()
        Retraction.objects.filter(pk__in=retractions).delete()
        rollups_changed.send(sender=None, changes=changes, repriced=False)
    return is_full


def _oldest_batches() -> tuple[dict[int, tuple[datetime, datetime]], bool]:
    batches, total = {}, 0
    pending = PendingBatch.objects.order_by("pk").values_list("pk", "earliest", "latest", "events")
    for batch, earliest, latest, events in pending[:BATCHES_PER_STEP]:
        batches[batch] = earliest, latest
        total += events
        if total >= EVENTS_PER_STEP:
            break
    return batches, total >= EVENTS_PER_STEP or len(batches) == BATCHES_PER_STEP


@transaction.atomic
def reprice_one_day(wait: bool = False) -> bool:
    """Check the latest day that a price change may touch, and rebuild what differs. Returns whether there was one."""
    unapplied = PriceChange.objects.filter(applied_at=None)
    if not unapplied.exists() or not (wait or try_lock("rollups.repricing")):
        return False
    with rollup_lock() as cursor:
        changes = list(unapplied.all())
        for change in changes:
            if not change.stale_days.exists():
                StaleDay.objects.bulk_create(StaleDay(change=change, day=day) for day in _days_touched_by(change))
        if stale := StaleDay.objects.order_by("day").last():
            if products := TariffWriter().refresh(stale.day):
                _rebuild(cursor, stale.day, products)
            StaleDay.objects.filter(day=stale.day).delete()
        done = unapplied.filter(pk__in=[change.pk for change in changes], stale_days=None)
        done.update(applied_at=timezone.now())
    return True


def _days_touched_by(change: PriceChange) -> list[datetime]:
    tariffs = Tariff.objects.exclude(
        Exists(FrozenMonth.objects.filter(start__lte=OuterRef("day"), end__gt=OuterRef("day")))
    )
    if change.effective_from:
        tariffs = tariffs.filter(day__gte=calendar.floor(max(change.effective_from, limits.EARLIEST_EVENT), "day"))
    if change.provider:
        tariffs = tariffs.filter(product_key__in=Series.objects.filter(provider=change.provider).values("product_key"))
    return list(tariffs.values_list("day", flat=True).distinct())


def _rebuild(cursor: Cursor[Any], day: datetime, products: list[int]) -> None:
    series = list(Series.objects.filter(product_key__in=products).values_list("pk", flat=True))
    end = calendar.following(day, "day")
    with _fixed_plan(cursor):
        adder = Adder(cursor, ROLLED_ROWS, [day], start=day, end=end, series=series)
        active = cursor.execute(REMOVE_DAY, adder.parameters).fetchall()
        adder.add_sums()
    for table in (OutlineHourSum, OutlineDaySum):
        table.objects.filter(start__gte=day, start__lt=end, requests=0).delete()
    changes = [Change(series_id, day, end - calendar.INSTANT) for (series_id,) in active]
    rollups_changed.send(sender=None, changes=changes, repriced=True)


def check_time_zone() -> None:
    """Days can be cut anew only from raw events."""
    stored = RollupState.objects.exclude(time_zone=settings.TIME_ZONE).first()
    if stored and FrozenMonth.objects.exists():
        raise ImproperlyConfigured(
            f"CACHELEDGER_TIME_ZONE must stay {stored.time_zone}: retention has frozen months in that zone."
        )


def _start_over() -> None:
    """Empty the rollups and queue every stored event again."""
    with rollup_lock() as cursor:
        check_time_zone()
        for table in ("tariff", *(f"{level.name}{kind}" for level in LEVELS for kind in ("sum", "timing"))):
            cursor.execute(f"DELETE FROM rollups_{table}")
        cursor.execute(REQUEUE)

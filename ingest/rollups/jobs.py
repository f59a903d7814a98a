"""Keeps the rollups equal to the events.

The rollups always hold exactly the recorded rows (see `adding.recorded`) of the batches that are no longer pending.
Intake never changes that set for a committed batch, since an update only moves a row to the retractions. Each job
here and in `repricing` keeps the rule within one transaction, so it may be killed or run twice at any point.
"""

from datetime import datetime

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction

from ingest.locks import try_lock
from ingest.rollups import calendar
from ingest.rollups.adding import Adder, recorded
from ingest.rollups.levels import TABLES
from ingest.rollups.models import RollupState
from ingest.rollups.repricing import reprice_one_day
from ingest.rollups.signals import rollups_changed
from ingest.rollups.steps import fixed_plan, rollup_lock
from ingest.rollups.tariffs import TariffWriter
from ingest.usage.models import FrozenMonth, PendingBatch, Retraction
from ingest.usage.models.events import MEASURED_COLUMNS

EVENTS_PER_STEP = 200_000  # A second or two of work, so that progress is committed often.
BATCHES_PER_STEP = 20_000
BUCKETS_WORTH_A_VACUUM = 500

NEW_ROWS = f"""
    {recorded("batch = ANY(%(batches)b::bigint[])")}
    UNION ALL SELECT -1, {MEASURED_COLUMNS} FROM usage_retraction WHERE id = ANY(%(retractions)b::bigint[])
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


@transaction.atomic
def add_new_events(wait: bool = False) -> bool:
    """Add the oldest pending batches. Returns whether a full step's worth was waiting."""
    if not (wait or try_lock("rollups.adding")):
        return False
    with rollup_lock() as cursor:
        state, _ = RollupState.objects.get_or_create(pk=1, defaults={"time_zone": settings.TIME_ZONE})
        if state.time_zone != settings.TIME_ZONE:
            _start_over()

        batches, is_full = _oldest_batches()
        still_pending = PendingBatch.objects.exclude(pk__in=batches).values("pk")
        retractions = dict(Retraction.objects.exclude(batch__in=still_pending).values_list("pk", "timestamp"))
        if not batches and not retractions:
            return False
        moments = [*retractions.values(), *(edge for span in batches.values() for edge in span)]
        days = calendar.periods(min(moments), max(moments) + calendar.INSTANT, "day")
        adder = Adder(cursor, NEW_ROWS, days, batches=list(batches), retractions=list(retractions))
        with fixed_plan():
            changes, products = adder.note_changes()
            TariffWriter().ensure(products)
            adder.add_sums()
            adder.add_timings()
        PendingBatch.objects.filter(pk__in=batches).delete()
        Retraction.objects.filter(pk__in=retractions).delete()
        rollups_changed.send(sender=None, changes=changes, repriced=False)
        if len(changes) >= BUCKETS_WORTH_A_VACUUM:
            transaction.on_commit(_reclaim_space, robust=True)
    return is_full


def _reclaim_space() -> None:
    """Each step rewrites the same rows, and autovacuum comes too seldom to keep the tables from swelling."""
    with connection.cursor() as cursor:
        cursor.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {', '.join(TABLES)}")


def _oldest_batches() -> tuple[dict[int, tuple[datetime, datetime]], bool]:
    batches, total = {}, 0
    pending = PendingBatch.objects.order_by("pk").values_list("pk", "earliest", "latest", "events")
    for batch, earliest, latest, events in pending[:BATCHES_PER_STEP]:
        batches[batch] = earliest, latest
        total += events
        if total >= EVENTS_PER_STEP:
            break
    return batches, total >= EVENTS_PER_STEP or len(batches) == BATCHES_PER_STEP


def other_time_zone() -> str | None:
    """The zone in which the stored days were cut, unless it is the reporting zone."""
    return RollupState.objects.exclude(time_zone=settings.TIME_ZONE).values_list("time_zone", flat=True).first()


def check_time_zone() -> None:
    """Days can be cut anew only from raw events."""
    if (zone := other_time_zone()) and FrozenMonth.objects.exists():
        raise ImproperlyConfigured(f"CACHELEDGER_TIME_ZONE must stay {zone}: retention has frozen months in that zone.")


def _start_over() -> None:
    """Empty the rollups and queue every stored event again."""
    with rollup_lock() as cursor:
        check_time_zone()
        for table in ("rollups_tariff", *TABLES):
            cursor.execute(f"DELETE FROM {table}")
        cursor.execute(REQUEUE)
        RollupState.objects.update(time_zone=settings.TIME_ZONE)

"""Adds new events to the rollups.

One rule always holds: the rollups contain exactly the rows written by batches that are no longer pending. When a repeat
updates an event, intake moves the old row to the retractions, where it still counts until this job takes it back out.
Each transaction here and in `repricing` keeps the rule, so it may be killed or run twice.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction
from django.db.models import F, QuerySet, Sum, Window
from psycopg.sql import SQL, Composable

from ingest import calendar
from ingest.chains.models import StoredChain
from ingest.db import array_text, compose, fetch, sql_of
from ingest.locks import held, lock, try_lock
from ingest.rollups.adding import EventBatch, added_and_retracted, recorded
from ingest.rollups.applied_rates import AppliedRateWriter
from ingest.rollups.freshness import stored_range
from ingest.rollups.levels import TABLES
from ingest.rollups.models import RollupState
from ingest.rollups.repricing import reprice_one_day
from ingest.rollups.signals import Step, adding_batches
from ingest.rollups.transactions import LOCK, fixed_plan
from ingest.usage.double_counting import merge_double_records
from ingest.usage.models import FrozenMonth, PendingBatch, Retraction
from ingest.usage.models.events import MEASURED_COLUMNS

Work = TypeVar("Work", PendingBatch, Retraction)

TAKING, WRITING = "rollups.adding", "rollups.writing"
EVENTS_PER_STEP = 200_000  # A second or two of work, so that progress is committed often.
BATCHES_PER_STEP = 20_000
HOURS_WORTH_A_VACUUM = 500

IDS_AND_SPAN = 'SELECT coalesce(array_agg(id), ARRAY[]::bigint[]), min("timestamp"), max("timestamp") FROM ({rows}) due'
WAITING_EVENTS = "SELECT coalesce(sum(events), 0) FROM usage_pendingbatch"
CLAIM = "SELECT count(*) FROM (SELECT FROM {table} WHERE id = ANY({ids}::bigint[]) FOR UPDATE) claimed"
DELETE = "DELETE FROM {table} WHERE id = ANY({ids}::bigint[])"
NEGATED = f"SELECT -sign AS sign, {MEASURED_COLUMNS} FROM ({{recorded}}) event"
SPANS_BY_DAY = """
    SELECT min("timestamp"), max("timestamp") FROM ({rows}) event GROUP BY date_bin('1 day', "timestamp", 'epoch')
"""
REQUEUE = """
    INSERT INTO usage_pendingbatch (id, earliest, latest, events)
    SELECT batch, min("timestamp"), max("timestamp"), count(*) FROM ({recorded}) event GROUP BY batch
    ON CONFLICT DO NOTHING
"""


def catch_up() -> None:
    """Finish all outstanding work in this process, waiting for any worker that is in the middle of a step."""
    while add_new_events(wait=True) | reprice_one_day(wait=True):
        pass


def add_new_events(wait: bool = False, call_for_help: Callable[[], None] = lambda: None) -> bool:
    """Add the next pending batches. Returns whether another step should follow at once."""
    if not wait and fetch(compose(WAITING_EVENTS))[0][0] >= EVENTS_PER_STEP and _can_be_shared():
        call_for_help()
        return _add_beside_others()
    return _add_alone(wait)


@transaction.atomic
def _add_alone(wait: bool) -> bool:
    if not (wait or try_lock(TAKING)):
        return False
    lock(LOCK)
    state, _ = RollupState.objects.get_or_create(pk=1, defaults={"time_zone": settings.TIME_ZONE})
    if state.time_zone != settings.TIME_ZONE:
        _start_over()
    step = _next_step(PendingBatch.objects.all())
    if step.batches or Retraction.objects.exists():
        adding_batches.send(sender=None, step=step)
    if not (addition := _prepare(step, Retraction.objects.all())):
        return False
    addition.write()
    if addition.is_worth_a_vacuum:
        transaction.on_commit(_reclaim_space, robust=True)
    return step.has_more


def _can_be_shared() -> bool:
    """Linking may relabel the events of any pending batch, and a new time zone empties the rollups."""
    return not StoredChain.objects.exists() and not other_time_zone()


def _add_beside_others() -> bool:
    """Workers take batches in turn and write in turn. In between, each sums its own events, which takes longest."""
    with ExitStack() as taking:
        taking.enter_context(held(TAKING))
        with held(LOCK, shared=True):
            # Other workers need the applied rates that this makes, so it is committed first.
            with transaction.atomic():
                RollupState.objects.get_or_create(pk=1, defaults={"time_zone": settings.TIME_ZONE})
                step = _next_step(_unclaimed(PendingBatch))
                if not _can_be_shared():  # One of these batches may have brought the first chain.
                    transaction.set_rollback(True)
                    return True
                if not (addition := _prepare(step, _unclaimed(Retraction))):
                    return False
            with transaction.atomic():
                addition.claim()
                taking.close()
                with fixed_plan():
                    addition.events.sum_in_advance()
                lock(WRITING)
                addition.write()
                addition.events.drop_advance_sums()
    if addition.is_worth_a_vacuum:
        transaction.on_commit(_reclaim_space, robust=True)
    return True


def _unclaimed(table: type[Work]) -> QuerySet[Work]:
    return table._default_manager.filter(pk__in=table._default_manager.select_for_update(skip_locked=True))


def _next_step(pending: QuerySet[PendingBatch]) -> Step:
    step = Step(*_next_batches(pending))
    if step.batches:
        with fixed_plan():
            step.add(merge_double_records(list(step.batches)))
    return step


@dataclass
class Addition:
    """What one step puts into the rollups and takes out of them."""

    batches: list[int]
    retractions: list[int]
    events: EventBatch
    is_worth_a_vacuum: bool

    def claim(self) -> None:
        """Other workers pass over locked rows."""
        for table, ids in self._rows:
            fetch(compose(CLAIM, table=table, ids=ids))

    def write(self) -> None:
        with fixed_plan():
            self.events.add_sums()
            self.events.add_timings()
            self.events.log()  # Last, because other writers of the log wait for the commit.
        for table, ids in self._rows:
            fetch(compose(DELETE, table=table, ids=ids))

    @property
    def _rows(self) -> list[tuple[SQL, str]]:
        rows = {"usage_pendingbatch": self.batches, "usage_retraction": self.retractions}
        return [(SQL(table), array_text(ids)) for table, ids in rows.items() if ids]


def _prepare(step: Step, retractions: QuerySet[Retraction]) -> Addition | None:
    """Finds the retractions that are due with these batches, and makes sure that all the events can be priced."""
    batches = step.batches
    due = retractions.exclude(batch__in=PendingBatch.objects.exclude(pk__in=batches).values("pk"))
    [(retracted, *retracted_span)] = fetch(compose(IDS_AND_SPAN, rows=sql_of(due.values("id", "timestamp"))))
    if not batches and not retracted:
        return None
    moments = [edge for span in (retracted_span, *batches.values()) for edge in span if edge]
    rows = added_and_retracted(batches, retracted)
    with fixed_plan():
        events = EventBatch(rows, _days_of(rows, min(moments), max(moments)))
        changed_hours = events.note_last_calls()
        AppliedRateWriter().ensure(set(changed_hours))
    return Addition(list(batches), retracted, events, sum(changed_hours.values()) >= HOURS_WORTH_A_VACUUM)


def _days_of(rows: Composable, earliest: datetime, latest: datetime) -> set[datetime]:
    """A few events may be decades apart, and a list of all the days between them would slow every statement."""
    is_long = latest - earliest > calendar.LONG_SPAN
    return calendar.days_touched(fetch(compose(SPANS_BY_DAY, rows=rows)) if is_long else [(earliest, latest)])


def _reclaim_space() -> None:
    """Each step rewrites the same rows, and autovacuum comes too seldom to keep the tables from swelling."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"VACUUM (SKIP_LOCKED, TRUNCATE false) changes_changelogentry, usage_retraction, {', '.join(TABLES)}"
        )


def _next_batches(pending: QuerySet[PendingBatch]) -> tuple[dict[int, tuple[datetime, datetime]], bool]:
    """Each app's oldest. The apps get equal shares of a step, so that one's backlog does not hold up the others."""
    batches, total = {}, 0
    ahead_in_queue = Window(Sum("events"), partition_by="series__app", order_by="pk") - F("events")
    in_turn = pending.order_by(ahead_in_queue, "pk").values_list("pk", "earliest", "latest", "events")
    for batch, earliest, latest, events in in_turn[:BATCHES_PER_STEP]:
        batches[batch] = earliest, latest
        total += events
        if total >= EVENTS_PER_STEP:
            break
    return batches, total >= EVENTS_PER_STEP or len(batches) == BATCHES_PER_STEP


def other_time_zone() -> str | None:
    """The zone in which the stored days were cut, unless it is the reporting zone."""
    return RollupState.objects.exclude(time_zone=settings.TIME_ZONE).values_list("time_zone", flat=True).first()


def check_time_zone() -> None:
    """Refuse a new reporting time zone once months are frozen, since days are rebuilt from raw events."""
    if (zone := other_time_zone()) and FrozenMonth.objects.exists():
        raise ImproperlyConfigured(f"CACHELEDGER_TIME_ZONE must stay {zone}: retention has frozen months in that zone.")


def _start_over() -> None:
    """Empty the rollups and queue every stored event again."""
    check_time_zone()
    # The log says that they left, so that adding them again does not make them count as new arrivals.
    rolled_up = recorded("batch NOT IN (SELECT id FROM usage_pendingbatch)")
    EventBatch(compose(NEGATED, recorded=rolled_up), calendar.periods(*_stored_days(), "day")).log()
    for table in ("rollups_appliedrate", *TABLES):
        fetch(SQL(f"DELETE FROM {table}"))
    fetch(compose(REQUEUE, recorded=recorded("true")))
    RollupState.objects.update(time_zone=settings.TIME_ZONE)


def _stored_days() -> tuple[datetime, datetime]:
    """The stored range and a day more, since a day of the old zone can end later than the new zone's."""
    start, end = stored_range()
    return start, calendar.following(end, "day")

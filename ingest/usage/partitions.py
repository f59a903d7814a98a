"""The monthly partitions of the events table, made when their first event arrives.

Each partition slows the planning of most queries on events. So the years before prompt caching share one, and a sender
with a broken clock cannot make hundreds.
"""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from functools import partial, reduce
from operator import or_

from dateutil.relativedelta import relativedelta
from django.db import connection, transaction
from django.db.models import Q

from ingest import limits
from ingest.chains.models import StoredChain
from ingest.db import compose, fetch
from ingest.locks import lock
from ingest.usage.models import Event, KnownId, MergedId
from ingest.usage.signals import dropping_events

MONTHLY_FROM = date(2024, 1, 1)
EARLY_PARTITION = "usage_event_early"
EARLY_MONTHS = [
    date(year, month, 1) for year in range(limits.EARLIEST_EVENT.year, MONTHLY_FROM.year) for month in range(1, 13)
]
TABLES_BETWEEN = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename BETWEEN {first} AND {last}"

_existing: set[date] = set()


def partition_name(month: date) -> str:
    if month >= MONTHLY_FROM or _has_early_months():
        return _monthly_name(month)
    return EARLY_PARTITION


def _monthly_name(month: date) -> str:
    return f"usage_event_{month:%Y_%m}"


def _has_early_months() -> bool:
    """Version 0.1.0 gave every month a partition, and a shared one cannot overlap those."""
    first, last = _monthly_name(EARLY_MONTHS[0]), _monthly_name(EARLY_MONTHS[-1])
    return bool(fetch(compose(TABLES_BETWEEN, first=first, last=last)))


def ensure_partitions(utc_days: Iterable[date]) -> None:
    for month in sorted({day.replace(day=1) for day in utc_days}):
        if month not in _existing:
            _create(month)


@transaction.atomic
def _create(month: date) -> None:
    lock("usage.partitions")
    name = partition_name(month)
    start, end = (date.min, MONTHLY_FROM) if name == EARLY_PARTITION else (month, month + relativedelta(months=1))
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_tables WHERE tablename = %s AND schemaname = current_schema()", [name])
        if not cursor.fetchone():
            # Attaching, unlike CREATE TABLE … PARTITION OF, does not block intake or wait for readers.
            cursor.execute(f"CREATE TABLE {name} (LIKE usage_event)")
            cursor.execute(
                f"ALTER TABLE usage_event ATTACH PARTITION {name} FOR VALUES FROM (%s) TO (%s)",
                [f"{start} 00:00Z", f"{end} 00:00Z"],
            )
    transaction.on_commit(partial(_existing.update, EARLY_MONTHS if name == EARLY_PARTITION else [month]))


def empty_partitions(spans: list[tuple[datetime, datetime]]) -> None:
    """Empty each partition whose events all lie in these spans of time, and forget their ids.

    Partitions are UTC months, so in another reporting zone one waits for both months that it overlaps.
    Raises OperationalError if one is in use.
    """
    inside = reduce(or_, (Q(timestamp__gte=start, timestamp__lt=end) for start, end in spans))
    months = {edge.astimezone(UTC).date().replace(day=1) for span in spans for edge in span}
    for month in sorted(months):
        start = datetime.combine(month, time.min, UTC)
        within = Q(timestamp__gte=start, timestamp__lt=start + relativedelta(months=1))
        events = Event.objects.filter(within)
        if not events.exists() or events.exclude(inside).exists():
            continue
        with transaction.atomic(), connection.cursor() as cursor:
            KnownId.objects.filter(within & inside).delete()
            MergedId.objects.filter(within & inside).delete()
            StoredChain.objects.filter(within & inside).delete()
            dropping_events.send(sender=None, times=within & inside)
            if partition_name(month) == EARLY_PARTITION:
                events.filter(inside).delete()
                continue
            # Truncated rather than dropped, because other processes remember that the partition exists.
            # A backup holds the table for minutes, and intake would queue behind a longer wait.
            cursor.execute(f"SET LOCAL lock_timeout = '1s'; LOCK TABLE {partition_name(month)}")
            if events.exclude(inside).exists():
                transaction.set_rollback(True)
            else:
                cursor.execute(f"TRUNCATE {partition_name(month)}")


def forget_partitions() -> None:
    _existing.clear()

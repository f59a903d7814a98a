"""The monthly partitions of the events table, made when their first event arrives."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from functools import partial

from dateutil.relativedelta import relativedelta
from django.db import connection, transaction

from ingest.locks import lock

_existing: set[date] = set()


def partition_name(month: date) -> str:
    return f"usage_event_{month:%Y_%m}"


def ensure_partitions(moments: Iterable[datetime]) -> None:
    days = {moment.astimezone(UTC).date() for moment in moments}
    for month in sorted({day.replace(day=1) for day in days} - _existing):
        _create(month)


@transaction.atomic
def _create(month: date) -> None:
    lock("usage.partitions")
    name = partition_name(month)
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM pg_tables WHERE tablename = %s AND schemaname = current_schema()", [name])
        if not cursor.fetchone():
            # Attaching, unlike CREATE TABLE … PARTITION OF, does not block intake or wait for readers.
            cursor.execute(f"CREATE TABLE {name} (LIKE usage_event)")
            cursor.execute(
                f"ALTER TABLE usage_event ATTACH PARTITION {name} FOR VALUES FROM (%s) TO (%s)",
                [f"{month} 00:00Z", f"{month + relativedelta(months=1)} 00:00Z"],
            )
    transaction.on_commit(partial(_existing.add, month))


def forget_partitions() -> None:
    _existing.clear()

"""The one way to read single events. Sums are read from the rollups instead; see `ingest.rollups.sums`."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from django.db import DEFAULT_DB_ALIAS
from django.db.models import prefetch_related_objects
from psycopg.sql import SQL, Composable, Composed

from ingest.db import compose, fetch, planner_settings
from ingest.formats.media import MEDIA_METERS
from ingest.usage.models import Event
from ingest.usage.selection import Selection

Order = Literal["", "oldest first", "newest first"]
ORDER_BY = {
    "": "",
    "oldest first": 'ORDER BY "timestamp", key',
    "newest first": 'ORDER BY "timestamp" DESC, key DESC',
}
# After a burst, PostgreSQL expects few events in it. It would read and sort them all to find the first few.
IN_INDEX_ORDER = {"enable_sort": "off", "jit": "off", "max_parallel_workers_per_gather": "0"}
FIELDS = [field.attname for field in Event._meta.concrete_fields]
ALL_COLUMNS = ", ".join(f'"{name}"' for name in FIELDS)

# Expressions that work on any row with an event's token columns.
WRITTEN_TOKENS = "write_5m + write_30m + write_1h + write_12h"
PROMPT_TOKENS = f"input + cache_read + {WRITTEN_TOKENS}"
MEDIA_COUNTS = {meter: f"media[{position}]" for position, meter in enumerate(MEDIA_METERS, start=1)}  # Null if none.


@dataclass(frozen=True)
class EventQuery:
    """The events of a selection. The table is indexed by time alone, so give a short range or a limit.

    For example: `EventQuery(selection).where("output > {least}", least=500).rows("key, output", "newest first", 10)`.
    Conditions and columns are SQL written in the source. Anything that a user gave goes in as a named value.
    """

    selection: Selection
    conditions: tuple[Composable, ...] = ()

    def where(self, condition: str, **values: Any) -> Self:
        return replace(self, conditions=(*self.conditions, compose(f"({condition})", **values)))

    def sql(self, columns: str = ALL_COLUMNS, order: Order = "", limit: int | None = None) -> Composed:
        """The SELECT statement, to run or to place inside a larger one."""
        start, end = self.selection.start, self.selection.end
        in_range = compose('"timestamp" >= {start} AND "timestamp" < {end}', start=start, end=end)
        conditions = [in_range, *self.conditions, self.selection.of_series()]
        return compose(
            "SELECT {columns} FROM usage_event WHERE {conditions} {order} {limit}",
            columns=SQL(columns),
            conditions=SQL(" AND ").join(conditions),
            order=SQL(ORDER_BY[order]),
            limit=SQL("" if limit is None else f"LIMIT {limit:d}"),
        )

    def rows(self, columns: str, order: Order = "", limit: int | None = None) -> list[tuple[Any, ...]]:
        with planner_settings(**IN_INDEX_ORDER) if order and limit else nullcontext():
            return fetch(self.sql(columns, order, limit))


def load_events(query: Composable) -> list[Event]:
    """Model instances with their series, from a query that selects ALL_COLUMNS."""
    events = [Event.from_db(DEFAULT_DB_ALIAS, FIELDS, row) for row in fetch(query)]
    prefetch_related_objects(events, "series")
    return events

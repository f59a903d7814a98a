"""Which calls a question is about. Both the event query and the rollups are read with this one value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal, Self

import numpy as np
from django.db.models import QuerySet
from psycopg.sql import SQL, Composable

from ingest import calendar, limits
from ingest.usage.access import Access
from ingest.usage.dimensions import coded, labels_behind, series_with_ids
from ingest.usage.models import Series
from ingest.usage.series_sets import Groups, among_series
from ingest.usage.series_table import Coded, Numbers, SeriesTable, read_series

END_OF_TIME = datetime(limits.QUERY_YEARS[1] + 1, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Selection:
    """The calls with `start <= time < end` that the reader may see, and whose dimensions pass the filters.

    A hit on a response cache reached no provider. It is left out unless `with_response_cache_hits` is set, or a filter
    names `response_cache_result`.
    """

    access: Access
    start: datetime = limits.EARLIEST_EVENT
    end: datetime = END_OF_TIME
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    excluded: Mapping[str, Sequence[str]] = field(default_factory=dict)
    with_response_cache_hits: bool = False
    precision: Literal["hour", "minute", "instant"] = "hour"  # Sums finer than hours are read from the events.

    @property
    def bounds(self) -> tuple[datetime, datetime]:
        """The range that sums answer for, which is rounded outward to the precision."""
        if self.precision == "instant":
            return self.start, self.end
        if self.precision == "minute":
            return calendar.floor(self.start, "minute"), calendar.ceiling(self.end, "minute")
        return calendar.rounded_outward(self.start, self.end)

    def rounded(self) -> Self:
        """The selection whose events are exactly those that the rollups count for this one."""
        start, end = self.bounds
        return replace(self, start=start, end=end)

    @property
    def filtered_labels(self) -> set[str]:
        return labels_behind([*self.access.filters, *self.filters, *self.excluded])

    def series_ids(self) -> Numbers:
        """Of the selected series, in order."""
        return self.series_with()[0]

    def series_with(self, *names: str) -> tuple[Numbers, list[Coded]]:
        """The ids of the selected series, and these labels or dimensions of all series, to be looked up by id."""
        return read_series(lambda table: (self._ids_in(table), [coded(table, name) for name in names]))

    def series(self) -> QuerySet[Series]:
        return series_with_ids(self.series_ids())

    def groups(self, *dimensions: str) -> Groups:
        """The selected series, and each combination of these dimensions that they have."""
        return Groups.of(*self.series_with(*dimensions))

    def of_series(self) -> Composable:
        """SQL that is true where `series_id` is selected."""
        is_everything = self.with_response_cache_hits and not self.filtered_labels
        return SQL("true") if is_everything else among_series(self.series_ids())

    def _ids_in(self, table: SeriesTable) -> Numbers:
        is_selected = table.is_stored
        for name, values in (*self.access.filters.items(), *self.filters.items()):
            is_selected = is_selected & coded(table, name).among(values)
        for name, values in self.excluded.items():
            is_selected = is_selected & ~coded(table, name).among(values)
        if not self.with_response_cache_hits and "response_cache_result" not in self.filters:
            is_selected = is_selected & ~coded(table, "response_cache_result").among(["hit"])
        return np.flatnonzero(is_selected)


def values_in_use(access: Access, dimension: str, filters: Mapping[str, Sequence[str]] | None = None) -> list[str]:
    """Each value of a dimension that the reader may see, in order."""
    selection = Selection(access, filters=filters or {}, with_response_cache_hits=True)
    return [value for (value,) in selection.groups(dimension).labels]

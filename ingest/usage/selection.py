"""Which calls a question is about. Both the event query and the rollups are read with this one value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal, Self

from django.db.models import BooleanField, Func, QuerySet, Value

from ingest import calendar, limits
from ingest.db import array_text, compose, fetch, sql_of
from ingest.usage.access import Access
from ingest.usage.dimensions import column_of, labels_behind, with_dimensions
from ingest.usage.models import LABELS, Series

END_OF_TIME = datetime(limits.QUERY_YEARS[1] + 1, 1, 1, tzinfo=UTC)


class IsAmong(Func):
    """Like `__in`, but with one array as its parameter, which stays quick for thousands of ids."""

    template, arg_joiner, output_field = "%(expressions)s::integer[])", " = ANY(", BooleanField()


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

    def series(self, *dimensions: str, among: QuerySet[Series] | None = None) -> QuerySet[Series]:
        """The selected series, on which these dimensions can be read."""
        series = self._filtered(Series.objects.all() if among is None else among)
        if not {*self.filters, *self.excluded}.issubset(LABELS):
            # PostgreSQL cannot tell how many series have a team or tag. Expecting one, it reads the sums anew for each.
            ids = self.series_ids if among is None else _ids_of(series)
            series = Series.objects.filter(IsAmong("pk", Value(array_text(ids))))
        return with_dimensions(series, dimensions)

    @cached_property
    def series_ids(self) -> list[int]:
        """A selection lasts for one page or one step of a job, so the series that arrive meanwhile can wait."""
        return _ids_of(self._filtered(Series.objects.all()))

    def _filtered(self, series: QuerySet[Series]) -> QuerySet[Series]:
        series = with_dimensions(self.access.limit(series), [*self.filters, *self.excluded])
        series = series.filter(**{f"{column_of(name)}__in": values for name, values in self.filters.items()})
        for name, values in self.excluded.items():
            series = series.exclude(**{f"{column_of(name)}__in": values})
        if self.with_response_cache_hits or "response_cache_result" in self.filters:
            return series
        return series.exclude(response_cache_result="hit")


def _ids_of(series: QuerySet[Series]) -> list[int]:
    [(ids,)] = fetch(compose("SELECT to_json(ARRAY({ids}))", ids=sql_of(series.values("pk"))))
    return ids

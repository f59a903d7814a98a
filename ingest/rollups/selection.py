"""Which rollup rows answer a question: a range, split over the coarsest tables that fit it, and label filters."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import F, QuerySet

from ingest.rollups import calendar
from ingest.rollups.calendar import Interval
from ingest.rollups.histograms import MEASURES
from ingest.rollups.levels import SUMMARY_NUMBERS, SUMS, Level
from ingest.rollups.models import UNPRICED, HourSum
from ingest.usage.models import LABELS, Series
from ingest.usage.models.series import SUMMARIES

FINER: dict[Interval, Interval] = {"month": "day", "day": "hour"}


class Group(NamedTuple):
    period: datetime | None  # Its start, in UTC.
    labels: tuple[str, ...]  # In the order of `group_by`.
    card_id: int | None = None


class Span(NamedTuple):
    grain: Interval
    start: datetime
    end: datetime
    sign: int = 1


class Source(NamedTuple):
    """A WITH clause for `bucket`, the rollup rows of a range, and `series`, the selected labels. `key` joins them."""

    sql: str
    parameters: list[Any]


@dataclass(frozen=True)
class Selection:
    """Provider calls with `start <= time < end`, rounded outward to buckets, whose labels are among those given.

    Hits on a response cache are not provider calls, and are selected only by a filter on `response_cache_result`.
    """

    start: datetime
    end: datetime
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    excluded: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def bounds(self) -> tuple[datetime, datetime]:
        return calendar.rounded_outward(self.start, self.end)

    def series(self) -> QuerySet[Series]:
        series = Series.objects.filter(**{f"{label}__in": values for label, values in self.filters.items()})
        for label, values in self.excluded.items():
            series = series.exclude(**{f"{label}__in": values})
        return series if "response_cache_result" in self.filters else series.exclude(response_cache_result="hit")

    def summary(self, labels: Collection[str]) -> str | None:
        """The smallest summary that has these labels and those of the filters."""
        named = {*labels, *self.filters, *self.excluded}
        return next((name for name, kept in SUMMARIES.items() if named.issubset(kept)), None)

    def source(self, table: str, coarsest: Interval, labels: Collection[str]) -> Source:
        """The rows of the "sum" or "timing" tables that are quickest to read for a grouping by these labels."""
        if not set(labels) <= set(LABELS):
            raise ValueError(f"Not all of {labels} are labels.")
        summary = self.summary(labels)
        spans = _spans(*self.bounds, coarsest) or [Span("hour", self.start, self.start)]
        if table == "sum" and coarsest == "month":
            spans = [part for span in spans for part in _by_subtraction(span)]
        series = self.series().values(*labels, key=F(summary or "id"))
        sql, parameters = (series.distinct() if summary else series).query.sql_with_params()
        rows = " UNION ALL ".join(_rows(table, summary, span) for span in spans)
        return Source(f"WITH series AS ({sql}), bucket AS ({rows})", list(parameters))


def _rows(table: str, summary: str | None, span: Span) -> str:
    start, end = (f"'{edge.isoformat()}'::timestamptz" for edge in (span.start, span.end))
    rows = f"rollups_{Level(span.grain, bool(summary)).name}{table}"
    columns = ", ".join(MEASURES)
    if table == "sum":
        sign = "-" if span.sign < 0 else ""
        columns = ", ".join((f"coalesce(card_id, {UNPRICED}) AS card_id, kind", *(f"{sign}{c} AS {c}" for c in SUMS)))
    if rows == HourSum._meta.db_table:  # Its card is its tariff's. The range of days only spares reading them all.
        rows += f" LEFT JOIN rollups_tariff ON id = tariff_id AND day > {start} - interval '2 days' AND day < {end}"
    key, of_summary = ("key", f"AND summary = {SUMMARY_NUMBERS[summary]}") if summary else ("series_id", "")
    return f"SELECT start, {key} AS key, {columns} FROM {rows} WHERE start >= {start} AND start < {end} {of_summary}"


def _spans(start: datetime, end: datetime, grain: Interval) -> list[Span]:
    if start >= end:
        return []
    if grain == "hour":
        return [Span(grain, start, end)]
    first, last = calendar.ceiling(start, grain), calendar.floor(end, grain)
    if first >= last:
        return _spans(start, end, FINER[grain])
    return [*_spans(start, first, FINER[grain]), Span(grain, first, last), *_spans(last, end, FINER[grain])]


def _by_subtraction(span: Span) -> list[Span]:
    """Most of a month is quicker to read as the whole month less its other days."""
    first, last = calendar.floor(span.start, "month"), calendar.following(span.start, "month")
    if span.grain == "day" and span.end > last:
        return [*_by_subtraction(span._replace(end=last)), *_by_subtraction(span._replace(start=last))]
    if span.grain != "day" or 2 * (span.end - span.start) <= last - first:
        return [span]
    return [Span("month", first, last), Span("day", first, span.start, -1), Span("day", span.end, last, -1)]

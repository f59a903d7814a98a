"""Which rollup rows answer a selection. A bucket is one such row: an hour, day or month of a series or a summary.

A range is split over the coarsest tables that fit it: whole months, then the days that are left, then the hours.
A selection that is more precise than hours gets buckets of a minute instead.
"""

from collections.abc import Collection
from contextlib import nullcontext
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import F, QuerySet
from psycopg.sql import SQL, Composable, Composed

from ingest import calendar
from ingest.calendar import Interval
from ingest.db import HASHING, compose, fetch, planner_settings, sql_of
from ingest.rollups import minutes
from ingest.rollups.histograms import MEASURES
from ingest.rollups.levels import SUMMARY_NUMBERS, SUMS, Level
from ingest.rollups.models import UNPRICED, HourSum, Representative
from ingest.usage.access import Access
from ingest.usage.dimensions import column_of, labels_behind
from ingest.usage.models import LABELS, Series
from ingest.usage.models.series import SUMMARIES
from ingest.usage.selection import IsAmong, Selection

Table = Literal["sum", "timing"]
Filters = tuple[tuple[str, ...], ...]  # Each dimension, followed by its values.
FEW = 200  # The days of up to this many series are found by their index.
FINER: dict[Interval, Interval] = {"month": "day", "day": "hour"}


class Span(NamedTuple):
    """Part of a range that is read from one table. With a sign of -1 its sums are subtracted."""

    grain: Interval
    start: datetime
    end: datetime
    sign: int = 1


def summary_for(selection: Selection, labels: Collection[str]) -> str | None:
    """The smallest summary that has these labels and those that the selection filters by."""
    return summary_with(labels_behind(labels) | selection.filtered_labels) if selection.precision == "hour" else None


def summary_with(labels: Collection[str]) -> str | None:
    return next((name for name, kept in SUMMARIES.items() if set(labels).issubset(kept)), None)


def with_buckets(selection: Selection, table: Table, coarsest: Interval, labels: Collection[str]) -> Composed:
    """A WITH clause that defines `bucket`, the rows of the range, and `series`, the selected values of these labels.

    Join the two `USING (key)`, and run the statement with `read_buckets`.
    """
    if not labels_behind(labels) <= set(LABELS):
        raise ValueError(f"Not all of {labels} are labels.")
    series, summary = series_sql(selection, labels), summary_for(selection, labels)
    of_few: Composable = SQL("true")
    if selection.precision != "hour":
        rows = minutes.sum_rows(selection) if table == "sum" else minutes.timing_rows(selection)
    else:
        if not summary and selection.filtered_labels:
            [(ids,)] = fetch(compose("SELECT ARRAY(SELECT key FROM ({all}) it LIMIT {most})", all=series, most=FEW + 1))
            of_few = compose("key = ANY({ids}::int[])", ids=ids) if len(ids) <= FEW else of_few
        rows = _stored_rows(selection, table, coarsest, summary, of_few)
    return compose(
        "WITH series AS (SELECT * FROM ({series}) series WHERE {of_few}), bucket AS ({rows})",
        series=series,
        of_few=of_few,
        rows=rows,
    )


def read_buckets(statement: Composable, selection: Selection) -> list[tuple[Any, ...]]:
    """Run a statement from `with_buckets`. PostgreSQL expects few rows in the newest hours, and would join by loops."""
    with planner_settings(**HASHING) if selection.precision == "hour" else nullcontext():
        return fetch(statement)


def series_sql(selection: Selection, labels: Collection[str]) -> Composable:
    """Selects each `key` of the selected buckets, with these labels."""
    summary = summary_for(selection, labels)
    if not {*labels, *selection.filters, *selection.excluded}.issubset(LABELS):  # The SQL depends on what is stored.
        return _series_sql(selection, labels, summary)
    filters = [tuple((name, *values) for name, values in it.items()) for it in (selection.filters, selection.excluded)]
    return _kept_series_sql(selection.access, *filters, selection.with_response_cache_hits, tuple(labels), summary)


@lru_cache(maxsize=256)
def _kept_series_sql(
    access: Access, filters: Filters, excluded: Filters, with_hits: bool, labels: tuple[str, ...], summary: str | None
) -> Composable:
    """A page reads the same series over several ranges, and the ORM takes longer to write this than it takes to run."""
    included, left_out = ({name: values for name, *values in it} for it in (filters, excluded))
    selection = Selection(access, filters=included, excluded=left_out, with_response_cache_hits=with_hits)
    return _series_sql(selection, labels, summary)


def _series_sql(selection: Selection, labels: Collection[str], summary: str | None) -> Composable:
    columns = list(map(column_of, labels))
    if not summary:
        return sql_of(selection.series(*labels).values(*columns, key=F("id")))
    if {"app", "prompt"} <= selection.filters.keys():  # An index finds these, however many labels other apps have.
        return sql_of(selection.series(*labels).values(*columns, key=F(summary)).distinct())
    return sql_of(selection.series(*labels, among=representatives(summary)).values(*columns, key=F(summary)))


def representatives(summary: str) -> QuerySet[Series]:
    """Series that show every combination of the summary's labels that the rollups have seen."""
    ids = Representative.objects.filter(summary=SUMMARY_NUMBERS[summary]).values("series")
    return Series.objects.filter(IsAmong("pk", ArraySubquery(ids)))


def _stored_rows(
    selection: Selection, table: Table, coarsest: Interval, summary: str | None, of_few: Composable
) -> Composed:
    spans = _spans(*selection.bounds, coarsest) or [Span("hour", selection.start, selection.start)]
    if table == "sum" and coarsest == "month":
        spans = [part for span in spans for part in _by_subtraction(span)]
    return SQL(" UNION ALL ").join(
        compose(
            "SELECT * FROM ({rows}) span WHERE {condition}",
            rows=_rows(table, summary, span),
            condition=of_few if span.grain == "day" else True,
        )
        for span in spans
    )


def _rows(table: Table, summary: str | None, span: Span) -> Composed:
    rows = f"rollups_{Level(span.grain, bool(summary)).name}{table}"
    columns = ", ".join(MEASURES)
    if table == "sum":
        sign = "-" if span.sign < 0 else ""
        columns = ", ".join((f"coalesce(card_id, {UNPRICED}) AS card_id, kind", *(f"{sign}{c} AS {c}" for c in SUMS)))
    if rows == HourSum._meta.db_table:  # The conditions on `day` only spare PostgreSQL from reading every applied rate.
        rows += """ LEFT JOIN rollups_appliedrate
            ON id = applied_rate_id AND day > {start} - interval '2 days' AND day < {end}"""
    key, of_summary = ("key", f"AND summary = {SUMMARY_NUMBERS[summary]}") if summary else ("series_id", "")
    return compose(
        f"SELECT start, {key} AS key, {columns} FROM {rows} WHERE start >= {{start}} AND start < {{end}} {of_summary}",
        start=span.start,
        end=span.end,
    )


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

"""Which rollup rows answer a selection. A bucket is one such row: an hour, day or month of a series or a summary.

A range is split over the coarsest tables that fit it: whole months, then the days that are left, then the hours.
A selection that is more precise than hours gets buckets of a minute instead.
"""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from datetime import datetime
from typing import Any, Literal, NamedTuple

from django.utils import timezone
from psycopg.sql import SQL, Composable, Composed

from ingest import calendar
from ingest.calendar import Interval
from ingest.db import HASHING, array_text, compose, fetch, planner_settings
from ingest.rollups import minutes
from ingest.rollups.histograms import MEASURES
from ingest.rollups.levels import SUMMARY_NUMBERS, SUMS, Level
from ingest.rollups.models import UNPRICED, HourSum
from ingest.usage.dimensions import labels_behind
from ingest.usage.models import LABELS
from ingest.usage.models.series import SUMMARIES
from ingest.usage.selection import Selection
from ingest.usage.series_sets import Groups, among_series, numbered

Table = Literal["sum", "timing"]
FINER: dict[Interval, Interval] = {"month": "day", "day": "hour"}
# Updates scatter the rows, so a plain index scan would return to each page many times.
BY_PAGE = {"enable_indexscan": "off"}
OF_SUMMARY = """
    SELECT * FROM ({rows}) bucket JOIN unnest({keys}::bigint[], {numbers}::int[]) keys (key, labels) USING (key)
"""


class Span(NamedTuple):
    """Part of a range that is read from one table. With a sign of -1 it is subtracted."""

    grain: Interval
    start: datetime
    end: datetime
    sign: int = 1


class Buckets(NamedTuple):
    """Rows with a `start`, either sums or timings and their `sign`, and a number called `labels`."""

    rows: Composed
    labels: list[tuple[str, ...]]  # What each of those numbers stands for, in order.

    def named(self, rows: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        """Puts the labels in place of their number, which must be the second column."""
        return [(first, *self.labels[number], *rest) for first, number, *rest in rows]


def summary_for(selection: Selection, labels: Collection[str]) -> str | None:
    """The smallest summary that has these labels and those that the selection filters by."""
    needed = labels_behind(labels) | selection.filtered_labels
    fitting = (name for name, kept in SUMMARIES.items() if needed.issubset(kept))
    return next(fitting, None) if selection.precision == "hour" else None


def buckets_of(
    selection: Selection, table: Table, coarsest: Interval, labels: Sequence[str], sums: Sequence[str] = SUMS
) -> Buckets:
    """The selected buckets, with at least these `sums`. Run a statement on them with `read_buckets`."""
    if not labels_behind(labels) <= set(LABELS):
        raise ValueError(f"Not all of {labels} are labels.")
    if summary := summary_for(selection, labels):
        ids, [keys, *columns] = selection.series_with(summary, *labels)
        groups = Groups.of(ids[numbered(keys.codes.take(ids))[1]], columns)  # One series stands for each key.
        rows = compose(
            OF_SUMMARY,
            rows=_stored_rows(selection, table, coarsest, summary, sums, SQL(f"summary = {SUMMARY_NUMBERS[summary]}")),
            keys=array_text(keys.values[code] for code in keys.codes.take(groups.ids).tolist()),
            numbers=array_text(groups.numbers.tolist()),
        )
        return Buckets(rows, groups.labels)

    groups = selection.groups(*labels)
    ids = groups.ids
    if selection.precision == "hour":
        rows = _stored_rows(selection, table, coarsest, None, sums, among_series(ids), among_series(ids, by_index=True))
    else:
        rows = minutes.sum_rows(selection) if table == "sum" else minutes.timing_rows(selection)
        rows = compose("SELECT * FROM ({rows}) minute WHERE {known}", rows=rows, known=among_series(ids))
    rows = compose("SELECT *, {number} AS labels FROM ({rows}) bucket", number=groups.number_sql(), rows=rows)
    return Buckets(rows, groups.labels)


def read_buckets(statement: Composable, selection: Selection) -> list[tuple[Any, ...]]:
    """Run a statement on `Buckets`. PostgreSQL expects few rows in the newest hours, and would join by loops."""
    with planner_settings(**HASHING, **BY_PAGE) if selection.precision == "hour" else nullcontext():
        return fetch(statement)


def _stored_rows(
    selection: Selection,
    table: Table,
    coarsest: Interval,
    summary: str | None,
    sums: Sequence[str],
    condition: Composable,
    by_index: Composable | None = None,  # For days and months, where an index finds the rows of a few series.
) -> Composed:
    spans = _spans(*selection.bounds, coarsest) or [Span("hour", selection.start, selection.start)]
    if coarsest == "month":
        spans = [part for span in spans for part in _by_subtraction(span) if part.start < part.end] or spans
    return SQL(" UNION ALL ").join(
        _rows(table, summary, span, sums, condition if span.grain == "hour" else by_index or condition)
        for span in spans
    )


def _rows(table: Table, summary: str | None, span: Span, sums: Sequence[str], condition: Composable) -> Composed:
    rows = f"rollups_{Level(span.grain, bool(summary)).name}{table}"
    columns = ", ".join((f"{span.sign} AS sign", *MEASURES))
    if table == "sum":
        sign = "-" if span.sign < 0 else ""
        columns = ", ".join((f"coalesce(card_id, {UNPRICED}) AS card_id, kind", *(f"{sign}{c} AS {c}" for c in sums)))
    if rows == HourSum._meta.db_table:  # The conditions on `day` only spare PostgreSQL from reading every applied rate.
        rows += """ LEFT JOIN rollups_appliedrate
            ON id = applied_rate_id AND day > {start} - interval '2 days' AND day < {end}"""
    in_span = compose("start >= {start} AND start < {end}", start=span.start, end=span.end)
    if span.grain == "month" and not summary:  # With a list, the index can go on to the series.
        months = array_text(calendar.periods(span.start, span.end, "month"))
        in_span = compose("start = ANY({months}::timestamptz[])", months=months)
    return compose(
        f"""SELECT start, {"key" if summary else "series_id"}, {columns} FROM {rows}
        WHERE {{in_span}} AND {{condition}}""",
        start=span.start,
        end=span.end,
        in_span=in_span,
        condition=condition,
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
    so_far = min(last, max(span.end, timezone.now())) - first  # Days that have not come cost nothing to subtract.
    if span.grain != "day" or 2 * (span.end - span.start) <= so_far:
        return [span]
    return [Span("month", first, last), Span("day", first, span.start, -1), Span("day", span.end, last, -1)]

"""Runs a usage query and returns its totals and rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np
from django.conf import settings
from django.utils.timezone import get_default_timezone

from dashboard.reports.figures import FIGURES, PERCENTILES, figures_of, needless_counts, percentiles_of
from dashboard.reports.query import QueryError, UsageQuery
from ingest import calendar
from ingest.calendar import Interval
from ingest.iterables import grouped_by
from ingest.rollups.buckets import summary_for
from ingest.rollups.freshness import is_pending
from ingest.rollups.histograms import percentiles_and_merged
from ingest.rollups.minutes import MinutesUnavailable
from ingest.rollups.sums import SumTable, TooManyRows, check_result_size, read_table, read_tables, read_timings
from ingest.rollups.totals import Sums

Row = dict[str, Any]


@dataclass(frozen=True)
class Report:
    currency: str
    start: datetime  # The range that was read, which is the one asked for in whole buckets.
    end: datetime
    pending: bool
    totals: Row
    columns: dict[str, list[Any]]  # `period` (its start, or None), the labels grouped by, and the figures.
    sums: Sums  # A count that none of the figures asked for needs is zero.

    @cached_property
    def rows(self) -> list[Row]:
        return _rows_of(self.columns)

    @property
    def missing_rates(self) -> list[str]:
        return missing_rate_notes(self.sums, self.currency)


def missing_rate_notes(sums: Sums, currency: str) -> list[str]:
    days = defaultdict(list)
    for foreign, day in sorted(sums.missing_rates):
        days[foreign].append(day)
    return [
        f"No exchange rate from {foreign} to {currency} on "
        + (f"{len(found)} days from {found[0]} to {found[-1]}." if len(found) > 1 else f"{found[0]}.")
        for foreign, found in days.items()
    ]


def build_report(query: UsageQuery, timings: Iterable[str] = (), only: Collection[str] = FIGURES) -> Report:
    """Rows are in order of time, then of labels. Percentiles come only for the measures in `timings`."""
    selection = query.selection
    pending = is_pending(*selection.bounds)
    measures = [measure for measure in timings if any(measure in FIGURES[name].timings for name in only)]
    try:
        check_result_size(selection, query.group_by, query.interval)
        table = read_table(selection, query.group_by, query.interval, query.currency, measures, needless_counts(only))
    except TooManyRows as error:
        raise QueryError("group_by", str(error)) from error
    except MinutesUnavailable as error:
        raise QueryError("interval", str(error)) from error
    totals, columns = figures_of(table.total, only), _columns_of(table, only)
    report = Report(query.currency, *selection.bounds, pending, totals, columns, table.total)
    return with_percentiles(report, table.timings, only)


def with_percentiles(report: Report, timings: Mapping[str, Sequence[bytes]], only: Collection[str]) -> Report:
    """`timings` has a histogram for each row."""
    totals, columns = dict(report.totals), dict(report.columns)
    for measure, timed in timings.items():
        for name, values in percentiles_of(measure, timed).items():
            if name in only:
                totals[name], columns[name] = values.pop(), values
    return replace(report, totals=totals, columns=columns)


def build_breakdowns(
    query: UsageQuery, groupings: Sequence[tuple[str, ...]], only: Collection[str] = FIGURES
) -> dict[tuple[str, ...], list[Row]]:
    """The rows of one report per grouping. Those that need the same rollups share a read."""
    tables: dict[tuple[str, ...], SumTable] = {}
    for shared in grouped_by(lambda group_by: summary_for(query.selection, group_by), groupings).values():
        found = read_tables(query.selection, shared, query.currency, needless_counts(only))
        tables.update(zip(shared, found, strict=True))
    return {group_by: _rows_of(_columns_of(tables[group_by], only)) for group_by in groupings}


def percentile_rows(query: UsageQuery, name: str) -> tuple[list[Row], dict[tuple[str, ...], bytes]]:
    """Rows with one percentile alone, which needs no sums. Also each group's histogram over all its periods."""
    measure, share = PERCENTILES[name]
    timed = read_timings(query.selection, measure, query.group_by, query.interval)
    rows, merged = [], {}
    for labels, groups in grouped_by(lambda group: group.labels, timed).items():
        values, merged[labels] = percentiles_and_merged([timed[group] for group in groups], share)
        named = dict(zip(query.group_by, labels, strict=True))
        rows += [{"period": it.period, **named, name: value} for it, value in zip(groups, values, strict=True)]
    return rows, merged


def report_json(query: UsageQuery, report: Report) -> dict[str, Any]:
    """The report as the API gives it. A label that was not sent is null."""
    warnings = report.missing_rates
    if (report.start, report.end) != (query.start, query.end):
        warnings.append(f"The range was rounded outward to whole {query.selection.precision}s; see `from` and `to`.")
    labels = {name: [value or None for value in report.columns[name]] for name in query.group_by}
    return {
        "currency": report.currency,
        "time_zone": settings.TIME_ZONE,
        "from": report.start.astimezone(get_default_timezone()),
        "to": report.end.astimezone(get_default_timezone()),
        "pending": report.pending,
        "warnings": warnings,
        "totals": report.totals,
        "rows": _rows_of(report.columns | labels | {"period": period_names(report, query.interval)}),
    }


def period_names(report: Report, interval: Interval | None) -> list[str | None]:
    return list(map(cache(partial(period_name, interval=interval)), report.columns["period"]))


def period_name(start: datetime | None, interval: Interval | None) -> str | None:
    """A period as the API and exports spell it: a local date, or the local time at which a shorter one starts."""
    if start is None:
        return None
    if interval in ("minute", "hour"):
        return start.astimezone(get_default_timezone()).isoformat()
    return str(calendar.day_of(start))


def _rows_of(columns: Mapping[str, Sequence[Any]]) -> list[Row]:
    return list(map(dict, map(zip, repeat(tuple(columns)), zip(*columns.values(), strict=True))))


def _columns_of(table: SumTable, only: Collection[str]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {"period": table.periods, **table.labels}
    for name, column in figures_of(table.sums, only).items():
        columns[name] = np.broadcast_to(np.asarray(column), len(table.periods)).tolist()
    return columns

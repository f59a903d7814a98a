"""Any figure by any labels, as a chart, a sortable table and CSV."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse

from dashboard.pages import charts, filters
from dashboard.pages.components import paginate
from dashboard.pages.prompts.links import prompt_url
from dashboard.pages.usage.coverage import GAPS, gaps_of
from dashboard.pages.usage.empty import empty_state
from dashboard.pages.usage.labels import labels_of, name_of
from dashboard.pages.usage.timeline import time_chart, values_over_time
from dashboard.reports.export import report_csv
from dashboard.reports.figures import FIGURES, Figure
from dashboard.reports.query import QueryError, UsageQuery
from dashboard.reports.report import Report, Row, build_report, percentile_rows, with_percentiles
from ingest import calendar, limits
from ingest.iterables import grouped_by
from ingest.rollups.histograms import MEASURES
from ingest.usage.dimensions import is_dimension, offered, title_of

COLUMNS = ("requests", "hit_rate", "cold_write_ratio", "cost", "savings")
PERIOD_FORMATS = {
    "minute": "j M Y, H:i",
    "hour": "j M Y, H:i",
    "day": "D j M Y",
    "week": r"o-\WW, \f\r\o\m j M",
    "month": "F Y",
}


def explore(request: HttpRequest) -> HttpResponse:
    """The table has a row for each group, or for each period when nothing is grouped."""
    params = request.GET
    query, figure = explored_query(request), chosen_figure(params)
    report, over_time = table_and_chart_rows(query, figure)
    context = controls(params, query, figure)
    if not report.rows:
        return render(request, "usage/explore.html", context | {"empty": empty_state(request, query)})

    names = dict.fromkeys(
        [figure.name, *COLUMNS, *(["unpriced_requests"] if report.totals["unpriced_requests"] else [])]
    )
    columns = [FIGURES[name] for name in names]
    headings = {name: title_of(name) for name in query.group_by} or {"period": "Period"}
    headings |= {column.name: column.label for column in columns}
    sort = params.get("sort", "")
    if sort.removeprefix("-") not in headings:
        sort = f"-{figure.name}" if query.group_by else "-period"
    page = paginate(request, sorted_rows(report.rows, sort))
    context |= {
        "report": report,
        "gaps": gaps_of(params, report),
        "chart": chart(query, report, over_time, figure),
        "charted": min(len(report.rows), charts.PALETTE_SIZE),
        "columns": columns,
        "headings": [heading(params, name, label, sort) for name, label in headings.items()],
        "page": page,
        "period_format": PERIOD_FORMATS[query.interval or "day"],
        "rows": [table_row(params, query, row, columns) for row in page],
        "totals": [(report.totals[column.name], column) for column in columns],
    }
    return render(request, "usage/explore.html", context)


def export(request: HttpRequest) -> HttpResponse:
    query = filters.page_query(request, with_minutes=True)
    return report_csv(query, build_report(query, MEASURES))


def explored_query(request: HttpRequest) -> UsageQuery:
    query = filters.page_query(request, with_minutes=True)
    group_by = query.group_by if "group_by" in request.GET else ("model",)
    return replace(query, group_by=group_by, interval=query.interval or query.natural_interval)


def chosen_figure(params: QueryDict) -> Figure:
    try:
        return FIGURES[params.get("figure") or "savings"]
    except KeyError:
        raise QueryError("figure", f"Choose from {', '.join(FIGURES)}.") from None


def controls(params: QueryDict, query: UsageQuery, figure: Figure) -> dict[str, Any]:
    grouping = {"group_by": ",".join(query.group_by)}
    period = {"period": query.period} if query.period and query.by_minute else {}  # Minutes have their own default.
    longest = {"minute": limits.MINUTE_RANGE, "hour": limits.HOURLY_RANGE}
    span = query.end - query.start
    return {
        "query": query,
        "figure": figure,
        "figures": sorted(FIGURES.values(), key=lambda each: each.label),
        "dimensions": offered(query.access, query.group_by),
        "group_by": [*query.group_by, ""],  # One more choice than is in use.
        "intervals": [name for name in PERIOD_FORMATS if span <= longest.get(name, span) or name == query.interval],
        "kept": filters.kept(params, ("figure", "group_by", "interval", "sort", "currency")),
        "csv_url": reverse("explore-csv") + filters.shared(params, grouping | period),
    }


def sorted_rows(rows: list[Row], sort: str) -> list[Row]:
    """Unknown values come last in either direction."""
    name = sort.removeprefix("-")
    known = sorted((row for row in rows if row[name] is not None), key=lambda row: row[name], reverse=name != sort)
    return known + [row for row in rows if row[name] is None]


def heading(params: QueryDict, name: str, label: str, sort: str) -> dict[str, Any]:
    first_click, second_click = (name, f"-{name}") if is_dimension(name) else (f"-{name}", name)
    return {
        "label": label,
        "is_number": name in FIGURES,
        "order": {name: "ascending", f"-{name}": "descending"}.get(sort),
        "url": filters.changed(params, {"sort": second_click if sort == first_click else first_click}),
    }


def table_row(params: QueryDict, query: UsageQuery, row: Row, columns: list[Figure]) -> dict[str, Any]:
    labels = labels_of(row, query.group_by)
    if period := row["period"]:
        end = min(query.end, calendar.following(period, query.interval or "day"))
        edges = {"from": max(query.start, period).isoformat(), "to": end.isoformat()}
        behind = filters.shared(params, edges, filters.RANGE)
    else:
        behind = filters.shared(params, labels)
    url = reverse("requests") + behind
    return {
        "period": period,
        "labels": [
            (text, prompt_url(params, text, labels.get("app")) if name == "prompt" else url)
            for name, text in labels.items()
        ],
        "cells": [(row[column.name], column) for column in columns],
        "url": url,
    }


def table_and_chart_rows(query: UsageQuery, figure: Figure) -> tuple[Report, list[Row]]:
    """Only the groups that are charted are read by period."""
    only = {figure.name, *COLUMNS, *(name for name, _, _ in GAPS)}
    if not query.group_by:
        report = build_report(query, figure.timings, only)
        return report, report.rows
    # If every group is charted, the timings of its periods give those of its row.
    is_read_once = figure.percentile and len(query.selection.groups(*query.group_by).labels) <= charts.PALETTE_SIZE
    report = build_report(replace(query, interval=None), () if is_read_once else figure.timings, only)
    if not (largest := largest_groups(report, figure)):
        return report, []
    narrowed = {name: list({row[name] for row in largest}) for name in query.group_by}
    charted = replace(query, filters={**query.filters, **narrowed})
    if not figure.percentile:
        return report, build_report(charted, only=[figure.name]).rows
    over_time, merged = percentile_rows(charted, figure.name)
    if is_read_once:
        timed = [merged.get(group_of(query, row), b"") for row in report.rows]
        report = with_percentiles(report, dict.fromkeys(figure.timings, timed), only)
    return report, over_time


def largest_groups(report: Report, figure: Figure) -> list[Row]:
    """Rates are charted for the busiest groups."""
    size = figure.name if figure.is_additive else "requests"
    return sorted(report.rows, key=lambda row: abs(row[size] or 0), reverse=True)[: charts.PALETTE_SIZE]


def group_of(query: UsageQuery, row: Row) -> tuple[str, ...]:
    return tuple(row[name] for name in query.group_by)


def chart(query: UsageQuery, report: Report, over_time: list[Row], figure: Figure) -> charts.Figure:
    rows = grouped_by(partial(group_of, query), over_time)
    names = {group_of(query, row): name_of(row, query.group_by) for row in largest_groups(report, figure)}
    series = [
        charts.ChartSeries(name if group else figure.label, values_over_time(query, rows[group], figure))
        for group, name in names.items()
    ]
    return time_chart(query, series, figure.kind, stacked=figure.is_additive)

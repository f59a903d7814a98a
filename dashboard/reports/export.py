"""CSV that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable, Sequence
from decimal import Decimal

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from dashboard.reports.figures import FIGURES
from dashboard.reports.query import UsageQuery
from dashboard.reports.report import Report, period_names
from ingest import calendar
from ingest.api import plain_decimal

FORMULA_STARTS = ("=", "+", "-", "@")


def cell(value: object) -> object:
    """Money keeps every digit, and text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, Decimal):
        return plain_decimal(value)
    if isinstance(value, str) and (value.lstrip().startswith(FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value


def csv_response(filename: str, rows: Iterable[Sequence[object]]) -> HttpResponse:
    response = HttpResponse(content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, filename) or "attachment"
    csv.writer(response).writerows([cell(value) for value in row] for row in rows)
    return response


def report_table(query: UsageQuery, report: Report) -> list[list[object]]:
    """A header and then one line per row. An unknown figure is an empty cell."""
    columns: dict[str, Sequence[object]] = {"period": period_names(report, query.interval)} if query.interval else {}
    columns |= {name: report.columns[name] for name in query.group_by}
    columns["currency"] = [report.currency] * len(report.columns["period"])
    columns |= {name: report.columns[name] for name in FIGURES if name in report.columns}
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def report_csv(query: UsageQuery, report: Report) -> HttpResponse:
    first, last = calendar.day_of(report.start), calendar.day_of(report.end - calendar.INSTANT)
    return csv_response(f"cacheledger-{first}-to-{last}.csv", report_table(query, report))

"""The events behind a figure as CSV, each with its prices."""

import csv
import io
from collections.abc import Iterator

from django.http import HttpRequest, StreamingHttpResponse

from dashboard.pages import filters
from dashboard.pages.usage.requests import count_of, known_count, totals_of
from dashboard.reports.export import cell
from dashboard.reports.query import QueryError, UsageQuery
from dashboard.reports.requests import SUBSETS, PricedRequest, list_requests
from ingest import limits
from ingest.formats.tokens import METERS
from ingest.rollups.totals import MissingRate
from ingest.usage.models import DIMENSIONS

CSV_HEADER = (
    *("timestamp", "id", *DIMENSIONS, "status", *METERS, "cost", "cost_currency", "savings", "price_currency"),
    *(*(f"{meter}_price" for meter in METERS), "price_source", "estimated"),
)
EXPORT_SLICE = 2000


def export(request: HttpRequest) -> StreamingHttpResponse:
    query, only = filters.page_query(request), request.GET.get("only", "")
    if only not in ("", *SUBSETS):
        raise QueryError("only", f"Choose from {', '.join(SUBSETS)}.")
    report = totals_of(query)
    if (count := count_of(report, only)) > limits.RESULT_ROWS:
        reason = f"An export holds {limits.RESULT_ROWS:,} requests at most, and this one has {count:,}."
        raise QueryError("period", f"{reason} Choose fewer days or add a filter.")
    headers = {"Content-Disposition": 'attachment; filename="cacheledger-requests.csv"'}
    chunks = csv_chunks(query, only, report.sums.missing_rates)
    return StreamingHttpResponse(chunks, content_type="text/csv; charset=utf-8", headers=headers)


def csv_chunks(query: UsageQuery, only: str, missing_rates: set[MissingRate]) -> Iterator[str]:
    """Sent as they are priced, so that a long download starts at once."""
    yield ",".join(CSV_HEADER) + "\r\n"
    before = ""
    while found := list_requests(query, only, before, EXPORT_SLICE, missing_rates):
        text = io.StringIO()
        csv.writer(text).writerows(map(cell, csv_row(each)) for each in found)
        yield text.getvalue()
        before = found[-1].position


def csv_row(request: PricedRequest) -> list[object]:
    event, quote, rates = request.event, request.quote, request.quote.rates
    return [
        event.timestamp.isoformat(),
        event.request_id,
        *(getattr(event.series, name) for name in DIMENSIONS),
        event.get_status_display().lower(),
        *(known_count(event, meter) for meter in METERS),
        quote.cost,
        quote.currency,
        quote.savings,
        rates and rates.currency,
        *(getattr(rates, meter, None) for meter in METERS),
        "Stated in the response" if quote.charge is not None else rates and rates.description,
        quote.estimated,
    ]

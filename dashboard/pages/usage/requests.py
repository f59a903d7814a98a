"""The events behind a figure, and the arithmetic of one of them."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render

from dashboard.diagnosis.findings.explanations import explain
from dashboard.pages import filters
from dashboard.pages.components import PAGE_SIZE
from dashboard.pages.usage.empty import empty_state
from dashboard.reports.export import cell
from dashboard.reports.query import QueryError, UsageQuery
from dashboard.reports.report import Report, build_report
from dashboard.reports.requests import SUBSETS, PricedRequest, find_requests, get_request, list_requests
from ingest import limits
from ingest.formats.tokens import METERS, Flag
from ingest.prices.rates import CACHE_WRITES
from ingest.usage.models import DIMENSIONS, Event

METER_LABELS = {
    "input": "Uncached input",
    "cache_read": "Cache read",
    "write_5m": "Cache write, 5 minutes",
    "write_30m": "Cache write, 30 minutes",
    "write_1h": "Cache write, 1 hour",
    "write_12h": "Cache write, 12 hours",
    "output": "Output",
    "web_searches": "Web searches",
}
REPORTED_IF = {"cache_read": Flag.REPORTS_READS} | dict.fromkeys(("cache_write", *CACHE_WRITES), Flag.REPORTS_WRITES)
LISTED_COUNTS = ("input", "cache_read", "cache_write", "output")
CSV_HEADER = (
    *("timestamp", "id", *DIMENSIONS, "status", *METERS, "cost", "cost_currency", "savings", "price_currency"),
    *(*(f"{meter}_price" for meter in METERS), "price_source", "estimated"),
)
EXPORT_SLICE = 2000


def request_list(request: HttpRequest) -> HttpResponse:
    params, query = request.GET, filters.page_query(request)
    context: dict[str, Any] = {"query": query, "kept": filters.kept(params, ["id"])}
    if request_id := params.get("id", "").strip():
        found = find_requests(request_id)
        if len(found) == 1:
            return redirect("request", found[0].position)
        return render(request, "usage/requests.html", context | {"request_id": request_id, "rows": rows_of(found)})

    only = params.get("only", "")
    found = list_requests(query, only, params.get("before", ""), PAGE_SIZE + 1)
    report = totals_of(query)
    if not report.sums.requests:
        return render(request, "usage/requests.html", context | {"empty": empty_state(request, query)})
    subsets = {"": "All"} | {name: subset.label for name, subset in SUBSETS.items()}
    context |= {
        "report": report,
        "tabs": [
            (label, count_of(report, name), filters.changed(params, {"only": [name] if name else []}), name == only)
            for name, label in subsets.items()
        ],
        "rows": rows_of(found[:PAGE_SIZE]),
        "older": found[PAGE_SIZE - 1].position if len(found) > PAGE_SIZE else "",
    }
    return render(request, "usage/requests.html", context)


def request_detail(request: HttpRequest, position: str) -> HttpResponse:
    found = get_request(position)
    if found is None:
        raise Http404("No such request is stored.")
    event, quote = found.event, found.quote
    amounts = quote.arithmetic.by_meter if quote.arithmetic else {}
    meters = [
        {
            "name": meter,
            "label": label,
            "count": getattr(event, meter),
            "rate": getattr(quote.rates, meter, None),
            "assumed": quote.rates and meter in quote.rates.assumed,
            "amount": amounts.get(meter),
        }
        for meter, label in METER_LABELS.items()
        if getattr(event, meter)
    ]
    labels = [(name, title, getattr(event.series, name)) for name, title in filters.DIMENSION_LABELS.items()]
    segments = (event.segments or {}).items()
    context = {"event": event, "quote": quote, "meters": meters, "labels": labels, "segments": segments}
    return render(request, "usage/request.html", context)


def export(request: HttpRequest) -> StreamingHttpResponse:
    query, only = filters.page_query(request), request.GET.get("only", "")
    if only not in ("", *SUBSETS):
        raise QueryError("only", f"Choose from {', '.join(SUBSETS)}.")
    if (count := count_of(totals_of(query), only)) > limits.RESULT_ROWS:
        reason = f"An export holds {limits.RESULT_ROWS:,} requests at most, and this one has {count:,}."
        raise QueryError("period", f"{reason} Choose fewer days or add a filter.")
    headers = {"Content-Disposition": 'attachment; filename="cacheledger-requests.csv"'}
    return StreamingHttpResponse(csv_chunks(query, only), content_type="text/csv; charset=utf-8", headers=headers)


def rows_of(found: list[PricedRequest]) -> list[dict[str, Any]]:
    misses = explain(each.event for each in found)
    return [
        {
            "request": each,
            "counts": [known_count(each.event, name) for name in LISTED_COUNTS],
            "miss": misses.get(each.event.pk),
        }
        for each in found
    ]


def known_count(event: Event, name: str) -> int | None:
    """A count that the provider does not report is stored as zero, but is not known to be zero."""
    return getattr(event.tokens, name) if event.flags & REPORTED_IF.get(name, Flag.HAS_USAGE) else None


def totals_of(query: UsageQuery) -> Report:
    return build_report(replace(query, group_by=(), interval=None))


def count_of(report: Report, subset: str) -> int:
    return getattr(report.sums, subset or "requests")


def csv_chunks(query: UsageQuery, only: str) -> Iterator[str]:
    """Sent as they are priced, so that a long download starts at once."""
    yield ",".join(CSV_HEADER) + "\r\n"
    before = ""
    while found := list_requests(query, only, before, EXPORT_SLICE):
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

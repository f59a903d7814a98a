"""Tenants or sessions, in order of cost, savings or hit rate."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from dashboard.customers import parameters
from dashboard.customers.identities import Kind, who_of
from dashboard.customers.ranking import rank, read_for
from dashboard.customers.search import find_hashes
from dashboard.customers.weights import SORTS, Order
from dashboard.pages import filters
from dashboard.pages.usage.coverage import gaps_of
from dashboard.pages.usage.empty import empty_state
from dashboard.reports.figures import FIGURES, ratio
from ingest.db import snapshot

ROWS_SHOWN = 25


@snapshot()
def ranking(request: HttpRequest, kind: Kind) -> HttpResponse:
    params, query = request.GET, filters.page_query(request)
    order, only = parameters.order_of(params), parameters.only_of(params)
    offset, limit = parameters.page_of(params, ROWS_SHOWN)
    reading, shared = read_for(query, kind, only), filters.shared(params)
    context: dict[str, Any] = {"query": reading.query, "kind": kind, "kept": filters.kept(params, ["find"])}
    if not reading.report.sums.requests:
        return render(request, "customers/ranking.html", context | {"empty": empty_state(request, query)})

    tenants = [who_of(query.access, "tenant", hashed) for hashed in only.get("tenant", [])]
    if text := params.get("find", "").strip():
        only = {**only, kind: find_hashes(query.access, kind, text)}
    found, total = rank(reading, kind, order, only, offset, limit), reading.report.totals["cost"]
    context |= {
        "customers": reading,
        "report": reading.report,
        "gaps": [] if only else gaps_of(params, reading.report),
        "shared": shared,
        "only_tenants": tenants,
        "is_narrowed": bool(only),
        "headings": [_heading(params, name, order) for name in SORTS],
        "rows": [
            (entry, None if (cost := entry.figures["cost"]) is None else ratio(cost, total))  # type: ignore[arg-type]
            for entry in found.entries
        ],
        "count": found.count,
        "first": offset + 1,
        "last": offset + len(found.entries),
        "previous": max(offset - limit, 0) if offset else None,
    }
    return render(request, "customers/ranking.html", context)


def _heading(params: QueryDict, figure: str, order: Order) -> dict[str, str]:
    is_current = figure == order.figure
    direction = "lowest" if is_current and not order.lowest_first else "highest"
    return {
        "label": FIGURES[figure].label,
        "url": filters.changed(params, {"sort": figure, "order": direction}),
        "order": ("ascending" if order.lowest_first else "descending") if is_current else "",
    }

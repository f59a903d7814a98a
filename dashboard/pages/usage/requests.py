"""The events behind a figure."""

from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone

from dashboard.customers.reading import Reading
from dashboard.customers.requests import costliest_requests
from dashboard.diagnosis.findings.conversations import in_conversation
from dashboard.diagnosis.findings.explanations import explain
from dashboard.diagnosis.findings.missed_requests import MISSES, list_misses
from dashboard.diagnosis.reading import Reading as DiagnosisReading
from dashboard.pages import filters
from dashboard.pages.components import PAGE_SIZE, Link
from dashboard.pages.usage.empty import empty_state
from dashboard.reports.query import QueryError, UsageQuery, choice
from dashboard.reports.report import Report, build_report
from dashboard.reports.request_csv import REPORTED_IF
from dashboard.reports.requests import SUBSETS, PricedRequest, find_requests, list_requests, subset_named
from ingest import limits
from ingest.db import snapshot
from ingest.formats.tokens import Flag
from ingest.usage.models import Event

LISTED_COUNTS = ("input", "cache_read", "cache_write", "output")


def request_list(request: HttpRequest) -> HttpResponse:
    params, query = request.GET, filters.page_query(request)
    context: dict[str, Any] = {"query": query, "kept": filters.kept(params, ["id"])}
    if request_id := params.get("id", "").strip():
        found = find_requests(query.access, request_id)
        if len(found) == 1:
            return redirect("request", found[0].position)
        return render(request, "usage/requests.html", context | {"request_id": request_id, "rows": rows_of(found)})

    only, by_cost = params.get("only", ""), choice("sort", params.get("sort") or "time", ("time", "cost")) == "cost"
    if only and by_cost:
        raise QueryError("sort", "Only the list of all requests can be sorted by cost.")
    context |= _costliest(query) if by_cost else _newest(query, only, params.get("before", ""))
    report = context["report"]
    if not report.sums.requests:
        return render(request, "usage/requests.html", context | {"report": None, "empty": empty_state(request, query)})
    subsets = {"": "All", MISSES: "Misses"} | {
        name: subset.label for name, subset in SUBSETS.items() if subset.is_counted or name == only
    }
    kinds = [
        Link(
            label,
            filters.changed(params, {"only": [name] if name else []}, ["sort"]),
            name == only and not by_cost,
            count_of(report, name),
        )
        for name, label in subsets.items()
    ]
    costliest = Link("Costliest", filters.changed(params, {"sort": "cost"}, ["only"]), by_cost)
    context |= {
        "kinds": [kinds[0], costliest, *kinds[1:]],
        "is_analysing": only == MISSES and DiagnosisReading(query.selection).pending,
        "cost_url": "" if only else costliest.url,
        "correction_link": "" if only else _correction_link(query),
        "is_long_export": (count_of(report, only) or 0) > limits.RESULT_ROWS,
    }
    return render(request, "usage/requests.html", context)


def _correction_link(query: UsageQuery) -> str:
    start, end = (timezone.localtime(edge).isoformat(" ") for edge in query.selection.bounds)
    return reverse("correction-add", query={"from": start, "to": end, **query.filters})


def _newest(query: UsageQuery, only: str, before: str) -> dict[str, Any]:
    report = build_report(replace(query, group_by=(), interval=None))
    if only == MISSES:
        found = list_misses(query.selection, before, PAGE_SIZE + 1)
    else:
        found = list_requests(query, only, before, PAGE_SIZE + 1, report.sums.missing_rates)
    older = found[PAGE_SIZE - 1].position if len(found) > PAGE_SIZE else ""
    return {"report": report, "rows": rows_of(found[:PAGE_SIZE]), "older": older}


@snapshot()
def _costliest(query: UsageQuery) -> dict[str, Any]:
    reading = Reading(query)
    rows = rows_of(costliest_requests(reading))
    order = f"The costliest {len(rows)} of the stored requests that have a price"
    return {"report": reading.report, "customers": reading, "rows": rows, "order": order}


def rows_of(found: list[PricedRequest]) -> list[dict[str, Any]]:
    events = [each.event for each in found]
    misses, conversations = explain(events), in_conversation(events)
    return [
        {
            "request": each,
            "counts": [known_count(each.event, name) for name in LISTED_COUNTS],
            "miss": misses.get(each.event.pk),
            "has_conversation": each.event.pk in conversations,
        }
        for each in found
    ]


def known_count(event: Event, name: str) -> int | None:
    """A count that the provider does not report is stored as zero, but is not known to be zero."""
    return getattr(event.tokens, name) if event.flags & REPORTED_IF.get(name, Flag.HAS_USAGE) else None


def count_of(report: Report, subset: str) -> int | None:
    is_counted = subset != MISSES and subset_named(subset).is_counted
    return getattr(report.sums, subset or "requests") if is_counted else None

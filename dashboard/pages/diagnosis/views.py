from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.diagnosis.findings.control import compare_cohorts
from dashboard.diagnosis.findings.isolation import check_isolation
from dashboard.diagnosis.findings.misses import read_misses
from dashboard.diagnosis.findings.prefixes import busiest_prefixes
from dashboard.diagnosis.findings.replay import replay_by_prompt
from dashboard.diagnosis.findings.response_caches import cache_use, repeats
from dashboard.diagnosis.pricing import add_amounts
from dashboard.diagnosis.reading import Reading
from dashboard.pages import filters
from dashboard.pages.diagnosis import figures, tallies
from dashboard.pages.usage.empty import empty_state
from dashboard.reports.query import UsageQuery
from ingest.rollups.sums import read_sums

PROMPTS_SHOWN = 12
ROWS_SHOWN = 50


def misses(request: HttpRequest) -> HttpResponse:
    query = filters.page_query(request)
    found = read_misses(query.selection, query.currency)
    context = {
        "misses": found,
        "chart": figures.cause_sizes(found),
        "by_cause": tallies.by_cause(found),
        "by_drift": tallies.by_drift(found, request.GET),
        "by_advice": tallies.by_advice(found),
        "by_prompt": tallies.by_prompt(found, request.GET),
    }
    return _page(request, "misses", query, bool(found.causes), **context)


def prefixes(request: HttpRequest) -> HttpResponse:
    query = filters.page_query(request)
    found, more = busiest_prefixes(query.selection, query.currency)
    chosen = min(found, key=lambda prefix: prefix.slug != request.GET.get("prefix"), default=None)
    histogram = chosen and figures.reuse_intervals(chosen)
    return _page(request, "prefixes", query, bool(found), prefixes=found, more=more, chosen=chosen, histogram=histogram)


def ttl_replay(request: HttpRequest) -> HttpResponse:
    query = filters.page_query(request)
    replay, prompts = replay_by_prompt(query.selection, query.currency, PROMPTS_SHOWN)
    context = {
        "replay": replay,
        "prompts": sorted(prompts.items(), key=lambda pair: pair[1].saving or 0, reverse=True),
        "saving_by_prompt": add_amounts(each.saving for each in prompts.values() if each.saving) or None,
        "chart": figures.option_costs(replay),
    }
    return _page(request, "ttl_replay", query, bool(replay.requests), **context)


def isolation(request: HttpRequest) -> HttpResponse:
    query = filters.page_query(request)
    found = check_isolation(query.selection)
    return _page(request, "isolation", query, bool(found.findings or found.checked_requests), isolation=found)


def control_group(request: HttpRequest) -> HttpResponse:
    query = filters.page_query(request)
    found = compare_cohorts(query.selection, query.currency)[:ROWS_SHOWN]
    tables = [(each, [figures.in_words(row, query.currency) for row in each.differences]) for each in found]
    return _page(request, "control_group", query, bool(found), comparisons=tables)


def response_caches(request: HttpRequest) -> HttpResponse:
    query = filters.page_query(request)
    kinds, details = cache_use(query.selection, query.currency)
    repeated = repeats(query.selection, query.currency)
    context = {"kinds": kinds, "details": details[:ROWS_SHOWN], "repeats": repeated[:ROWS_SHOWN]}
    return _page(request, "response_caches", query, bool(kinds or repeated), **context)


def _page(request: HttpRequest, name: str, query: UsageQuery, has_findings: bool, **context: Any) -> HttpResponse:
    """A page with no findings tells a lack of traffic apart from traffic in which nothing was found."""
    empty = None if has_findings or read_sums(query.selection) else empty_state(request, query)
    context |= {"query": query, "currency": query.currency, "empty": empty, "reading": Reading(query.selection)}
    return render(request, f"diagnosis/{name}.html", context)

"""Cards that are slow to work out. A page shows a placeholder, and static/js/cards.js fetches them."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.diagnosis.findings.replay import replay_ttls
from dashboard.diagnosis.reading import Reading
from dashboard.fixes import tracking
from dashboard.pages import filters
from dashboard.pages.diagnosis.instructions import instruction_for

FIXES_SHOWN = 3


def fixes_card(request: HttpRequest) -> HttpResponse:
    """`expanded` is for the page of one prompt: each version has its fix, and the first is open."""
    query = filters.page_query(request)
    advice, owners = tracking.recommend(query.selection, query.currency, limit=None), tracking.owners(query.access)
    is_expanded = "expanded" in request.GET
    fixes = advice.fixes if is_expanded else advice.best_per_prompt
    rows = [(fix, instruction_for(fix), owners.get(fix.id)) for fix in fixes[:FIXES_SHOWN]]
    context = {"advice": advice, "rows": rows, "is_expanded": is_expanded, "shared": filters.shared(request.GET)}
    return render(request, "diagnosis/cards/fixes.html", context)


def misses_card(request: HttpRequest) -> HttpResponse:
    return render(request, "diagnosis/cards/loaded_misses.html", {"query": filters.page_query(request)})


def ttl_card(request: HttpRequest) -> HttpResponse:
    query = filters.page_query(request)
    replay = replay_ttls(query.selection, query.currency)
    context = {"replay": replay, "currency": query.currency, "reading": Reading(query.selection)}
    return render(request, "diagnosis/cards/ttl_choice.html", context)

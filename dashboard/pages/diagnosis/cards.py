"""Cards that are slow to work out. A page shows a placeholder, and static/js/cards.js fetches them."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.diagnosis.findings.fixes import Fix
from dashboard.diagnosis.findings.replay import replay_ttls
from dashboard.diagnosis.reading import Reading
from dashboard.fixes import tracking
from dashboard.pages import filters
from dashboard.pages.components import NOT_SET
from dashboard.pages.diagnosis.instructions import instruction_for

FIXES_SHOWN = 3


def fixes_card(request: HttpRequest) -> HttpResponse:
    """`expanded` is for the page of one prompt: each version has its fix, and the first is open."""
    query = filters.page_query(request)
    advice, owners = tracking.recommend(query.selection, query.currency, limit=None), tracking.owners(query.access)
    is_expanded = "expanded" in request.GET
    fixes = (advice.fixes if is_expanded else advice.best_per_prompt)[:FIXES_SHOWN]
    rows = [(fix, _distinction(fix, fixes), instruction_for(fix), owners.get(fix.id)) for fix in fixes]
    context = {"advice": advice, "rows": rows, "is_expanded": is_expanded, "shared": filters.shared(request.GET)}
    return render(request, "diagnosis/cards/fixes.html", context)


def _distinction(fix: Fix, shown: list[Fix]) -> list[str]:
    """The labels that tell a fix from the others shown for the same prompt."""
    namesakes = [other.target for other in shown if other.target.prompt == fix.target.prompt]
    differing = [
        label for label in ("app", "environment", "model") if len({getattr(it, label) for it in namesakes}) > 1
    ]
    return [getattr(fix.target, label) or NOT_SET for label in differing]


def misses_card(request: HttpRequest) -> HttpResponse:
    return render(request, "diagnosis/cards/loaded_misses.html", {"query": filters.page_query(request)})


def ttl_card(request: HttpRequest) -> HttpResponse:
    query = filters.page_query(request)
    replay = replay_ttls(query.selection, query.currency)
    context = {"replay": replay, "currency": query.currency, "reading": Reading(query.selection)}
    return render(request, "diagnosis/cards/ttl_choice.html", context)

"""Explains why a page has nothing to show, and what to do next."""

from datetime import timedelta
from typing import Any

from django.http import HttpRequest, JsonResponse

from dashboard.pages import filters
from dashboard.pages.sources.routes import ROUTES
from dashboard.reports.query import UsageQuery
from dashboard.reports.report import build_report
from ingest import calendar
from ingest.rollups.freshness import is_pending, stored_range
from ingest.rollups.models import DaySum
from ingest.usage.series_sets import is_among


def empty_state(request: HttpRequest, query: UsageQuery) -> dict[str, Any]:
    """The context of usage/empty.html."""
    if not query.access.series().exists():
        return {"reason": "first_run", "routes": ROUTES}
    ids = query.selection.series_ids()
    days = DaySum.objects.filter(is_among(ids, by_index=True), requests__gt=0).order_by("-start")
    state = {"clear_url": filters.changed(request.GET, {}, query.filters) if query.filters else ""}
    if latest := days.values_list("start", flat=True).first():
        day = calendar.day_of(latest)
        url = filters.changed(request.GET, {"from": day - timedelta(days=29), "through": day}, filters.NEW_RANGE)
        return state | {"reason": "period", "latest_day": day, "latest_url": url}
    waiting = len(ids) > 0 and is_pending(*stored_range())
    return state | {"reason": "pending" if waiting else "filters"}


def usage_arrived(request: HttpRequest) -> JsonResponse:
    """Polled by an empty page, which reloads when it would have something else to say."""
    query = filters.page_query(request)
    reason = None if build_report(query).rows else empty_state(request, query)["reason"]
    return JsonResponse({"ready": reason != request.GET.get("was")})

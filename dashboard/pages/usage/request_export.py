"""The events behind a figure as a CSV download."""

from django.http import HttpRequest, StreamingHttpResponse

from dashboard.diagnosis.findings.missed_requests import MISSES, MissCsv
from dashboard.pages import filters
from dashboard.reports.request_csv import RequestCsv


def export(request: HttpRequest) -> StreamingHttpResponse:
    """An error on the way breaks the connection, so that a browser reports a failure and keeps no short file."""
    query, only = filters.page_query(request), request.GET.get("only", "")
    return StreamingHttpResponse(
        MissCsv(query) if only == MISSES else RequestCsv(query, only),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="cacheledger-requests.csv"'},
    )

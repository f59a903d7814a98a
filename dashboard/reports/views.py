from collections.abc import Collection
from typing import Any, get_args

from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from dashboard.accounts.access import access_of
from dashboard.reports.export import report_csv
from dashboard.reports.figures import FIGURES
from dashboard.reports.query import PARAMETERS, PERIODS, QueryError, UsageQuery, choice, listed
from dashboard.reports.report import Report, build_report, report_json
from ingest.calendar import Interval
from ingest.rollups.histograms import MEASURES
from ingest.usage import tags
from ingest.usage.dimensions import TITLES

FILTER_PARAMETERS = [
    OpenApiParameter("from", description="A date in the reporting time zone, or an instant. Default: the first event."),
    OpenApiParameter("to", description="Exclusive. Default: the last event."),
    OpenApiParameter("period", enum=list(PERIODS), description="In place of `from` and `to`."),
    OpenApiParameter("currency", description="Default: the reporting currency."),
    *(OpenApiParameter(name, description="Repeat it for several values; empty means not sent.") for name in TITLES),
]
REPORT_PARAMETERS = [
    *FILTER_PARAMETERS,
    OpenApiParameter("group_by", description=f"Any of {', '.join(TITLES)} and tag.KEY, separated by commas."),
    OpenApiParameter("interval", enum=list(get_args(Interval))),
    OpenApiParameter("figures", description="The only figures to give, separated by commas. Default: all."),
]
JSON_TYPES = {"count": "integer", "tokens": "integer", "money": "string"}
FIGURES_SCHEMA = {
    "type": "object",
    "properties": {
        name: {"type": [JSON_TYPES.get(figure.kind, "number"), "null"], "description": figure.formula}
        for name, figure in FIGURES.items()
    },
}
REPORT_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "currency": {"type": "string"},
        "time_zone": {"type": "string"},
        "from": {"type": "string", "format": "date-time"},
        "to": {"type": "string", "format": "date-time"},
        "pending": {"type": "boolean", "description": "True while rollups in the range are stale."},
        "warnings": {"type": "array", "items": {"type": "string"}},
        "totals": FIGURES_SCHEMA,
        "rows": {"type": "array", "items": FIGURES_SCHEMA},
    },
}


def query_of(request: Request, also: Collection[str] = (), with_minutes: bool = False) -> UsageQuery:
    """A misspelt filter is refused, since ignoring it would give a wrong figure."""
    for name in request.query_params:
        if name not in (*PARAMETERS, *also) and not name.startswith(tags.PREFIX):
            raise QueryError(name[:100], f"Unknown parameter. Choose from {', '.join((*PARAMETERS, *also))}.")
    return UsageQuery.from_params(access_of(request), request.query_params, "all", with_minutes)


def _report(request: Request) -> tuple[UsageQuery, Report]:
    query = query_of(request, ["figures"], with_minutes=True)
    only = [choice("figures", name, list(FIGURES)) for name in listed(request.query_params, "figures")]
    return query, build_report(query, MEASURES, only or FIGURES)


class MetricsView(APIView):
    @extend_schema(
        summary="Read figures",
        parameters=REPORT_PARAMETERS,
        responses={200: REPORT_SCHEMA, 400: {"type": "object"}},
    )
    def get(self, request: Request) -> Response:
        return Response(report_json(*_report(request)))


class MetricsCsvView(APIView):
    @extend_schema(
        summary="Read figures as CSV",
        parameters=REPORT_PARAMETERS,
        responses={(200, "text/csv"): str, 400: {"type": "object"}},
    )
    def get(self, request: Request) -> HttpResponse:
        return report_csv(*_report(request))

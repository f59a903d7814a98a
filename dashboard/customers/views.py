from typing import Any, ClassVar

from django.conf import settings
from django.utils.timezone import localtime
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from dashboard.customers import parameters
from dashboard.customers.identities import MODELS, Kind
from dashboard.customers.ranking import Entry, rank, read_for
from dashboard.customers.weights import SORTS
from dashboard.reports.views import FIGURES_SCHEMA, FILTER_PARAMETERS, REPORT_SCHEMA, query_of
from ingest import limits
from ingest.db import snapshot

SHOWN_FIGURES = (
    *("requests", "cost", "savings", "hit_rate"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"),
    *("missing_usage_requests", "unpriced_requests", "estimated_requests", "unknown_savings_requests"),
)
OWN_PARAMETERS = [
    *(OpenApiParameter(kind, description="The value as the app sends it. Repeat it for several.") for kind in MODELS),
    *(OpenApiParameter(f"{kind}_id", description=f"A {kind}'s pseudonym, in place of its value.") for kind in MODELS),
    OpenApiParameter("sort", enum=list(SORTS), description="Default: cost."),
    OpenApiParameter("order", enum=parameters.ORDERS, description="Which come first. Default: highest."),
    OpenApiParameter("limit", int, description=f"Default: {parameters.PAGE_SIZE}. At most {limits.RANKED_ROWS:,}."),
    OpenApiParameter("offset", int, description="How many rows to skip."),
]
TEXT = {"type": ["string", "null"]}
ENTRY_SCHEMA = {
    "id": TEXT | {"description": "A pseudonym. Null in the row of the requests that name none."},
    "name": TEXT | {"description": "The `tenant_name` that was sent. A session has that of its tenant."},
    "tenant_id": TEXT | {"description": "Only for a session: its tenant's pseudonym, if it has just one."},
    **{name: FIGURES_SCHEMA["properties"][name] for name in SHOWN_FIGURES},  # type: ignore[index]
}
RANKING_SCHEMA = {
    "type": "object",
    "properties": {
        **{name: REPORT_SCHEMA["properties"][name] for name in ("currency", "time_zone", "from", "to", "warnings")},
        "pending": {"type": "boolean", "description": "True while the figures and the order may still change."},
        "count": {"type": "integer", "description": "How many rows there are, on all pages."},
        "results": {"type": "array", "items": {"type": "object", "properties": ENTRY_SCHEMA}},
    },
}


class RankingView(APIView):
    kind: ClassVar[Kind]

    @extend_schema(
        parameters=[*FILTER_PARAMETERS, *OWN_PARAMETERS], responses={200: RANKING_SCHEMA, 400: {"type": "object"}}
    )
    def get(self, request: Request) -> Response:
        query, params = query_of(request, [parameter.name for parameter in OWN_PARAMETERS]), request.query_params
        order, only, page = parameters.order_of(params), parameters.only_of(params), parameters.page_of(params)
        with snapshot():
            reading = read_for(query, self.kind, only)
            ranking = rank(reading, self.kind, order, only, *page)
        report = reading.report
        warnings = [*report.missing_rates, *filter(None, [reading.gap])]
        if (report.start, report.end) != (query.start, query.end):
            warnings.append("The range was rounded outward; see `from` and `to`.")
        return Response(
            {
                "currency": report.currency,
                "time_zone": settings.TIME_ZONE,
                "from": localtime(report.start),
                "to": localtime(report.end),
                "pending": reading.pending,
                "warnings": warnings,
                "count": ranking.count,
                "results": list(map(self.entry_json, ranking.entries)),
            }
        )

    def entry_json(self, entry: Entry) -> dict[str, Any]:
        return entry.who._asdict() | {name: entry.figures[name] for name in SHOWN_FIGURES}


@extend_schema_view(get=extend_schema(summary="Rank tenants"))
class TenantsView(RankingView):
    kind = "tenant"


@extend_schema_view(get=extend_schema(summary="Rank sessions"))
class SessionsView(RankingView):
    kind = "session"

    def entry_json(self, entry: Entry) -> dict[str, Any]:
        tenant_id, name = entry.tenant or (None, None)
        return super().entry_json(entry) | {"name": name, "tenant_id": tenant_id}

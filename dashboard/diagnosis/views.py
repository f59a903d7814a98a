from datetime import datetime
from decimal import Decimal

from drf_spectacular.utils import extend_schema
from msgspec import Struct, convert
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from dashboard.diagnosis.findings.misses import read_misses
from dashboard.diagnosis.findings.replay import replay_ttls
from dashboard.reports.views import FILTER_PARAMETERS, query_of
from ingest.openapi import schema_of


class Missed(Struct, kw_only=True):
    requests: int
    tokens: int
    cost: Decimal | None
    unpriced_requests: int
    unsized_requests: int


class MissesOfCause(Missed):
    cause: str


class DriftingSegment(Missed):
    prompt: str
    prompt_version: str
    segment: str
    rhythm: str


class SettlingField(Missed):
    field: str


class MissesAnswer(Struct):
    """`cost` is what the missed tokens cost beyond the price of reading them."""

    currency: str
    pending: bool
    causes: list[MissesOfCause]
    drift: list[DriftingSegment]
    unexplained: list[SettlingField]


class TtlOption(Struct):
    ttl: str
    cost: Decimal | None
    hit_rate: float | None
    in_use: bool
    over_retention_limit: bool


class TtlReplayAnswer(Struct, rename={"start": "from", "end": "to"}):
    """Costs leave out output. The range is rounded outward to whole days."""

    currency: str
    pending: bool
    start: datetime
    end: datetime
    requests: int
    unpriced_requests: int
    observed_cost: Decimal | None
    replayed_cost: Decimal | None
    options: list[TtlOption]
    misses_inside_ttl: int
    misses_inside_ttl_cost: Decimal | None


class MissesView(APIView):
    @extend_schema(
        summary="Explain cache misses",
        parameters=FILTER_PARAMETERS,
        responses={200: schema_of(MissesAnswer), 400: {"type": "object"}},
    )
    def get(self, request: Request) -> Response:
        query = query_of(request)
        return Response(convert(read_misses(query.selection, query.currency), MissesAnswer, from_attributes=True))


class TtlReplayView(APIView):
    @extend_schema(
        summary="Replay traffic under other TTLs",
        parameters=FILTER_PARAMETERS,
        responses={200: schema_of(TtlReplayAnswer), 400: {"type": "object"}},
    )
    def get(self, request: Request) -> Response:
        query = query_of(request)
        return Response(convert(replay_ttls(query.selection, query.currency), TtlReplayAnswer, from_attributes=True))

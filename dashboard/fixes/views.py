from datetime import date
from decimal import Decimal
from typing import Literal

from drf_spectacular.utils import extend_schema
from msgspec import Struct
from rest_framework import serializers
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from dashboard.accounts.access import access_of
from dashboard.diagnosis.findings.fixes import Target
from dashboard.fixes import tracking
from dashboard.fixes.forms import FixForm
from dashboard.fixes.models import TrackedFix
from dashboard.fixes.outcomes import Outcome, Verdict
from dashboard.fixes.tracking import SAVING_PLACES
from dashboard.reports.views import FILTER_PARAMETERS, query_of
from ingest.api import StrictSerializer, cleaned
from ingest.openapi import schema_of


class SuggestedFix(Struct):
    """`fix` is the change in words. `kind` is change_ttl, turn_on, turn_off, stable_prefix, warm_up or padded."""

    id: str
    app: str
    environment: str
    prompt: str
    prompt_version: str
    provider: str
    model: str
    fix: str
    kind: str
    monthly_saving: Decimal
    owner: str
    under_a_day_of_traffic: bool


class FixesAnswer(Struct):
    """The best open fix for each prompt version and model, with the largest saving first."""

    currency: str
    pending: bool
    results: list[SuggestedFix]


class FixOutcome(Struct):
    """Both savings are for the same requests. `doubt` says why the verdict is cannot_tell."""

    verdict: Verdict
    doubt: str | None
    currency: str
    through: date
    requests: int
    unpriced_requests: int
    predicted_saving: Decimal | None
    realised_saving: Decimal | None


class FixAnswer(SuggestedFix, kw_only=True):
    """`monthly_saving` is as it was recommended. Only a fix that is done has an `outcome`."""

    currency: str
    state: Literal["open", "dismissed", "done"]
    done_on: date | None
    outcome: FixOutcome | None


class TrackedFixesAnswer(Struct):
    results: list[FixAnswer]


class FixChangeSerializer(StrictSerializer):
    """The types of the fields. `FixForm` checks their values."""

    owner = serializers.CharField(required=False, allow_blank=True, help_text="Empty for nobody.")
    state = serializers.CharField(required=False, help_text="open, dismissed or done. Open takes the others back.")
    done_on = serializers.DateField(required=False, allow_null=True, help_text="Default: today.")


def _outcome_answer(outcome: Outcome) -> FixOutcome:
    savings = [None if it is None else round(it, SAVING_PLACES) for it in (outcome.predicted, outcome.realised)]
    currency, through = outcome.measurement.currency, outcome.measurement.through
    counts = outcome.requests, outcome.measurement.unpriced_requests
    return FixOutcome(outcome.verdict, outcome.doubt or None, currency, through, *counts, *savings)


def _answer(fix: TrackedFix) -> FixAnswer:
    names = ("id", *Target._fields, "kind", "monthly_saving", "owner", "currency", "state", "done_on")
    outcome = fix.outcome()
    return FixAnswer(
        **{name: getattr(fix, name) for name in names},
        fix=fix.action,
        under_a_day_of_traffic=fix.is_early,
        outcome=_outcome_answer(outcome) if outcome else None,
    )


class FixesView(APIView):
    @extend_schema(
        summary="List the changes that would save the most",
        operation_id="fixes_list",
        parameters=FILTER_PARAMETERS,
        responses={200: schema_of(FixesAnswer), 400: {"type": "object"}},
    )
    def get(self, request: Request) -> Response:
        query = query_of(request)
        advice, owners = tracking.recommend(query.selection, query.currency, limit=None), tracking.owners(query.access)
        results = [
            SuggestedFix(
                fix.id,
                *fix.target,
                fix.action,
                fix.kind,
                round(fix.per_month, SAVING_PLACES),
                owners.get(fix.id, ""),
                fix.is_early,
            )
            for fix in advice.fixes
        ]
        return Response(FixesAnswer(advice.currency, advice.pending, results))


class TrackedFixesView(APIView):
    @extend_schema(
        summary="List the fixes that have an owner, are dismissed or are done",
        responses={200: schema_of(TrackedFixesAnswer)},
    )
    def get(self, request: Request) -> Response:
        return Response(TrackedFixesAnswer([*map(_answer, tracking.tracked(access_of(request)))]))


@extend_schema(
    parameters=FILTER_PARAMETERS,
    responses={200: schema_of(FixAnswer), 400: {"type": "object"}, 404: {"type": "object"}},
)
class FixView(APIView):
    """A fix that is not tracked yet is found by the parameters with which `GET /fixes` listed it."""

    parser_classes = [JSONParser]

    @extend_schema(summary="Get a fix, and whether it paid")
    def get(self, request: Request, fix_id: str) -> Response:
        return Response(_answer(tracking.find(fix_id, query_of(request).selection)))

    @extend_schema(summary="Give a fix an owner, dismiss it or mark it as done", request=FixChangeSerializer)
    def patch(self, request: Request, fix_id: str) -> Response:
        given = FixChangeSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        form = FixForm(tracking.find(fix_id, query_of(request).selection), given.validated_data)
        cleaned(form)
        return Response(_answer(tracking.change(request.auth, form)))

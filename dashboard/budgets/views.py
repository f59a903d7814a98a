from typing import Any, cast

import msgspec
from django.conf import settings
from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import exceptions, permissions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.accounts.access import access_of
from dashboard.budgets import editing
from dashboard.budgets.models import Budget, budgets_within
from dashboard.budgets.standing import with_standings
from ingest.api import StrictSerializer, cleaned
from ingest.usage.access import Access
from ingest.viewsets import EditedCollection

NOT_SHOWN = ("apps", "lacks_usage")  # Of a standing. The filters and the warnings tell of them.


def _money(help_text: str) -> serializers.DecimalField:
    return serializers.DecimalField(None, None, read_only=True, allow_null=True, help_text=help_text)


class BudgetSerializer(StrictSerializer):
    """The types of the fields. `BudgetForm` checks their values."""

    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField()
    amount = serializers.DecimalField(None, None, help_text="For each calendar month.")
    filters = serializers.DictField(required=False, help_text="A value, or a list of values, for any dimensions.")
    currency = serializers.CharField(read_only=True)
    month = serializers.CharField(read_only=True)
    spent = _money("This month. Null if no request has a price.")
    forecast = _money("For the month's end. Null with under three whole days of spend.")
    forecast_low = _money("The low end of the 80% range.")
    forecast_high = _money("The high end of the 80% range.")
    runs_out_on = serializers.DateField(read_only=True, allow_null=True, help_text="When the forecast passes it.")
    requests = serializers.IntegerField(read_only=True)
    unpriced_requests = serializers.IntegerField(read_only=True, help_text="They are not in the amounts.")
    warnings = serializers.ListField(child=serializers.CharField(), read_only=True)
    pending = serializers.BooleanField(read_only=True)
    as_of = serializers.DateTimeField(read_only=True)


def budget_or_404(access: Access, pk: int | str) -> Budget:
    budget = get_object_or_404(Budget, pk=pk)
    if not access.covers(budget.apps):
        raise Http404("No Budget matches the given query.")
    return budget


def _described(budgets: list[Budget]) -> list[dict[str, Any]]:
    return [
        {"id": budget.pk, "month": f"{standing.month:%Y-%m}"}
        | {name: getattr(budget, name) for name in ("name", "amount", "currency", "filters")}
        | {name: value for name, value in msgspec.structs.asdict(standing).items() if name not in NOT_SHOWN}
        for budget, standing in with_standings(budgets)
    ]


@extend_schema_view(
    create=extend_schema(
        summary="Add a budget",
        description="A repeat of the call is answered with 200.",
        responses={200: BudgetSerializer, 201: BudgetSerializer},
    ),
    partial_update=extend_schema(summary="Change a budget"),
    destroy=extend_schema(summary="Remove a budget"),
)
class Budgets(EditedCollection):
    """Monthly budgets, with this month's spend and forecast."""

    queryset = Budget.objects.all()
    serializer_class = BudgetSerializer

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if request.method not in permissions.SAFE_METHODS and access_of(request).is_limited:
            raise exceptions.PermissionDenied("A key that is limited to teams can only read budgets.")

    @extend_schema(summary="List budgets")
    def list(self, request: Request) -> Response:
        page = self.paginate_queryset(budgets_within(access_of(request)))
        return self.get_paginated_response(_described([*(page or ())]))

    @extend_schema(summary="Get a budget")
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(_described([budget_or_404(access_of(request), pk)])[0])

    def perform_destroy(self, instance: Budget) -> None:
        editing.remove(self.request.auth, instance)

    def store(self, budget: Budget, given: dict[str, Any]) -> dict[str, Any]:
        currency = budget.currency or settings.REPORTING_CURRENCY
        sent = cast(dict[str, Any], self.request.data)
        if sent.get("currency", currency) != currency:  # Otherwise the amount would change its meaning.
            raise exceptions.ValidationError({"currency": [f"This budget can only be in {currency}."]})
        form = editing.BudgetForm(budget, {**editing.BudgetForm(budget).initial, **given})
        saved = form.store(self.request.auth)
        cleaned(form)
        return _described([saved or budget])[0]

"""Adds, changes and removes budgets, for the pages and the API alike."""

from typing import Any

from django import forms
from django.conf import settings
from django.db import transaction
from django.http import QueryDict
from django.utils import timezone

from dashboard.budgets import standing
from dashboard.budgets.models import Budget
from dashboard.reports.query import QueryError, UsageQuery, dimension_named
from ingest import limits
from ingest.api import plain_decimal
from ingest.audit.models import AuditEntry
from ingest.forms import DecimalField
from ingest.locks import lock
from ingest.teams.models import Team
from ingest.usage.access import FULL_ACCESS


class FiltersField(forms.Field):
    """Each dimension's values: as a mapping, or as lines of dimension=value."""

    widget = forms.Textarea({"rows": 4, "placeholder": "team=Support\nenvironment=production"})

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return "\n".join(f"{name}={one}" for name, values in value.items() for one in values)

    def to_python(self, value: Any) -> dict[str, list[str]]:
        params = QueryDict(mutable=True)
        label = forms.CharField(max_length=limits.LABEL_LENGTH, required=False)
        pairs = self._pairs(value or {})
        if len(pairs) > limits.LABEL_VALUES:
            raise forms.ValidationError(f"Name at most {limits.LABEL_VALUES:,} values.")
        try:
            for name, text in pairs:
                params.appendlist(dimension_named(ascii(name[:100]), name), label.clean(text))
            filters = UsageQuery.from_params(FULL_ACCESS, params).filters
        except QueryError as error:
            raise forms.ValidationError(error.message) from None
        return {name: sorted(set(values)) for name, values in filters.items()}

    def _pairs(self, value: str | dict[str, Any]) -> list[tuple[str, str]]:
        if isinstance(value, str):
            lines = [line.partition("=") for line in value.splitlines() if line.strip()]
            if not all(sign for _, sign, _ in lines):
                raise forms.ValidationError("Write each line as dimension=value, such as app=checkout.")
            return [(name.strip(), text) for name, _, text in lines]
        pairs = [(name, it) for name, given in value.items() for it in (given if isinstance(given, list) else [given])]
        if [] in value.values() or not all(isinstance(text, str) for _, text in pairs):
            raise forms.ValidationError("Give each dimension a text, or a list of one or more texts.")
        return pairs


class BudgetForm(forms.Form):
    name = forms.CharField(max_length=limits.LABEL_LENGTH)
    amount = DecimalField(max_digits=21, decimal_places=6)
    filters = FiltersField(
        required=False,
        help_text="One to a line, such as team=Support, model_family=claude-sonnet-4-5 or tag.feature=search. "
        "Repeat a dimension to take any of several values. With none, all usage counts.",
    )

    def __init__(self, budget: Budget, data: Any = None) -> None:
        initial = (
            {"name": budget.name, "amount": plain_decimal(budget.amount), "filters": budget.filters}
            if budget.pk
            else {}
        )
        super().__init__(data, initial=initial)
        self.budget = budget
        self.fields["amount"].label = f"Amount a month, in {budget.currency or settings.REPORTING_CURRENCY}"

    def clean_amount(self) -> Any:
        if self.cleaned_data["amount"] <= 0:
            raise forms.ValidationError("The amount must be above zero.")
        return self.cleaned_data["amount"]

    def clean_filters(self) -> dict[str, list[str]]:
        filters = self.cleaned_data["filters"]
        self.teams = list(Team.objects.filter(name__in=filters.get("team", [])))
        if unknown := set(filters.get("team", [])) - {team.name for team in self.teams}:
            raise forms.ValidationError(f"No team is called “{min(unknown)}”.")
        return filters

    @transaction.atomic
    def store(self, actor: object) -> Budget | None:
        """None if the form has errors. An API call that is sent twice gives the same budget."""
        if not self.is_valid():
            return None
        lock("alerts.budget")  # The rule holds it too, so each alert begins clearly before or after the change.
        budget, given = self.budget, self.cleaned_data
        labels = {name: values for name, values in given["filters"].items() if name != "team"}
        terms = given["amount"], labels, sorted(team.pk for team in self.teams)
        if namesake := Budget.objects.filter(name=given["name"]).first():
            if budget.pk in (None, namesake.pk) and _terms(namesake) == terms:
                return namesake
            if budget.pk != namesake.pk:
                self.add_error("name", "Another budget has this name.")
                return None
        action = "budget.changed" if budget.pk else "budget.added"
        if _terms(budget) != terms:
            budget.changed_at = timezone.now()
        budget.amount, budget.labels, budget.team_ids = terms
        budget.name, budget.teams = given["name"], self.teams
        budget.currency = budget.currency or settings.REPORTING_CURRENCY
        budget.save()
        AuditEntry.record(actor, action, budget, **given, before=self.initial)
        standing.store(budget)
        return budget


def _terms(budget: Budget) -> tuple[Any, ...]:
    return budget.amount, budget.labels, budget.team_ids


@transaction.atomic
def remove(actor: object, budget: Budget) -> None:
    AuditEntry.record(actor, "budget.removed", budget, amount=budget.amount, filters=budget.filters)
    budget.delete()

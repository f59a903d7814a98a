"""The provider and days that a page is about."""

from dataclasses import dataclass
from datetime import date
from urllib.parse import urlencode

from django.db.models import F, Max, Q
from django.http import HttpRequest
from django.utils import timezone

from dashboard.reconciliation.forms import ReconciliationQuery
from dashboard.reports.query import QueryError
from ingest.billing.in_force import billed_providers, imported_coverage
from ingest.billing.periods import DAY, month_of


@dataclass(frozen=True)
class Range:
    provider: str  # Empty for all of them.
    start: date
    end: date
    currency: str = ""

    @property
    def last_day(self) -> date:
        return self.end - DAY

    @property
    def days(self) -> int:
        return (self.end - self.start).days

    @property
    def is_month(self) -> bool:
        return month_of(self.start) == (self.start, self.end)

    @property
    def query(self) -> str:
        given = {"provider": self.provider, "from": self.start, "to": self.end, "currency": self.currency}
        return urlencode({name: value for name, value in given.items() if value})


def range_of(request: HttpRequest) -> Range | None:
    """By default the latest billed month, and its first provider. None until there is a bill to default to.

    The current month is the default only if no earlier one is billed, since people come to check a month that is over.
    """
    given = request.GET.dict()
    if not (given.get("from") or given.get("to")):
        coverage = imported_coverage(date.min, date.max).filter(
            settled_start__lt=F("settled_end"), bill__is_credit_note=False
        )
        coverage = coverage.filter(provider=given["provider"]) if given.get("provider", "").isalnum() else coverage
        today = timezone.localdate()
        this_month = today.replace(day=1)
        ends = coverage.aggregate(
            past=Max("settled_end", filter=Q(settled_start__lt=this_month)), latest=Max("settled_end")
        )
        end = min(ends["past"], this_month) if ends["past"] else ends["latest"] or today + DAY
        given |= dict(zip(("from", "to"), map(str, month_of(end - DAY)), strict=True))
    form = ReconciliationQuery(given | {"provider": given.get("provider") or "any"})
    if not form.is_valid():
        name, errors = next(iter(form.errors.items()))
        raise QueryError(name, str(errors[0]))
    asked = form.cleaned_data
    if not given.get("provider"):
        providers = billed_providers(asked["start"], asked["end"]) or billed_providers(date.min, date.max)
        if not providers:
            return None
        asked["provider"] = providers[0]
    return Range(**asked)

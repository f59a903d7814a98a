"""Every provider's reconciliation of the same days, in the order in which they need attention."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.conf import settings
from django.db.models import Max

from dashboard.finance.drafts import inputs_of
from dashboard.finance.month_changes import REACH
from dashboard.reconciliation import Reconciliation, billed_providers, reconcile
from dashboard.reconciliation.queries import cached
from dashboard.reconciliation.results import Causes
from dashboard.reports import figures
from ingest.billing.models import Bill
from ingest.billing.periods import DAY, days_between
from ingest.calendar import midnight
from ingest.prices.exchange import Converter
from ingest.prices.rates import ONE
from ingest.rollups.freshness import is_pending
from ingest.rollups.sums import read_sums
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection


class ProviderRow(NamedTuple):
    """Where no day could be compared, `metered` is the cost of all the days and the other amounts are unknown."""

    provider: str
    currency: str
    metered: Decimal | None
    remark: str
    needs_attention: bool = False
    compared_days: int = 0
    billed: Decimal | None = None
    difference: Decimal | None = None
    unexplained: Decimal | None = None
    largest_cause: Causes | None = None


def all_providers(start: date, end: date, currency: str = "") -> tuple[list[ProviderRow], bool]:
    """The rows, and whether they will still move. They are kept for as long as the statements' drafts are."""
    if is_pending(midnight(start - REACH), midnight(end + REACH)):
        return _rows(start, end, currency), True
    months = sorted({day.replace(day=1) for day in days_between(start, end)})
    inputs = [inputs_of(month, currency) for month in months], Bill.objects.aggregate(Max("imported_at"))
    return cached((start, end, inputs), lambda: _rows(start, end, currency)), False


def _rows(start: date, end: date, currency: str) -> list[ProviderRow]:
    """The largest unexplained difference first, then the largest gap in usage, and last those without a bill."""
    converter = Converter(settings.REPORTING_CURRENCY)

    def urgency(result: Reconciliation) -> tuple[Decimal, Decimal, bool]:
        last_day = max(result.compared_days, default=end - DAY)
        rate = converter.rate(result.currency, last_day) or ONE  # It only decides the order.
        return abs(result.unexplained) * rate, result.usage_gap * rate, not result.is_known

    results = {provider: reconcile(provider, start, end, currency) for provider in billed_providers(start, end)}
    metered = read_sums(Selection(FULL_ACCESS, midnight(start), midnight(end)), ("provider",), currency=currency)
    unbilled = [
        ProviderRow(group.labels[0], currency, None if sums.unpriced else figures.cost(sums), "No bill")
        for group, sums in sorted(metered.items(), key=lambda item: -item[1].cost)
        if group.labels[0] not in results
    ]
    return [*map(_row, sorted(results.values(), key=urgency, reverse=True)), *unbilled]


def _row(result: Reconciliation) -> ProviderRow:
    remarks = {
        "Needs attention": result.exceeds(),
        "Exchange rate missing": result.lacks_rate,
        "No final bill yet": not result.is_known,
        "Tokens at our prices": result.estimated,
    }
    row = ProviderRow(
        result.provider,
        result.currency,
        None if result.lacks_rate else result.unknown_metered,
        next((remark for remark, holds in remarks.items() if holds), ""),
        result.exceeds() or result.lacks_rate,
    )
    if not result.is_known:
        return row
    cause, amount = max(result.causes.items(), key=lambda item: abs(item[1]))
    return row._replace(
        metered=result.metered,
        compared_days=len(result.compared_days),
        billed=result.billed,
        difference=result.difference,
        unexplained=result.unexplained,
        largest_cause={cause: amount} if amount else {},
    )

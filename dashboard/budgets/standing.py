"""Where a budget stands this month. A job stores that, so that long lists and the alert rule need not add it up."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from time import monotonic

import msgspec
from django.db.models import F
from django.utils import timezone

from dashboard.budgets.habit import HISTORY_DAYS, habit_of
from dashboard.budgets.models import Budget
from dashboard.reports import figures
from dashboard.reports.report import missing_rate_notes
from ingest import calendar
from ingest.prices.rates import ZERO
from ingest.rollups.freshness import is_pending
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums, total_of
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection
from ingest.wording import counted

SHORT_LIST = 3  # So few budgets are measured while the reader waits.
OUTDATED_AFTER = timedelta(minutes=15)
MOST_WITHOUT_USAGE = 0.01  # Of the requests. Failed calls seldom have usage or a cost, so they do not count.


class Standing(msgspec.Struct):
    as_of: datetime
    apps: list[str]
    spent: Decimal | None  # Unknown if no request has a price.
    requests: int
    unpriced_requests: int
    warnings: list[str]
    pending: bool
    forecast: Decimal | None = None
    forecast_low: Decimal | None = None
    forecast_high: Decimal | None = None
    runs_out_on: date | None = None  # By the forecast. None if it lasts, or is used up already.
    lacks_usage: bool = False

    @property
    def is_incomplete(self) -> bool:
        return self.lacks_usage or self.unpriced_requests > 0

    @property
    def month(self) -> date:
        return calendar.day_of(self.as_of).replace(day=1)


class Measurement:
    """A budget's month, day by day."""

    def __init__(self, budget: Budget) -> None:
        now = timezone.now()
        today, start, end = calendar.floor(now, "day"), calendar.floor(now, "month"), calendar.following(now, "month")
        first = calendar.midnight(calendar.day_of(now) - timedelta(days=HISTORY_DAYS))
        pending = is_pending(start, end)
        found = read_sums(Selection(FULL_ACCESS, first, end, budget.filters), interval="day", currency=budget.currency)
        by_day = dict.fromkeys(calendar.periods(first, end, "day"), Sums())
        by_day |= {group.period: sums for group, sums in found.items() if group.period}
        self.days = [day for day in by_day if day >= start]
        self.past_costs = [by_day[day].cost for day in self.days if day <= today]
        month = total_of(by_day[day] for day in self.days)
        warnings = gaps_in(month, budget.currency)
        self.standing = Standing(
            now, budget.apps, figures.cost(month), month.requests, month.unpriced, warnings, pending
        )
        self.standing.lacks_usage = month.missing_usage - month.errors > MOST_WITHOUT_USAGE * month.requests

        # The month's spend by the end of today and of each later day: expected, low and high.
        self.paths: list[list[Decimal]] = []
        history = [sums for day, sums in by_day.items() if day < today]
        if self.standing.spent is not None and (habit := habit_of([float(sums.cost) for sums in history])):
            tomorrow = calendar.following(now, "day")
            outlook = habit.outlook(len(self.days) - len(self.past_costs) + 1, (tomorrow - now) / (tomorrow - today))
            self.paths = [[month.cost + Decimal(f"{more:.4f}") for more in path] for path in outlook]
            ends = [path[-1] for path in self.paths]
            self.standing.forecast, self.standing.forecast_low, self.standing.forecast_high = ends
            ahead = zip(self.days[len(self.past_costs) - 1 :], self.paths[0], strict=True)
            over = (calendar.day_of(day) for day, spent in ahead if month.cost < budget.amount < spent)
            self.standing.runs_out_on = next(over, None)
            if habit.irregularity > 0.5:
                warnings.append("The spend is irregular, so the forecast only continues its recent rate.")
            if earlier := sum(sums.unpriced for day, sums in by_day.items() if day < start):
                warnings.append(f"The forecast leaves out earlier requests without a price: {earlier:,}.")


def gaps_in(sums: Sums, currency: str, with_savings: bool = False) -> list[str]:
    """What the cost of these requests leaves out or estimates, and perhaps what their savings do."""

    def notes(counts: dict[str, int]) -> list[str]:
        return [f"{gap}: {count:,} of {counted(sums.requests, 'request')}." for gap, count in counts.items() if count]

    of_cost = {
        "Not counted, for lack of a price or an exchange rate": sums.unpriced,
        "Not counted, for lack of usage": sums.missing_usage,
        "Estimated": sums.estimated,
    }
    of_savings = {"Not in the savings, for lack of unit prices": sums.unknown_savings} if with_savings else {}
    return notes(of_cost) + missing_rate_notes(sums, currency) + notes(of_savings)


def stored(budget: Budget) -> Standing | None:
    """None if it is outdated, or about another month or other apps."""
    if budget.standing is None:
        return None
    standing, now = msgspec.convert(budget.standing, Standing), timezone.now()
    is_current = standing.as_of >= max(now - OUTDATED_AFTER, calendar.floor(now, "month"))
    return standing if is_current and standing.apps == budget.apps else None


def with_standings(budgets: Sequence[Budget]) -> list[tuple[Budget, Standing]]:
    is_long = len(budgets) > SHORT_LIST
    return [(budget, (stored(budget) if is_long else None) or Measurement(budget).standing) for budget in budgets]


def share_spent(budget: Budget, standing: Standing) -> Decimal:
    """At least this much, if some requests have no price."""
    return (standing.spent or ZERO) / budget.amount


def store(budget: Budget) -> None:
    unchanged = Budget.objects.filter(pk=budget.pk, changed_at=budget.changed_at)
    unchanged.update(measured_at=timezone.now())  # First, so that one that fails does not hold up the others.
    unchanged.update(standing=msgspec.to_builtins(Measurement(budget).standing))


def store_oldest(seconds: float) -> None:
    deadline = monotonic() + seconds
    for budget in Budget.objects.order_by(F("measured_at").asc(nulls_first=True)):
        store(budget)
        if monotonic() > deadline:
            return

from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal

from django.urls import resolve
from django.utils import timezone

from dashboard.alerts.models import Alert, Ending
from dashboard.alerts.rules.base import Breach, Closure, Finding, Recovery, Rule, Threshold
from dashboard.budgets.models import Budget, budgets_within
from dashboard.budgets.standing import Standing, share_spent, stored
from dashboard.reports import numbers
from ingest import calendar
from ingest.usage.access import FULL_ACCESS


def check(now: datetime, share: float) -> Iterator[Finding]:
    for budget in budgets_within(FULL_ACCESS):
        if standing := stored(budget):
            yield from _findings(budget, standing, Decimal(str(share)) / 100, now)


def _findings(budget: Budget, standing: Standing, warn_at: Decimal, now: datetime) -> Iterator[Finding]:
    """A budget that is used up gets no lesser notice. A changed one starts afresh."""
    spent = share_spent(budget, standing)

    def about(notice: str) -> tuple[str, ...]:
        return str(budget.pk), str(budget.changed_at), str(standing.month), notice

    def breach(notice: str, state: str) -> Breach:
        return Breach(
            about=about(notice),
            at=now,
            decided_at=calendar.midnight(standing.month),  # So what a person resolves stays resolved.
            once=notice == "forecast",
            title=f"The budget {budget.name} {state} {standing.month:%B}",
            summary=_summary(budget, standing),
            link=budget.get_absolute_url(),
            apps=standing.apps,
        )

    if spent >= 1:
        yield breach("used up", "is used up for")
        return
    if spent >= warn_at:
        yield breach("warning", f"has reached {warn_at:.0%} in")
    if not standing.is_incomplete:  # Otherwise the spend may only seem to have fallen.
        yield Closure(about("used up"), now, Ending.RECALCULATED)
        if spent < warn_at:
            yield Closure(about("warning"), now, Ending.RECALCULATED)
        if standing.forecast_high is not None and standing.forecast_high < budget.amount:
            yield Recovery(about("forecast"), now)
    if standing.forecast is not None and standing.forecast > budget.amount:
        yield breach("forecast", "is forecast to run out in")


def _summary(budget: Budget, standing: Standing) -> str:
    currency = budget.currency
    spent = "An unknown amount" if standing.spent is None else numbers.money(standing.spent, currency)
    sentences = [f"{spent} of {numbers.money(budget.amount, currency)} is spent."]
    if standing.forecast is not None:
        expected, low, high = (
            numbers.about(it, currency) for it in (standing.forecast, standing.forecast_low, standing.forecast_high)
        )
        sentences.append(f"The month is forecast to end at about {expected}, and probably between {low} and {high}.")
    if standing.runs_out_on:
        sentences.append(f"It would run out on {standing.runs_out_on:%-d %B}.")
    return " ".join([*sentences, *standing.warnings])


def ending_of(alert: Alert) -> Ending | None:
    budget = Budget.objects.filter(pk=resolve(alert.link).kwargs["pk"]).first()
    if budget is None:
        return Ending.REMOVED
    if alert.began_at < calendar.floor(timezone.now(), "month"):
        return Ending.PERIOD_OVER
    return Ending.RECALCULATED if alert.began_at < budget.changed_at else None


RULE = Rule(
    kind="budget",
    title="A budget is running out",
    description="This month's spend has reached a share of a budget or all of it, or is forecast to pass it.",
    check=check,
    thresholds={"share": Threshold("First notice, % of the budget", 80, 1, 100)},
    closes_after=None,
    ending_of=ending_of,
    every=timedelta(seconds=10),
)

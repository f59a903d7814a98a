from itertools import accumulate

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from dashboard.accounts.access import Role, access_of, requires
from dashboard.budgets import editing
from dashboard.budgets.models import Budget, budgets_within
from dashboard.budgets.standing import Measurement, share_spent, with_standings
from dashboard.budgets.views import budget_or_404
from dashboard.pages import charts
from dashboard.pages.charts import ChartSeries
from dashboard.pages.components import paginate
from dashboard.reports.numbers import Number


def budget_list(request: HttpRequest) -> HttpResponse:
    page = paginate(request, budgets_within(access_of(request)))
    return render(request, "budgets/list.html", {"page": page, "budgets": with_standings(list(page))})


def budget_detail(request: HttpRequest, pk: int) -> HttpResponse:
    budget = budget_or_404(access_of(request), pk)
    month = Measurement(budget)
    query = {"period": "month", "figure": "cost", "currency": budget.currency, **budget.filters}
    context = {
        "budget": budget,
        "standing": month.standing,
        "share": share_spent(budget, month.standing),
        "figure": _chart(budget, month),
        "usage_url": reverse("explore", query=query),
    }
    return render(request, "budgets/budget.html", context)


def _chart(budget: Budget, month: Measurement) -> charts.Figure:
    spent = list(accumulate(month.past_costs))
    past: list[Number | None] = [None] * (len(spent) - 1)
    series = [
        ChartSeries("Spent", [*spent, *[None] * (len(month.days) - len(spent))], "accent"),
        ChartSeries("Budget", [budget.amount] * len(month.days), "bad"),
    ]
    lines = {"Forecast": "accent", "Low end": "neutral", "High end": "neutral"}
    for (name, color), path in zip(lines.items(), month.paths, strict=False):
        series.append(ChartSeries(name, [*past, *(round(amount, 2) for amount in path)], color, dashed=True))
    return charts.time_series(month.days, series, "money", budget.currency)


@requires(Role.FINANCE)
def edit_budget(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """Adds a budget if there is no `pk`."""
    budget = Budget() if pk is None else get_object_or_404(Budget, pk=pk)
    form = editing.BudgetForm(budget, request.POST if request.method == "POST" else None)
    if saved := form.store(request.user):
        messages.success(request, f"Saved the {saved}.")
        return redirect(saved)
    return render(request, "budgets/form.html", {"form": form, "name": budget.name})


@require_POST
@requires(Role.FINANCE)
def remove_budget(request: HttpRequest, pk: int) -> HttpResponse:
    if budget := Budget.objects.filter(pk=pk).first():
        editing.remove(request.user, budget)
    return redirect("budgets")

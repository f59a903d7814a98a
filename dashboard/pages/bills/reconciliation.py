"""The pages that explain the difference between the metered cost and the bill, in total and by day."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import date
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.finance.all_providers import all_providers
from dashboard.pages import charts
from dashboard.pages.bills.offers import offers_of
from dashboard.pages.bills.ranges import Range, range_of
from dashboard.pages.components import Link, paginate
from dashboard.reconciliation import Cause, ModelDay, Reconciliation, reconcile
from dashboard.reconciliation.results import add_causes
from dashboard.reports import numbers
from dashboard.reports.export import csv_response
from ingest.billing.in_force import billed_providers
from ingest.billing.periods import DAY, midnight, month_of

MEANINGS = {
    Cause.BILLED_NOT_LOGGED: "Tokens or requests that only the bill has: another key, a console, or lost events.",
    Cause.LOGGED_NOT_BILLED: "Tokens or requests that only the log has, at our prices.",
    Cause.MISSING_USAGE: "Tokens billed for requests that were logged without usage, such as cancelled streams.",
    Cause.UNPRICED: "Logged requests for which the price book has no price.",
    Cause.DIFFERENT_RATE: "The same tokens at a different price from ours.",
    Cause.DAY_BOUNDARY: "Logged on one day and billed on the next or the one before.",
    Cause.NON_TOKEN_CHARGES: "Tools, storage and reserved capacity.",
    Cause.CREDITS: "Credits, refunds, and discounts that the bill lists as lines of their own.",
    Cause.TAX: "Tax on the LLM lines.",
    Cause.ROUNDING: "Within the rounding of the bill's rows.",
    Cause.UNEXPLAINED: "The bill's detail does not show a cause.",
}


def overview(request: HttpRequest) -> HttpResponse:
    if not (asked := range_of(request)):
        return render(request, "bills/no_bills.html")
    if not (request.GET.get("provider") or request.GET.get("format") or request.GET.get("cause")):
        rows, pending = all_providers(asked.start, asked.end, asked.currency)
        if any(row.provider != asked.provider for row in rows):
            linked = [(row, replace(asked, provider=row.provider)) for row in rows]
            context = _with_neighbours(replace(asked, provider="")) | {"rows": linked, "pending": pending}
            return render(request, "bills/all_providers.html", context)
    return _one_provider(request, asked)


def _with_neighbours(asked: Range) -> dict[str, Any]:
    months = {"earlier": month_of(asked.start.replace(day=1) - DAY), "later": month_of(month_of(asked.last_day)[1])}
    return {"asked": asked} | {name: replace(asked, start=start, end=end) for name, (start, end) in months.items()}


def _one_provider(request: HttpRequest, asked: Range) -> HttpResponse:
    result = reconcile(**asdict(asked))
    if request.GET.get("format") == "csv":
        return csv_response(f"reconciliation-{asked.start}-to-{asked.last_day}.csv", _table(result))
    cause = Cause(name) if (name := request.GET.get("cause", "")) in Cause.values else None
    rows = [row for row in result.rows if not cause or cause in row.causes]
    agreeing = [] if cause or request.GET.get("days") == "all" else [row for row in rows if row.agrees]
    names = ["", *sorted({asked.provider, *billed_providers(date.min, date.max)})]
    causes = [(each, amount, MEANINGS[each]) for each, amount in result.causes.items() if amount]
    steps = [charts.Step(each.label, amount) for each, amount, _ in causes]
    ends = charts.Step("Metered", result.metered, total=True), charts.Step("Billed", result.billed, total=True)
    context = _with_neighbours(asked) | {
        "result": result,
        "providers": [
            Link(name or "All providers", f"?{replace(asked, provider=name).query}", name == asked.provider)
            for name in names
        ],
        "share": f"{numbers.percent(result.difference / result.metered)} of metered" if result.metered else "",
        "waterfall": charts.waterfall([ends[0], *steps, ends[1]], result.currency),
        "causes": causes,
        "cause": cause,
        "offers": offers_of(result),
        "page": paginate(request, [row for row in rows if not (agreeing and row.agrees)]),
        "agreeing": agreeing and _in_one_line(agreeing),
    }
    return render(request, "bills/reconciliation.html", context)


def _in_one_line(rows: list[ModelDay]) -> dict[str, Any]:
    return {
        "days": len({row.day for row in rows}),
        "models": sorted({row.model for row in rows}),
        "causes": {cause: amount for cause, amount in add_causes(row.causes for row in rows).items() if amount},
        **{name: sum(getattr(row, name) for row in rows) for name in ("metered", "billed", "difference")},
    }


def day_detail(request: HttpRequest) -> HttpResponse:
    if not (asked := range_of(request)):
        raise Http404
    result = reconcile(**asdict(asked))
    rows = [row for row in result.rows if str(row.day) == request.GET.get("day")]
    if not rows:
        raise Http404
    day = rows[0].day
    start, end = month_of(day) if day in result.whole_months else (day, day + DAY)
    events = {
        "provider": asked.provider,
        "from": midnight(start, result.zone).isoformat(),
        "to": midnight(end, result.zone).isoformat(),
    }
    context = {
        "asked": asked,
        "result": result,
        "period": Range(asked.provider, start, end),
        "rows": [(row, urlencode(events | _logged_labels(row), doseq=True)) for row in rows],
    }
    return render(request, "bills/day.html", context)


def _logged_labels(row: ModelDay) -> dict[str, Any]:
    return {"model": row.logged_models, "account": row.logged_accounts if row.account else ()}


def _table(result: Reconciliation) -> Iterator[list[object]]:
    labels = ("day", "account", "model", "label", "logged_tokens", "billed_tokens", "estimated", "metered", "billed")
    yield ["provider", "currency", *labels, *Cause.values]
    for row in result.rows:
        for entry in row.entries:
            amounts = (entry.causes.get(cause) for cause in Cause)
            yield [result.provider, result.currency, *(getattr(entry, label) for label in labels), *amounts]

"""A statement as tables with every digit, for the CSV and the workbook."""

from collections.abc import Callable, Iterator
from datetime import date
from typing import Any

from django.conf import settings
from django.urls import reverse
from django.utils.http import urlencode
from msgspec.structs import asdict

from dashboard.finance.adjustments import adjustment_rows, charges
from dashboard.finance.models import Close
from dashboard.finance.months import month_range
from dashboard.finance.statement import Figures, Statement
from ingest.prices.rates import OPTIONAL_METERS
from ingest.usage.dimensions import TITLES

Row = dict[str, Any]


def statement_tables(statement: Statement, close: Close | None) -> dict[str, list[Row]]:
    figures = statement.figures
    tables = {
        "Statement": [{"item": item, "value": value} for item, value in _heading(figures, close).items()],
        "Summary": [{"item": item, "value": value} for item, value in _summary(figures).items()],
        "Missing": [{"item": note} for note in (*figures.missing, figures.late_arrivals) if note],
        "Change since last month": list(_movements(statement)),
        "Providers": list(_providers(figures)),
        "Bill differences": [
            {"provider": each.provider, "item": cause, "difference": amount}
            for each in figures.providers
            for cause, amount in each.causes.items()
        ],
        "Bills": [
            {"provider": each.provider, "item": bill.file_name, "digest": bill.digest}
            for each in figures.providers
            for bill in each.bills
        ],
        **{
            f"Chargeback by {TITLES[name].lower()}": list(_chargeback(statement, name))
            for name in statement.chargeback_dimensions
        },
        "Adjustments": [each._asdict() | {"month": f"{each.month:%Y-%m}"} for each in adjustment_rows(statement)],
        "Fixes (estimated, not added)": [asdict(each) for each in statement.fixes or ()],
        "Usage and prices": list(_lines(figures)),
        "Exchange rates": [asdict(each) for each in figures.conversions],
    }
    return {name: rows for name, rows in tables.items() if rows}


def _links(page: str, month: date) -> Callable[..., str]:
    """Makes links to the page from filters. The part that they share is slow to make for each line."""
    shared = f"{settings.BASE_URL}{reverse(page)}?{month_range(month)}"
    return lambda **filters: f"{shared}&{urlencode(filters)}"


def _heading(figures: Figures, close: Close | None) -> Row:
    heading = {"Month": f"{figures.month:%B %Y}", "Currency": figures.currency, "Time zone": figures.time_zone}
    if not close:
        return heading | {"State": "Open: these figures may still change"}
    return heading | {
        "State": f"Reopened: {close.reopen_reason}" if close.reopened_at else "Closed",
        "Revision": close.revision,
        "Closed by": close.closed_by,
        "Closed at": close.closed_at.isoformat(timespec="seconds"),
        "Note": close.note,
        "SHA-256": close.digest,
    }


def _summary(figures: Figures) -> Row:
    share = figures.reconciled_share
    return {
        "Requests": figures.requests,
        "Priced requests": figures.priced_requests,
        "Cost": figures.known(figures.cost),
        "Read discount": figures.known(figures.read_discount),
        "Write premium": figures.known(figures.write_premium),
        "Billed cache storage": figures.cache_storage,
        "Net savings": figures.known(figures.net_savings),
        "Savings per 1,000 requests": figures.savings_per_1k_requests,
        "Billed": figures.billed,
        "Share of spend reconciled": None if share is None else float(round(share, 6)),
    }


def _movements(statement: Statement) -> Iterator[Row]:
    if statement.movements:
        figures = statement.figures
        yield {"item": "Last month", "cost": statement.previous_cost, "savings": statement.previous_savings}
        yield from ({"item": each.cause, "cost": each.cost, "savings": each.savings} for each in statement.movements)
        yield {"item": "This month", "cost": figures.cost, "savings": figures.net_savings}


def _providers(figures: Figures) -> Iterator[Row]:
    columns = ("provider", "cost", "month_gap", "not_compared", "compared", "billed", "difference", "time_zone")
    events, bill_lines = _links("requests", figures.month), _links("bill-lines", figures.month)
    for each in figures.providers:
        yield {column: getattr(each, column) for column in columns} | {
            "events": events(provider=each.provider),
            "bill_lines": bill_lines(provider=each.provider) if each.bills else None,
        }


def _chargeback(statement: Statement, dimension: str) -> Iterator[Row]:
    events = _links("requests", statement.figures.month)
    for charge in charges(statement, dimension):
        row = {"item": charge.label, "billed": charge.billed, "adjustments": charge.adjustment, "charged": charge.total}
        if share := charge.share:
            row |= {name: getattr(share, name) for name in ("requests", "cost", "write_premium", "savings")}
            row["events"] = events(**{dimension: share.name})
        yield row


def _lines(figures: Figures) -> Iterator[Row]:
    events = _links("requests", figures.month)
    for line in figures.lines:
        yield {
            "provider": line.provider,
            "model": line.model,
            "requests": line.requests,
            "cost": line.cost if line.is_priced else None,
            "savings": line.savings if line.priced_requests else None,
            "price": line.price,
            "price_currency": line.price_currency,
            **{f"{meter}_count": count for meter, count in asdict(line.tokens).items()},
            **{f"{meter}_rate": line.rates.get(meter) for meter in line.tokens.__struct_fields__},
            "events": events(provider=line.provider, model=line.model),
            **{f"{meter}_count": count for meter, count in line.media.items()},
            **{f"{meter}_rate": line.rates[meter] for meter in OPTIONAL_METERS if meter in line.rates},
        }

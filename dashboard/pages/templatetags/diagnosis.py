"""The cards that diagnosis adds to other pages: `{% load diagnosis %}`."""

from decimal import Context, Decimal
from typing import Any
from urllib.parse import urlencode

from django import template

from dashboard.diagnosis.findings.explanations import explain
from dashboard.diagnosis.findings.fixes import advise
from dashboard.diagnosis.findings.misses import read_misses
from dashboard.pages import numbers
from dashboard.reports.query import UsageQuery
from ingest.rollups.selection import Selection
from ingest.usage.models import Event

register = template.Library()


@register.filter
def about(amount: Decimal, currency: str) -> str:
    """An estimate, to three significant digits."""
    _, places = numbers.currency_style(currency)
    return numbers.money(Context(prec=3).plus(amount), currency, extra_places=-places if amount >= 100 else 0)


@register.inclusion_tag("diagnosis/cards/fixes.html", takes_context=True)
def what_to_fix_first(context: template.RequestContext, query: UsageQuery, limit: int = 3) -> dict[str, Any]:
    return {"advice": advise(query.selection, query.currency, limit), "request": context.request}


@register.inclusion_tag("diagnosis/cards/misses.html")
def miss_panel(selection: Selection) -> dict[str, Any]:
    start, end = selection.bounds
    link = urlencode({"from": start.isoformat(), "to": end.isoformat(), **selection.filters}, doseq=True)
    return {"misses": read_misses(selection), "link": link}


@register.inclusion_tag("diagnosis/cards/request.html")
def miss_cause(event: Event) -> dict[str, Any]:
    return {"miss": explain([event]).get(event.pk)}

"""The number filters and components that every page is built from: `{% load ui %}`."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from django import template
from django.http import HttpRequest
from django.utils.html import format_html

from dashboard.pages import components, filters, navigation, numbers
from dashboard.pages.charts import Figure
from dashboard.pages.numbers import Number
from dashboard.reports.query import UsageQuery

register = template.Library()


def number_filter(write: Callable[..., str]) -> None:
    @wraps(write)
    def tolerant(value: Number | str | None, *args: Any) -> str:
        # A template passes "" for a key that is absent, which is as unknown as None.
        return write(None if value == "" else value, *args)

    register.filter(tolerant)


number_filter(numbers.number)
number_filter(numbers.compact)
number_filter(numbers.exact)
number_filter(numbers.percent)
number_filter(numbers.points)
number_filter(numbers.duration)
number_filter(numbers.money)
number_filter(numbers.fine_money)
number_filter(numbers.signed_money)
number_filter(numbers.exact_money)


@register.filter
def label(value: str | None) -> str:
    return value or components.NOT_SET


@register.simple_tag
def value(amount: Number | None, kind: str, currency: str = "") -> str:
    """Short on the page, exact on hover."""
    short, long = numbers.short_form(amount, kind, currency), numbers.long_form(amount, kind, currency)
    return format_html('<span title="{}">{}</span>', "Unknown" if amount is None else long, short)


@register.inclusion_tag("components/stat.html")
def stat(
    title: str,
    amount: Number | None,
    kind: str = "count",
    currency: str = "",
    before: Number | None = None,
    good: str | None = None,
    **details: Any,
) -> dict[str, Any]:
    """A headline number. `details` are note, url and current."""
    change = components.change(amount, before, kind, good, currency)
    shown = {"title": title, "amount": amount, "kind": kind, "currency": currency, "before": before, "change": change}
    is_long = len(numbers.short_form(amount, kind, currency)) > 10
    return shown | details | {"is_long": is_long, "is_loss": good == "up" and (amount or 0) < 0}


@register.inclusion_tag("components/chart.html")
def chart(figure: Figure, description: str, size: str = "") -> dict[str, Any]:
    plot = {part: figure.get(part) for part in ("data", "layout", "config")}
    return figure | {"plot": plot, "description": description, "size": size}


@register.inclusion_tag("components/ranking.html")
def ranking(ranks: Iterable[components.Rank], *headings: str) -> dict[str, Any]:
    return {"ranks": components.with_bar_lengths(ranks), "headings": headings}


@register.inclusion_tag("components/filter_bar.html", takes_context=True)
def filter_bar(context: template.RequestContext, query: UsageQuery) -> dict[str, Any]:
    return filters.filter_bar(context.request.GET, query)


@register.inclusion_tag("components/navigation.html")
def site_navigation(request: HttpRequest) -> dict[str, Any]:
    return {"sections": navigation.sections(request)}

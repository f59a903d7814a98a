"""The number filters and components that every page is built from: `{% load ui %}`."""

import secrets
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from django import template
from django.conf import settings
from django.contrib.auth.models import AbstractBaseUser, AnonymousUser
from django.forms.utils import flatatt
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from dashboard.accounts import access, team_limits
from dashboard.pages import components, filters, navigation
from dashboard.pages.charts import Figure
from dashboard.pages.prompts import links
from dashboard.pages.sources.forms import in_form_terms
from dashboard.reports import numbers
from dashboard.reports.numbers import Number
from dashboard.reports.query import UsageQuery
from ingest import wording
from ingest.rollups.totals import MissingRate

register = template.Library()


def known(value: Any) -> Number | None:
    """A template passes "" for a key that is absent, which is as unknown as None."""
    return None if value == "" else value


def number_filter(write: Callable[..., str]) -> None:
    @wraps(write)
    def tolerant(value: Any, *args: Any) -> str:
        return write(known(value), *args)

    register.filter(tolerant)


number_filter(numbers.number)
number_filter(numbers.compact)
number_filter(numbers.exact)
number_filter(numbers.percent)
number_filter(numbers.duration)
number_filter(numbers.money)
number_filter(numbers.fine_money)
number_filter(numbers.about)
number_filter(numbers.signed_money)
number_filter(numbers.exact_money)


@register.filter
def counted(count: Any, noun: str) -> str:
    return f"{numbers.UNKNOWN} {noun}s" if known(count) is None else wording.counted(count, noun)


@register.filter
def label(value: str | None) -> str:
    return value or components.NOT_SET


@register.filter
def has_role(user: AbstractBaseUser | AnonymousUser, role: str) -> bool:
    return access.has_role(user, access.Role(role))


register.filter(in_form_terms)


@register.simple_tag
def random_id() -> str:
    """For an example event, which would be a repeat if an earlier one had the same id."""
    return secrets.token_hex(4)


@register.filter
def may_open(user: AbstractBaseUser | AnonymousUser, view_name: str) -> bool:
    return team_limits.may_open(user, view_name)


@register.simple_block_tag
def copyable(content: SafeString) -> str:
    return format_html(
        '<div class="copyable"><pre>{}</pre><button class="small" data-copy>Copy</button></div>', content
    )


@register.simple_tag
def value(amount: Any, kind: str, currency: str = "", good: str | None = None) -> str:
    """Short on the page, exact on hover. Where up is `good`, an amount below zero is marked as a loss."""
    amount = known(amount)
    short, long = numbers.short_form(amount, kind, currency), numbers.long_form(amount, kind, currency)
    attributes = {"title": "Unknown" if amount is None else long}
    if good == "up" and (amount or 0) < 0:
        attributes["class"] = "bad"
    return format_html("<span{}>{}</span>", flatatt(attributes), short)


@register.simple_tag
def add_rate_url(missing: Iterable[MissingRate], currency: str = "") -> str:
    """The form for an exchange rate, filled in for the first day that lacks one."""
    first = min(missing, key=lambda rate: (rate.day, rate.currency))
    query = {"date": str(first.day), "base": first.currency, "quote": currency or settings.REPORTING_CURRENCY}
    return reverse("exchange-rates", query=query)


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
    before = known(before)
    change = components.change(amount, before, kind, good, currency)
    shown = {"title": title, "amount": amount, "kind": kind, "currency": currency, "before": before, "change": change}
    is_long = len(numbers.short_form(amount, kind, currency)) > 10
    return shown | details | {"is_long": is_long, "good": good}


@register.inclusion_tag("components/chart.html")
def chart(figure: Figure, description: str, size: str = "") -> dict[str, Any]:
    plot = {part: figure.get(part) for part in ("data", "layout", "config")}
    return figure | {"plot": plot, "description": description, "size": size}


@register.inclusion_tag("components/loading.html", takes_context=True)
def card(context: template.RequestContext, name: str, title: str, **params: object) -> dict[str, str]:
    """The placeholder of a card that loads by itself, under the page's period and filters."""
    return {"id": name, "title": title, "url": reverse(f"{name}-card") + filters.shared(context.request.GET, params)}


@register.simple_tag(takes_context=True)
def prompt_url(context: template.RequestContext, prompt: str, app: str | None = None) -> str:
    return links.prompt_url(context.request.GET, prompt, app)


@register.inclusion_tag("components/filter_bar.html", takes_context=True)
def filter_bar(context: template.RequestContext, query: UsageQuery) -> dict[str, Any]:
    saved_views_url = reverse("saved-views", query={"address": context.request.get_full_path()})
    return filters.filter_bar(context.request.GET, query) | {"saved_views_url": saved_views_url}


@register.simple_tag
def navigation_for(request: HttpRequest) -> navigation.Navigation:
    return navigation.Navigation(request)


@register.inclusion_tag("components/tabs.html")
def tabs(links: Iterable[components.Link], label: str) -> dict[str, Any]:
    return {"links": links, "label": label}

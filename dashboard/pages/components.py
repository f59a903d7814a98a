"""The values that the shared templates in templates/components display."""

from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.http import HttpRequest

from dashboard.reports import numbers
from dashboard.reports.numbers import Number

PAGE_SIZE = 50
NOT_SET = "(not set)"


class Link(NamedTuple):
    label: str
    url: str
    current: bool = False
    total: int | None = None  # How many things lie behind it.


class Trend(NamedTuple):
    text: str
    arrow: str
    tone: str  # good, bad or neutral


def change(
    value: Number | None, before: Number | None, kind: str, good: str | None = None, currency: str = ""
) -> Trend | None:
    """How a value moved. `good` is the welcome direction: "up", "down" or neither."""
    if value is None or before is None:
        return None
    difference = float(value) - float(before)
    if kind == "percent":
        size, text = numbers.rounded(difference, 3), f"{numbers.number(abs(difference) * 100, 1)} pts"
    elif before > 0 and value >= 0:
        size = numbers.rounded(difference / float(before), 3)
        text = numbers.percent(abs(size))
    else:  # A percentage of zero, or across it, means nothing.
        size, text = numbers.rounded(difference, 9), numbers.short_form(abs(difference), kind, currency)
    if not size:
        return Trend("No change", "", "neutral")
    direction = "up" if size > 0 else "down"
    tone = "neutral" if not good else "good" if good == direction else "bad"
    return Trend(text, "↑" if size > 0 else "↓", tone)


def paginate(request: HttpRequest, items: Any, size: int = PAGE_SIZE) -> Page:
    return Paginator(items, size).get_page(request.GET.get("page"))

"""The cards that diagnosis adds to other pages: `{% load diagnosis %}`."""

from typing import Any

from django import template

from dashboard.diagnosis.findings.examples import recent_examples
from dashboard.diagnosis.findings.misses import read_misses
from dashboard.pages import filters
from dashboard.pages.diagnosis import tallies
from ingest.usage.selection import Selection

register = template.Library()


@register.inclusion_tag("diagnosis/cards/misses.html")
def miss_panel(selection: Selection, currency: str | None = None) -> dict[str, Any]:
    misses = read_misses(selection, currency)
    return {
        "misses": misses,
        "by_cause": tallies.by_cause(misses),
        "selection": selection,
        "link": filters.of_selection(selection),
    }


@register.inclusion_tag("diagnosis/cards/examples.html")
def example_misses(selection: Selection, count: int) -> dict[str, Any]:
    return {"examples": recent_examples(selection, count), "link": filters.of_selection(selection)}

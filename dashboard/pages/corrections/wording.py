"""A correction in words, for the pages and the command."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.utils import timezone

from dashboard.finance.models import closed_months
from dashboard.pages.components import NOT_SET
from dashboard.reports.numbers import number
from ingest.corrections.preview import Preview
from ingest.usage.dimensions import TITLES
from ingest.usage.models import Correction

NAMED_VALUES = 3


def change_text(correction: Correction) -> str:
    changes = [f"{_name_of(name)} to {value or NOT_SET}" for name, value in correction.labels.items()]
    return f"Set {' and '.join(changes)}" if changes else "Delete"


def selection_text(select: Mapping[str, Any]) -> str:
    parts = [f"{_name_of(name)} {_some_of(values)}" for name, values in select.items() if isinstance(values, list)]
    if "import_id" in select:
        parts.append(f"import {select['import_id']}")
    for name, word in (("from", "from"), ("to", "before")):
        if name in select:
            moment = timezone.localtime(datetime.fromisoformat(select[name]))
            parts.append(f"{word} {moment:%Y-%m-%d %H:%M:%S %Z}".replace(":00 ", " "))
    return ", ".join(parts)


def _name_of(name: str) -> str:
    return "id" if name == "ids" else TITLES[name].lower() if name in TITLES else name


def _some_of(values: list[str]) -> str:
    more = len(values) - NAMED_VALUES
    return " or ".join(value or NOT_SET for value in values[:NAMED_VALUES]) + f" or {more:,} more" * (more > 0)


def preview_notes(preview: Preview) -> list[str]:
    """What someone should know before going ahead, beside the requests and their cost."""
    notes = []
    if closed := sorted(set(closed_months()) & set(preview.months)):
        months = ", ".join(f"{month:%B %Y}" for month in closed)
        notes.append(f"Already closed: {months}. What was signed stays, and the change becomes an adjustment.")
    if unknown := preview.total.unpriced + preview.total.missing_usage:
        notes.append(f"The cost leaves out requests with no price or no usage: {number(unknown)}.")
    if hits := preview.response_cache_hits:
        notes.append(f"Answers from a response cache are selected too: {number(hits)}.")
    return notes

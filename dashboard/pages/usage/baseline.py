"""The period before, which headline figures are compared with."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from django.utils import timezone

from dashboard.pages import filters
from dashboard.reports.figures import figures_of
from dashboard.reports.query import UsageQuery
from dashboard.reports.report import Row
from ingest import calendar
from ingest.rollups.exact import read_exact_sums
from ingest.rollups.minutes import MinutesUnavailable, check_minutes
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums, total_of
from ingest.usage.selection import Selection

MOST_EVENTS = 100_000  # In the part of an hour that is summed from the events while the reader waits.


class Baseline(NamedTuple):
    totals: Row  # Empty if the period had no requests.
    range: str


def comparable_period(query: UsageQuery) -> UsageQuery:
    """The period before, up to the same minute, so that half of today is not set against all of yesterday."""
    earlier, now = query.previous_period(), timezone.now()
    if not query.start < now < query.end:
        return earlier
    return replace(earlier, end=min(earlier.end, calendar.ceiling(earlier.start + (now - query.start), "minute")))


def baseline_of(query: UsageQuery) -> Baseline:
    """Whole hours are close enough for a range of several days, and are all that an old or very busy hour offers."""
    selection = comparable_period(query).selection
    if query.natural_interval == "hour" and query.start < timezone.now() < query.end:
        with suppress(MinutesUnavailable):
            last_hour = replace(selection, start=calendar.floor(selection.end, "hour"), precision="minute")
            check_minutes(last_hour, MOST_EVENTS)
            selection = replace(selection, start=selection.bounds[0])
            return _baseline(read_exact_sums(selection, query.currency), selection)
    return _baseline(total_of(read_sums(selection, currency=query.currency).values()), selection.rounded())


def _baseline(sums: Sums, selection: Selection) -> Baseline:
    return Baseline(figures_of(sums) if sums.requests else {}, filters.range_in_words(selection.start, selection.end))

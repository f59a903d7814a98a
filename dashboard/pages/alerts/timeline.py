"""Hit rates, releases and alerts on a time axis."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboard.alerts.marks import marks_between
from dashboard.alerts.verdicts.comparison import hit_rate_of
from dashboard.pages import charts
from dashboard.pages.components import NOT_SET
from ingest import calendar
from ingest.calendar import Interval
from ingest.rollups.minutes import MinutesUnavailable, check_minutes
from ingest.rollups.sums import read_sums
from ingest.rollups.totals import Sums
from ingest.usage.selection import Selection

CHARTED_VERSIONS = 4
DAY = timedelta(days=1)
# Minutes before and after the event. The second window is for traffic that is too heavy for the first.
MINUTE_WINDOWS = ((30, 180), (10, 30), (3, 7))
CHARTED_REQUESTS = 100_000  # The page refreshes itself, so it sums fewer events than the API may.
AFTERMATH = timedelta(minutes=15)  # Shows whether a rollback worked.
REFRESHED_FOR = timedelta(hours=1)


class Timeline(NamedTuple):
    interval: Interval
    figure: charts.Figure

    @property
    def description(self) -> str:
        return f"The hit rate of each version, by {self.interval}"


def timelines_around(selection: Selection, version: str) -> list[Timeline]:
    """The selection runs from an event to its latest request. Hours are added if the minutes cannot cover it."""
    end = min(selection.end + AFTERMATH, max(selection.end, timezone.now()))
    timelines = []
    if minutes := _minutes_around(replace(selection, end=end)):
        timelines.append(Timeline("minute", hit_rate_chart(minutes, version, "minute")))
    if minutes is None or minutes.end < selection.end:
        hours = replace(selection, start=selection.start - DAY, end=min(end, selection.start + 7 * DAY))
        timelines.append(Timeline("hour", hit_rate_chart(hours, version, "hour")))
    return timelines


def is_recent(moment: datetime | None) -> bool:
    """Whether a page about something that ended then, or has not ended, should keep refreshing itself."""
    return moment is None or moment > timezone.now() - REFRESHED_FOR


def _minutes_around(selection: Selection) -> Selection | None:
    for before, after in MINUTE_WINDOWS:
        start, end = selection.start - before * calendar.MINUTE, selection.start + after * calendar.MINUTE
        window = replace(selection, start=start, end=min(end, selection.end), precision="minute")
        with suppress(MinutesUnavailable):
            check_minutes(window, CHARTED_REQUESTS)
            return window
    return None


def hit_rate_chart(selection: Selection, version: str, interval: Interval) -> charts.Figure:
    """One line for each of the busiest versions, the given one first."""
    periods = list(calendar.periods(*selection.bounds, interval))
    by_version: defaultdict[str, dict[datetime | None, Sums]] = defaultdict(dict)
    for group, sums in read_sums(selection, ["prompt_version"], interval).items():
        by_version[group.labels[0]][group.period] = sums
    versions = sorted(by_version, key=lambda it: (it != version, -len(by_version[it])))[:CHARTED_VERSIONS]
    lines = [
        charts.ChartSeries(name or NOT_SET, [hit_rate_of(by_version[name].get(period, Sums())) for period in periods])
        for name in versions
    ]
    return charts.time_series(periods, lines, "percent", marks=chart_marks(selection))


def chart_marks(selection: Selection) -> list[charts.Mark]:
    return [
        charts.Mark(mark.at, mark.label, "bad" if mark.kind == "alert" else "neutral", mark.url, mark.kind)
        for mark in marks_between(selection)
    ]

"""One tenant or session: its totals, days and prompts, and its latest requests with their misses."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from dashboard.customers.identities import NONE, Kind, Who, numbers_of, who_are
from dashboard.customers.reading import Reading
from dashboard.customers.requests import latest_events
from dashboard.customers.rows import Rows
from dashboard.reports.figures import figures_of
from dashboard.reports.report import Row
from dashboard.reports.requests import Position
from ingest import calendar
from ingest.rollups.totals import Sums, total_of
from ingest.usage.models import Event
from ingest.usage.series_sets import Groups


@dataclass
class Profile:
    reading: Reading
    kind: Kind
    hashed: int

    def __post_init__(self) -> None:
        self.rows: Rows = self.reading.rows(self.kind, numbers_of(self.kind, [self.hashed]).tolist())
        self._by_prompt = self._sums_by_prompt()
        self.sums = total_of(self._by_prompt.values())

    def prompts(self) -> list[Row]:
        """Costliest first."""
        ranked = sorted(self._by_prompt.items(), key=lambda item: (item[1].cost, item[1].requests), reverse=True)
        return [{"app": app, "prompt": prompt} | figures_of(sums) for (app, prompt), sums in ranked]

    def periods(self, interval: calendar.Interval) -> list[Row]:
        """Rows by day, week or month, as a report has them."""
        starts = [calendar.floor(slice_.starts, interval) for slice_ in self.reading.slices]
        seconds = np.array([start.timestamp() for start in starts], int)
        sums = self.reading.sums(self.rows, seconds[self.rows["slice"]])
        return [{"period": datetime.fromtimestamp(start, UTC)} | figures_of(sums[start]) for start in sums]

    def tenants(self) -> list[Who]:
        """Those that its requests name."""
        numbers = set(self.rows["tenant"].tolist()) - {NONE}
        return list(who_are(self.reading.selection.access, "tenant", numbers).values())

    def events(self, before: Position, least: int) -> list[Event]:
        return latest_events(self.reading, self.kind, self.hashed, self.rows, before, least)

    def _sums_by_prompt(self) -> dict[tuple[str, ...], Sums]:
        ids = self.rows["series"].astype(int)
        groups = Groups.of(ids, self.reading.selection.series_with("app", "prompt")[1])
        return {groups.labels[number]: sums for number, sums in self.reading.sums(self.rows, groups.numbers).items()}

"""The requests that read less from the cache than they could have, as a list and as CSV."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from django.db.models import QuerySet

from dashboard.diagnosis.models import Miss
from dashboard.reports.query import UsageQuery
from dashboard.reports.request_csv import Priced, RequestCsv
from dashboard.reports.requests import PricedRequest, load_at, position_before, position_text, with_prices
from ingest.usage.models import FrozenMonth
from ingest.usage.selection import Selection
from ingest.usage.series_sets import is_among

MISSES = "misses"  # The value of `only` that asks for them.


def newest_misses(selection: Selection, before: str = "") -> QuerySet[Miss]:
    time, key = position_before(before, selection)
    misses = Miss.objects.filter(is_among(selection.series_ids()), timestamp__range=(selection.bounds[0], time))
    return misses.exclude(timestamp=time, key__gte=key).order_by("-timestamp", "-key")


def list_misses(selection: Selection, before: str, count: int) -> list[PricedRequest]:
    """Newest first. A miss whose request has just been deleted is passed over."""
    if dropped := FrozenMonth.objects.exclude(dropped_at=None).order_by("month").last():
        selection = replace(selection, start=max(selection.start, dropped.end))
    found: list[PricedRequest] = []
    while positions := list(newest_misses(selection, before).values_list("timestamp", "key")[: count - len(found)]):
        found += with_prices(sorted(load_at(selection.access, positions), key=lambda event: event.pk, reverse=True))
        before = position_text(positions[-1])
    return found


class MissCsv(RequestCsv):
    def __init__(self, query: UsageQuery) -> None:
        super().__init__(query)
        self.count = 0  # The rollups do not count misses, so there is no total to check against.

    def pieces(self) -> Iterator[list[Priced]]:
        return self.listed(partial(list_misses, self.query.selection))

"""The one way in which stored sums are read: chosen by a selection, grouped by labels, and given their prices."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from types import SimpleNamespace

import numpy as np
from django.conf import settings
from django.utils import timezone

from dashboard.diagnosis.analysis.tables import Packed, Table, columns_of, stack, total
from dashboard.diagnosis.analysis.topics import KEYS, sum_misses
from dashboard.diagnosis.blocks import read_blocks
from dashboard.diagnosis.models import Slice, StaleSpan
from dashboard.diagnosis.pricing import load_prices
from dashboard.diagnosis.slices import MEMORY
from ingest import limits
from ingest.rollups.calendar import INSTANT, day_of, midnight
from ingest.rollups.freshness import is_pending
from ingest.rollups.selection import Selection

DAY = timedelta(days=1)

Row = SimpleNamespace  # A topic's columns as plain Python values, with the labels asked for and a `price`.


class Reading:
    """Most topics are summed by day, so `start` and `end` are the selection's, rounded outward to midnights."""

    def __init__(self, selection: Selection, currency: str | None = None) -> None:
        self.selection, self.currency = selection, currency or settings.REPORTING_CURRENCY
        self.first_day = day_of(max(selection.start, limits.EARLIEST_EVENT))
        self.last_day = day_of(min(selection.end, timezone.now() + limits.CLOCK_SKEW) - INSTANT)
        self.start, self.end = midnight(self.first_day), midnight(self.last_day + DAY)

    @cached_property
    def pending(self) -> bool:
        """Whether figures may still change. Asked in the order that work moves, so that none slips between."""
        return (
            is_pending(self.start - MEMORY, self.end)
            or StaleSpan.objects.filter(earliest__lt=self.end, latest__gte=self.start - MEMORY).exists()
            or Slice.objects.filter(is_stale=True, starts__lt=self.end, ends__gt=self.start - MEMORY).exists()
        )

    def rows(self, topic: str, *labels: str) -> list[Row]:
        """The topic's sums for each combination of these labels and of its own keys."""
        tables = self._misses() if topic == "misses" else self.tables(topic)
        return self.as_rows(*self.total(topic, tables, labels))

    def tables(self, topic: str) -> list[Table]:
        return read_blocks(topic, self.first_day, self.last_day + DAY)

    def total(self, topic: str, tables: Sequence[Table], labels: Sequence[str]) -> tuple[Table, list[dict[str, str]]]:
        """Sums in which `series` has become an index into the list of label values."""
        if not tables:
            return None, []
        numbers: dict[tuple[str, ...], int] = {}
        group_of = np.full(max(rows.series.max() for rows in tables) + 1, -1)
        for pk, *values in self.selection.series().filter(pk__lt=len(group_of)).values_list("pk", *labels):
            group_of[pk] = numbers.setdefault(tuple(values), len(numbers))
        rows = stack([rows.compress(group_of[rows.series] >= 0) for rows in tables])
        grouped = total(columns_of(rows) | {"series": group_of[rows.series]}, KEYS[topic])
        return grouped, [dict(zip(labels, values, strict=True)) for values in numbers]

    def as_rows(self, grouped: Table, labels: list[dict[str, str]]) -> list[Row]:
        if grouped is None:
            return []
        columns = {name: column.tolist() for name, column in columns_of(grouped).items()}
        if "card" in columns:
            prices = load_prices(columns["card"], self.currency, min(self.last_day, timezone.localdate()))
            columns["price"] = [prices[card] for card in columns["card"]]
        rows = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
        return [Row(**row, **labels[row["series"]]) for row in rows]

    def _misses(self) -> list[Table]:
        """Misses are also kept one by one, so the ends of their range are rounded only to hours."""
        start, end = self.selection.bounds
        start, end = max(start, self.start), min(end, self.end)
        first_whole, end_whole = day_of(start - INSTANT) + DAY, day_of(end)
        if first_whole >= end_whole:
            return _misses_between(start, end)
        return [
            *_misses_between(start, midnight(first_whole)),
            *read_blocks("misses", first_whole, end_whole),
            *_misses_between(midnight(end_whole), end),
        ]


def _misses_between(start: datetime, end: datetime) -> list[Table]:
    if start >= end:
        return []
    slices = Slice.objects.filter(starts__lt=end, ends__gt=start)
    whole = slices.filter(starts__gte=start, ends__lte=end)
    tables = [Packed(sums).get("misses") for sums in whole.values_list("sums", flat=True)]
    for packed in slices.exclude(pk__in=whole.values("pk")).values_list("misses", flat=True):
        if (misses := Packed(packed).get("misses")) is not None:
            tables.append(sum_misses(misses[(misses.time >= start.timestamp()) & (misses.time < end.timestamp())]))
    return [rows for rows in tables if rows is not None and len(rows)]


def text_of(name: bytes) -> str:
    """Names are cut to a number of bytes, perhaps in the middle of a character."""
    return name.decode(errors="ignore")

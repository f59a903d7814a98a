"""The one way in which stored sums are read: chosen by a selection, grouped by labels, and given their prices."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import cache, cached_property
from itertools import groupby
from types import SimpleNamespace
from typing import Any

from django.conf import settings
from django.db.models import Field
from django.utils import timezone
from psycopg.sql import Composable, Identifier

from dashboard.diagnosis.models import TOPICS, MissSum, Slice, Topic
from dashboard.diagnosis.pricing import price_on
from dashboard.diagnosis.storage.memories import MEMORY
from dashboard.diagnosis.storage.queries import keys_sql, plain_values, sums_sql, with_selected
from ingest import limits
from ingest.calendar import INSTANT, day_of, midnight
from ingest.changes.log import unread
from ingest.changes.models import Consumer
from ingest.db import HASHING, compose, fetch, planner_settings
from ingest.prices.exchange import Converter
from ingest.prices.models import RateCard
from ingest.rollups.freshness import is_pending
from ingest.usage.models.series import BY_PROMPT, SUMMARIES
from ingest.usage.selection import Selection
from ingest.usage.series_sets import Groups

DAY = timedelta(days=1)
# For the replay, whose rows are wide: a filter passes over most of them, which is quicker a page at a time.
BY_PAGE = {"enable_indexscan": "off", "enable_seqscan": "off"}
SELECTED = Identifier("selected")

# A topic's columns, with the labels asked for and a `price`. A group of columns is a tuple, and a time is Unix seconds.
Row = SimpleNamespace

# Rows that are priced in another currency stay apart, so that each day converts at its own exchange rate.
SUMS = """
    {selected} SELECT rate_number, {values} FROM (
        SELECT {rate_number} AS rate_number, {sums} FROM {source} GROUP BY 1, {keys} OFFSET 0
    ) sums ORDER BY {keys}, rate_number
"""


class Reading:
    """Most topics are summed by day, so `start` and `end` are the selection's, rounded outward to midnights."""

    def __init__(self, selection: Selection, currency: str | None = None) -> None:
        self.selection, self.currency = selection, currency or settings.REPORTING_CURRENCY
        self._converter = Converter(self.currency)
        self.first_day = day_of(max(selection.start, limits.EARLIEST_EVENT))
        self.last_day = day_of(min(selection.end, timezone.now() + limits.CLOCK_SKEW) - INSTANT)
        self.start, self.end = midnight(self.first_day), midnight(max(self.first_day, self.last_day + DAY))

    @property
    def whole_days(self) -> Selection:
        return replace(self.selection, start=self.start, end=self.end)

    @cached_property
    def pending(self) -> bool:
        """Whether figures may still change. Asked in the order that work moves, so that none slips between."""
        return (
            is_pending(self.start - MEMORY, self.end)
            or unread(Consumer.DIAGNOSIS).filter(earliest__lt=self.end, latest__gte=self.start - MEMORY).exists()
            or Slice.objects.filter(is_stale=True, starts__lt=self.end, ends__gt=self.start - MEMORY).exists()
        )

    def rows(self, of: str, *labels: str, only: Collection[str] = (), source: Composable = SELECTED) -> list[Row]:
        """A topic's sums, or `only` some, for each combination of these labels and of its own keys.

        `source` may be a subquery on `selected` that keeps its columns.
        """
        topic = TOPICS[of]
        wanted = {name: it for name, it in topic.fields_by_name().items() if not only or name in (*topic.keys, *only)}
        fields = [field for it in wanted.values() for field in (it if isinstance(it, list) else [it])]
        is_priced = "card" in topic.keys
        rate_number = "rate_number * (card_id = ANY({cards}::int[]))::int" if is_priced else "0::int"
        groups = self.selection.groups(*labels)
        query = compose(
            SUMS,
            selected=self._selected(topic, groups, labels),
            rate_number=compose(rate_number, cards=list(self._foreign_cards)),
            values=plain_values(fields),
            sums=sums_sql(topic, fields),
            keys=keys_sql(topic),
            source=source,
        )
        with planner_settings(**HASHING, **(BY_PAGE if of == "replay" else {})):
            found = fetch(query)
        if not found:
            return []
        stored = dict(zip(["rate_number", *fields], zip(*found, strict=True), strict=True))
        columns: dict[str, Any] = {name: _values_of(it, stored) for name, it in wanted.items()}
        of_rows = [groups.labels[number] for number in columns.pop("series")]
        columns |= dict(zip(labels, zip(*of_rows, strict=True), strict=True))
        if is_priced:
            days = [self.first_day, *self._rate_changes]
            price = cache(lambda card, number: price_on(days[number], card, self._converter))
            columns["price"] = list(map(price, columns["card"], stored["rate_number"]))
        return [Row(**dict(zip(columns, values, strict=True))) for values in zip(*columns.values(), strict=True)]

    def _selected(self, topic: type[Topic], groups: Groups, labels: Sequence[str]) -> Composable:
        start, end = self.start, self.end
        if topic is MissSum:  # Misses are also kept one by one, so the ends of their range are rounded only to hours.
            start, end = max(start, self.selection.bounds[0]), min(end, self.selection.bounds[1])
        cuts = list(map(midnight, self._rate_changes)) if "card" in topic.keys else []
        by_summary = self.selection.filtered_labels.union(labels).issubset(SUMMARIES[BY_PROMPT])
        return with_selected(topic, groups, by_summary, (start, end), cuts)

    @cached_property
    def _foreign_cards(self) -> dict[int, str]:
        return dict(RateCard.objects.exclude(currency=self.currency).values_list("pk", "currency"))

    @cached_property
    def _rate_changes(self) -> list[date]:
        """The days whose exchange rates differ from those of the day before."""
        if not (currencies := set(self._foreign_cards.values())):
            return []
        days = (self.first_day + n * DAY for n in range((self.last_day - self.first_day).days + 1))
        runs = groupby(days, lambda day: [self._converter.rate(each, day) for each in currencies])
        return [next(run) for _, run in runs][1:]


def _values_of(fields: Field | list[Field], stored: dict[Any, tuple[Any, ...]]) -> Sequence[Any]:
    return list(zip(*(stored[field] for field in fields), strict=True)) if isinstance(fields, list) else stored[fields]

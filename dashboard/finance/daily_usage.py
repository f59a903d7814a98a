"""A month's usage by day and rate card. A close keeps it, so that the same usage can be valued again later."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dashboard.finance.months import MONTH
from ingest.calendar import day_of, midnight
from ingest.db import compose
from ingest.iterables import grouped_by
from ingest.prices.exchange import Converter
from ingest.rollups.buckets import buckets_of, read_buckets
from ingest.rollups.levels import SUMS, TOTALS
from ingest.rollups.pricing import KIND_FLAGS
from ingest.rollups.sums import Group, rates_of
from ingest.rollups.totals import SumRow, Sums
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection

BY_DAY = f"""
    SELECT start, labels, card_id, kind, {TOTALS} FROM ({{rows}}) bucket
    GROUP BY 1, 2, 3, 4 HAVING sum(requests) <> 0 ORDER BY 1, 2, 3, 4
"""


class DayUsage(Struct, array_like=True):
    day: date
    provider: str
    model: str
    card: int
    kind: int
    counts: dict[str, int | Decimal]  # The rollups' sums that are not zero.


def daily_usage(month: date) -> list[DayUsage]:
    selection = Selection(FULL_ACCESS, midnight(month), midnight(month + MONTH))
    buckets = buckets_of(selection, "sum", "day", ("provider", "model"))
    return day_usage(buckets.named(read_buckets(compose(BY_DAY, rows=buckets.rows), selection)))


def day_usage(rows: Iterable[Sequence[Any]]) -> list[DayUsage]:
    """Each row has a day's start, the provider, model, card and kind, and then the rollups' sums."""
    return [
        DayUsage(day_of(start), provider, model, card, kind, {n: c for n, c in zip(SUMS, sums, strict=True) if c})
        for start, provider, model, card, kind, *sums in rows
    ]


def added_up(usage: Iterable[DayUsage]) -> Iterator[DayUsage]:
    """One for each day, model, card and kind."""
    for alike in grouped_by(lambda each: (each.day, each.provider, each.model, each.card, each.kind), usage).values():
        counts = {name: sum(each.counts.get(name, 0) for each in alike) for name in SUMS}
        yield replace(alike[0], counts={name: count for name, count in counts.items() if count})


def valued(usage: Iterable[DayUsage], currency: str) -> dict[Group, Sums]:
    """By provider, model and card, at today's exchange rates."""
    converter = Converter(currency)
    sums: dict[Group, Sums] = defaultdict(Sums)
    for each in usage:
        row = SumRow.of([each.counts.get(name, 0) for name in SUMS])
        group = Group(None, (each.provider, each.model), each.card)
        sums[group].add(row, each.kind, rates_of(each.card), converter, each.day)
    return sums


def moved_to_new_cards(then: list[DayUsage], now: list[DayUsage]) -> Iterator[DayUsage]:
    """What price changes did to the earlier usage: negative under the cards that it left, positive under the new."""
    before, after = (
        grouped_by(lambda each: (each.day, each.provider, each.model, each.kind & KIND_FLAGS), usage)
        for usage in (then, now)
    )
    for key, earlier in before.items():
        old, new = ({(each.card, each.kind): each.counts for each in rows} for rows in (earlier, after[key]))
        moved: dict[tuple[int, int], dict[str, int | Decimal]] = defaultdict(dict)
        # A card that the day already had is more likely to have grown by late events, so it comes last.
        cards = sorted(old | new, key=lambda card: card in old)
        for name in {name for counts in old.values() for name in counts}:
            changes = {card: new.get(card, {}).get(name, 0) - old.get(card, {}).get(name, 0) for card in cards}
            for card, count in _without_new_usage(changes).items():
                moved[card][name] = count
        yield from (replace(earlier[0], card=card, kind=kind, counts=counts) for (card, kind), counts in moved.items())


def _without_new_usage(changes: dict[tuple[int, int], int | Decimal]) -> dict[tuple[int, int], int | Decimal]:
    """Hand what some cards lost to those that gained, in their order. The result adds up to zero."""
    moves = {card: change for card, change in changes.items() if change < 0}
    gainers = [card for card, change in changes.items() if change > 0]
    for card in gainers:
        left = -sum(moves.values())
        moves[card] = left if card == gainers[-1] else min(left, changes[card])
    return moves if gainers else {}

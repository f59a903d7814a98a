"""The one way to read the rollups."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import connection

from ingest import limits
from ingest.db import binary_cursor
from ingest.formats.blocks import HAS_USAGE, STATES_CHARGE
from ingest.formats.tokens import METERS, Tokens
from ingest.prices.exchange import ExchangeTable
from ingest.prices.models import RateCard
from ingest.prices.rates import Rates
from ingest.rollups import calendar
from ingest.rollups.calendar import Interval
from ingest.rollups.histograms import merged_sql
from ingest.rollups.levels import SUMS, TOTALS
from ingest.rollups.models import UNPRICED
from ingest.rollups.selection import Group, Selection
from ingest.rollups.totals import Counted, MissingRate, Sums
from ingest.usage.quotes import CHARGE_CURRENCY

FIRST_METER = SUMS.index(METERS[0])
ONE = Decimal(1)

_cards: dict[int, Rates] = {}


class TooManyRows(ValueError):
    def __init__(self) -> None:
        super().__init__(f"The answer has over {limits.RESULT_ROWS:,} rows. Narrow the range, or group by less.")


def rates_of(card_id: int) -> Rates | None:
    """Cards never change, so each is loaded once."""
    if card_id != UNPRICED and card_id not in _cards:
        _cards.update((card.pk, card.rates) for card in RateCard.objects.exclude(pk__in=list(_cards)))
    return _cards.get(card_id)


def forget_cards() -> None:
    _cards.clear()


def read_sums(
    selection: Selection,
    group_by: Sequence[str] = (),
    interval: Interval | None = None,
    currency: str | None = None,
    by_card: bool = False,
    periods: Sequence[datetime] = (),
) -> dict[Group, Sums]:
    """Sums by period and labels, for the groups that have requests. Each day converts at its own exchange rate.

    In place of `interval`, `periods` may give the starts of any periods made of whole buckets.
    """
    return read_groupings(selection, [group_by], interval, currency, by_card, periods)[0]


def read_groupings(
    selection: Selection,
    groupings: Sequence[Sequence[str]],
    interval: Interval | None = None,
    currency: str | None = None,
    by_card: bool = False,
    periods: Sequence[datetime] = (),
) -> list[dict[Group, Sums]]:
    """`read_sums` for several groupings of one selection, from a single pass over the rollups."""
    converter = Converter(selection, currency or settings.REPORTING_CURRENCY)
    periods = _periods(selection, interval) if interval else list(periods)
    coarsest = _coarsest([*periods, *(converter.days if converter.is_needed else ())])
    source = selection.source("sum", coarsest, {label for group_by in groupings for label in group_by})
    period, period_parameters = _position_among(periods)
    day, day_parameters = converter.day_sql()
    rows = f"SELECT *, {period} AS period, {day} AS day FROM bucket JOIN series USING (key)"
    if not periods and any(groupings):
        # Adding up each series first leaves few rows to group by text.
        rows = f"""SELECT *, 0 AS period FROM series JOIN (
            SELECT key, {day} AS day, card_id, kind, {TOTALS} FROM bucket WHERE key IN (SELECT key FROM series)
            GROUP BY 1, 2, 3, 4
        ) by_series USING (key)"""
    grouped = " UNION ALL ".join(
        f"""SELECT {number}, period, day, card_id, kind, ARRAY[{", ".join(group_by)}]::text[], {TOTALS} FROM selected
        GROUP BY {", ".join(("period", "day", "card_id", "kind", *group_by))} HAVING sum(requests) <> 0"""
        for number, group_by in enumerate(groupings)
    )
    with connection.cursor() as cursor:
        cursor.execute(
            f"{source.sql}, selected AS ({rows}) {grouped} LIMIT {limits.SUMMED_ROWS + 1}",
            [*source.parameters, *period_parameters, *day_parameters],
        )
        if cursor.rowcount > limits.SUMMED_ROWS:
            raise TooManyRows
        found = cursor.fetchall()

    results: list[dict[Group, Sums]] = [defaultdict(Sums) for _ in groupings]
    for number, position, day_position, card_id, kind, labels, *totals in found:
        counted = Counted._make((*totals[:FIRST_METER], Tokens(*totals[FIRST_METER:-1]), totals[-1]))
        group = Group(periods[position - 1] if periods else None, tuple(labels), card_id if by_card else None)
        sums = results[number][group]
        sums.count(counted, kind)
        if kind & HAS_USAGE:
            rates = rates_of(card_id)
            exchange = converter.rate(rates.currency, day_position, sums) if rates else None
            dollar = converter.rate(CHARGE_CURRENCY, day_position, sums) if kind & STATES_CHARGE else None
            sums.price(counted, kind, rates, exchange, dollar)
    return [dict(groups) for groups in results]


def check_result_size(selection: Selection, group_by: Sequence[str], interval: Interval | None) -> None:
    """Counting an answer's rows takes a fraction of the time of adding them up."""
    periods = _periods(selection, interval)
    groups = selection.series().values(*group_by).distinct().count() if group_by else 1
    if groups * (len(periods) or 1) <= limits.RESULT_ROWS:
        return
    source = selection.source("sum", interval or "month", group_by)
    period, period_parameters = _position_among(periods)
    with connection.cursor() as cursor:
        cursor.execute(
            f"""{source.sql} SELECT {period} FROM bucket JOIN series USING (key)
            GROUP BY {", ".join(("1", *group_by))} HAVING sum(requests) <> 0 OFFSET {limits.RESULT_ROWS} LIMIT 1""",
            [*source.parameters, *period_parameters],
        )
        if cursor.rowcount:
            raise TooManyRows


def read_timings(
    selection: Selection, measure: str, group_by: Sequence[str] = (), interval: Interval | None = None
) -> dict[Group, bytes]:
    """One measure's histogram for each group that `read_sums` gives, where any request had a timing."""
    periods = _periods(selection, interval)
    source = selection.source("timing", interval or "month", group_by)
    period, period_parameters = _position_among(periods)
    with binary_cursor() as cursor:
        cursor.execute(
            f"""{source.sql} SELECT {", ".join((period, *group_by))}, {merged_sql([measure])}
            FROM bucket JOIN series USING (key) GROUP BY {", ".join(("1", *group_by))}""",
            [*source.parameters, *period_parameters],
        )
        return {Group(periods[row[0] - 1] if periods else None, row[1:-1]): row[-1] for row in cursor}


def _periods(selection: Selection, interval: Interval | None) -> list[datetime]:
    return list(calendar.periods(*selection.bounds, interval)) if interval else []


def _coarsest(cuts: list[datetime]) -> Interval:
    """The longest buckets that do not straddle any of these instants."""
    for interval in ("month", "day"):
        if all(cut == calendar.floor(cut, interval) for cut in cuts):
            return interval
    return "hour"


def _position_among(starts: list[datetime]) -> tuple[str, list[Any]]:
    return ("width_bucket(start, %s::timestamptz[])", [starts]) if starts else ("0", [])


class Converter:
    """Converts money in other currencies, which must be kept apart by day until it has been."""

    def __init__(self, selection: Selection, currency: str) -> None:
        self.selection, self.currency = selection, currency
        self.foreign_cards = list(RateCard.objects.exclude(currency=currency).values_list("pk", flat=True))
        self.is_needed = bool(self.foreign_cards) or currency != CHARGE_CURRENCY

    @cached_property
    def days(self) -> list[datetime]:
        return list(calendar.periods(*self.selection.bounds, "day"))

    @cached_property
    def table(self) -> ExchangeTable:
        return ExchangeTable.load()

    def day_sql(self) -> tuple[str, list[Any]]:
        if not self.is_needed:
            return "0", []
        position, parameters = _position_among(self.days)
        foreign_charge = STATES_CHARGE if self.currency != CHARGE_CURRENCY else 0
        sql = f"CASE WHEN card_id = ANY(%s::int[]) OR kind & {foreign_charge} <> 0 THEN {position} ELSE 0 END"
        return sql, [self.foreign_cards, *parameters]

    def rate(self, currency: str, day_position: int, sums: Sums) -> Decimal | None:
        if currency == self.currency:
            return ONE
        # Position 0 is a card that was made after the query was planned.
        day = calendar.day_of(self.days[day_position - 1])
        rate = self.table.rate(currency, self.currency, day) if day_position else None
        if rate is None:
            sums.missing_rates.add(MissingRate(currency, day))
        return rate

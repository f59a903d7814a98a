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
from ingest.rollups.adding import SUMS
from ingest.rollups.calendar import Interval
from ingest.rollups.models import UNPRICED
from ingest.rollups.selection import Group, Selection
from ingest.rollups.totals import Counted, MissingRate, Sums
from ingest.usage.quotes import CHARGE_CURRENCY

TOTALS = ", ".join(f"sum({column})" + ("" if column == "charge" else "::bigint") for column in SUMS)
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
) -> dict[Group, Sums]:
    """Sums by period and labels, for the groups that have requests. Each day converts at its own exchange rate."""
    converter = Converter(selection, currency or settings.REPORTING_CURRENCY)
    periods = list(calendar.periods(*selection.bounds, interval)) if interval else []
    coarsest = "day" if converter.is_needed and interval != "hour" else interval or "month"
    rows, row_parameters = selection.rows_sql("sum", coarsest, group_by)
    period, period_parameters = _position_among(periods)
    day, day_parameters = converter.day_sql()
    keys = [period, day, "card_id", "kind", *(f"series.{label}" for label in group_by)]
    with connection.cursor() as cursor:
        cursor.execute(
            f"""SELECT {", ".join(keys)}, {TOTALS} FROM {rows}
            GROUP BY {", ".join(str(position + 1) for position in range(len(keys)))}
            HAVING sum(requests) <> 0 LIMIT {limits.SUMMED_ROWS + 1}""",
            [*period_parameters, *day_parameters, *row_parameters],
        )
        if cursor.rowcount > limits.SUMMED_ROWS:
            raise TooManyRows
        found = cursor.fetchall()

    groups: dict[Group, Sums] = defaultdict(Sums)
    first_sum, first_meter = len(keys), len(keys) + SUMS.index(METERS[0])
    for row in found:
        position, day_position, card_id, kind = row[:4]
        counted = Counted._make((*row[first_sum:first_meter], Tokens(*row[first_meter:-1]), row[-1]))
        sums = groups[Group(periods[position - 1] if periods else None, row[4:first_sum], card_id if by_card else None)]
        sums.count(counted, kind)
        if kind & HAS_USAGE:
            rates = rates_of(card_id)
            exchange = converter.rate(rates.currency, day_position, sums) if rates else None
            dollar = converter.rate(CHARGE_CURRENCY, day_position, sums) if kind & STATES_CHARGE else None
            sums.price(counted, kind, rates, exchange, dollar)
    if len(groups) > limits.RESULT_ROWS:
        raise TooManyRows
    return dict(groups)


def read_timings(
    selection: Selection, group_by: Sequence[str] = (), interval: Interval | None = None
) -> dict[Group, bytes]:
    """The histogram of each group that `read_sums` gives, where any request had a timing."""
    periods = list(calendar.periods(*selection.bounds, interval)) if interval else []
    rows, row_parameters = selection.rows_sql("timing", interval or "month", group_by)
    period, period_parameters = _position_among(periods)
    keys = [period, *(f"series.{label}" for label in group_by)]
    with binary_cursor() as cursor:
        cursor.execute(
            f"""SELECT {", ".join(keys)}, string_agg(histogram, '') FROM {rows}
            GROUP BY {", ".join(str(position + 1) for position in range(len(keys)))}""",
            [*period_parameters, *row_parameters],
        )
        return {Group(periods[row[0] - 1] if periods else None, row[1:-1]): row[-1] for row in cursor}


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

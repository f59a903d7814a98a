"""The one way to read the rollups."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from django.conf import settings
from psycopg.sql import SQL, Composable

from ingest import calendar, limits
from ingest.calendar import Interval
from ingest.db import compose, fetch
from ingest.formats.blocks import STATES_CHARGE
from ingest.prices.exchange import Converter
from ingest.prices.models import RateCard
from ingest.prices.rates import CHARGE_CURRENCY, Rates
from ingest.rollups.buckets import read_buckets, series_sql, with_buckets
from ingest.rollups.columns import Column, Pricing, Rows, SumColumns
from ingest.rollups.histograms import merged_sql
from ingest.rollups.levels import SUMS, TOTALS
from ingest.rollups.minutes import check_minutes
from ingest.rollups.models import UNPRICED
from ingest.rollups.totals import SumRow, Sums
from ingest.usage.dimensions import column_of
from ingest.usage.selection import Selection

BY_PERIOD = "SELECT *, {period} AS period, {day} AS day FROM bucket JOIN series USING (key)"
# Without periods, adding up each series first leaves few rows to group by text.
BY_SERIES_FIRST = f"""
    SELECT *, 0 AS period FROM series JOIN (
        SELECT key, {{day}} AS day, card_id, kind, {TOTALS} FROM bucket WHERE key IN (SELECT key FROM series)
        GROUP BY 1, 2, 3, 4
    ) by_series USING (key)
"""
# Each column arrives as one value, since the driver's cost is by the value.
INTEGERS = ("period", "day", "card_id", "kind", *(name for name in SUMS if name != "charge"))
PACKED_INTEGER = "string_agg(coalesce(int8send(nullif({}, 0)), int8send(0)), '')"  # Most are zero, which needs no call.
PACKED = ", ".join((*map(PACKED_INTEGER.format, INTEGERS), "array_agg(charge)"))

_cards: dict[int, Rates] = {}


class Group(NamedTuple):
    """Identifies one row of a result: its period, its labels and perhaps its rate card."""

    period: datetime | None  # Its start, in UTC.
    labels: tuple[str, ...]  # In the order of `group_by`.
    card_id: int | None = None


class SumTable(NamedTuple):
    """Groups in order of time, and then of labels."""

    periods: list[datetime | None]
    labels: dict[str, list[str]]
    sums: SumColumns  # A total that is zero for every group may be a plain zero.
    timings: dict[str, list[bytes]]  # The histograms of each measure that was asked for.
    total: Sums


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
    converter = Converter(currency or settings.REPORTING_CURRENCY)
    periods = _periods(selection, interval) if interval else list(periods)
    labels = list(dict.fromkeys(chain(*groupings)))
    selected, dates = _with_selected(selection, labels, periods, converter)
    grouped = " UNION ALL ".join(
        _grouped(group_by, f"{number}, ARRAY[{_columns(group_by)}]::text[]")
        for number, group_by in enumerate(groupings)
    )
    statement = compose(f"{{selected}} {grouped} LIMIT {limits.SUMMED_ROWS + 1}", selected=selected)
    found = read_buckets(statement, selection)
    if len(found) > limits.SUMMED_ROWS:
        raise TooManyRows

    results: list[dict[Group, Sums]] = [defaultdict(Sums) for _ in groupings]
    for number, values, position, day, card_id, kind, *totals in found:
        if _is_newer_than_the_query(card_id, day, converter):
            return read_groupings(selection, groupings, interval, currency, by_card, periods)
        group = Group(periods[position - 1] if periods else None, tuple(values), card_id if by_card else None)
        results[number][group].add(SumRow.of(totals), kind, rates_of(card_id), converter, dates[day])
    return [dict(groups) for groups in results]


def read_table(
    selection: Selection, group_by: Sequence[str], interval: Interval | None, currency: str, measures: Sequence[str]
) -> SumTable:
    """The sums of `read_sums` as columns, which is many times quicker for thousands of groups."""
    converter, periods = Converter(currency), _periods(selection, interval)
    selected, dates = _with_selected(selection, group_by, periods, converter)
    arrays = "".join(f", array_agg({column_of(name)})" for name in group_by)
    grouped = f"{_grouped(group_by, _columns(group_by, '0'))} LIMIT {limits.SUMMED_ROWS + 1}"
    statement = compose(f"{{selected}} SELECT {PACKED}{arrays} FROM ({grouped}) grouped", selected=selected)
    [found] = read_buckets(statement, selection)
    columns = {name: np.frombuffer(data or b"", ">i8").astype(int) for name, data in zip(INTEGERS, found, strict=False)}
    charges, *labels = (array or [] for array in found[len(INTEGERS) :])
    if len(charges) > limits.SUMMED_ROWS:
        raise TooManyRows

    pricing, firsts = _numbered(columns["card_id"] << 32 | columns["kind"] << 17 | columns["day"])
    pricings = []
    for card_id, kind, day in zip(
        *(columns[name][firsts].tolist() for name in ("card_id", "kind", "day")), strict=True
    ):
        if _is_newer_than_the_query(card_id, day, converter):
            return read_table(selection, group_by, interval, currency, measures)
        pricings.append(Pricing(kind, rates_of(card_id), dates[day]))
    rows = Rows(columns | {"charge": np.fromiter(charges, object)}, pricing, pricings)

    group, firsts = _numbered(columns["period"])
    for values in labels:
        ranks = {value: rank for rank, value in enumerate(sorted(set(values)))}
        group, firsts = _numbered(group * len(ranks) + np.fromiter(map(ranks.get, values), int))
    positions = columns["period"][firsts]
    labels = [np.fromiter(values, object)[firsts].tolist() for values in labels]
    timed = {row[: -len(measures)]: row for row in _timings(selection, measures, group_by, periods)} if measures else {}
    of_groups = list(map(timed.get, zip(positions.tolist(), *labels, strict=True))) if measures else []
    return SumTable(
        np.fromiter([None, *periods], object)[positions].tolist(),
        dict(zip(group_by, labels, strict=True)),
        rows.by_group(group, len(firsts), converter),
        {name: [row[at] if row else b"" for row in of_groups] for at, name in enumerate(measures, -len(measures))},
        rows.total(converter),
    )


def check_result_size(selection: Selection, group_by: Sequence[str], interval: Interval | None) -> None:
    """Refuse a result with too many rows. Counting them first is much quicker than summing them."""
    if selection.precision != "hour":
        check_minutes(selection)
    periods = _periods(selection, interval)
    count = f"SELECT count(*) FROM (SELECT DISTINCT {_columns(group_by)} FROM ({{series}}) series) groups"
    groups = fetch(compose(count, series=series_sql(selection, group_by)))[0][0] if group_by else 1
    if groups * (len(periods) or 1) <= limits.RESULT_ROWS:
        return
    row_past_the_limit = compose(
        f"""{{buckets}} SELECT {{period}} FROM bucket JOIN series USING (key)
        GROUP BY {_columns(group_by, "1")} HAVING rollups_sum(requests) <> 0 OFFSET {limits.RESULT_ROWS} LIMIT 1""",
        buckets=with_buckets(selection, "sum", _coarsest(periods), group_by),
        period=_position_among(periods),
    )
    if read_buckets(row_past_the_limit, selection):
        raise TooManyRows


def read_timings(
    selection: Selection, measure: str, group_by: Sequence[str] = (), interval: Interval | None = None
) -> dict[Group, bytes]:
    """One measure's histogram for each group that `read_sums` gives, where any request had a timing."""
    periods = _periods(selection, interval)
    rows = _timings(selection, [measure], group_by, periods)
    return {Group(periods[row[0] - 1] if periods else None, row[1:-1]): row[-1] for row in rows}


def _timings(
    selection: Selection, measures: Sequence[str], group_by: Sequence[str], periods: list[datetime]
) -> list[tuple[Any, ...]]:
    """Rows of a period's position, labels and histograms."""
    query = compose(
        f"""{{buckets}} SELECT {_columns(group_by, "{period}")}, {merged_sql(measures)}
        FROM bucket JOIN series USING (key) GROUP BY {_columns(group_by, "1")}""",
        buckets=with_buckets(selection, "timing", _coarsest(periods), group_by),
        period=_position_among(periods),
    )
    return read_buckets(query, selection)


def _with_selected(
    selection: Selection, labels: Collection[str], periods: list[datetime], converter: Converter
) -> tuple[Composable, list[date]]:
    """A WITH clause that defines `selected`, and the dates that its `day` stands for. Day 0 needs no exchange rate."""
    days, day = _days_to_convert(selection, converter.currency)
    clause = compose(
        f"{{buckets}}, selected AS ({BY_SERIES_FIRST if labels and not periods else BY_PERIOD})",
        buckets=with_buckets(selection, "sum", _coarsest([*periods, *days]), labels),
        period=_position_among(periods),
        day=day,
    )
    return clause, [calendar.day_of(start) for start in (selection.start, *days)]


def _grouped(group_by: Sequence[str], first_columns: str) -> str:
    keys = "period, day, card_id, kind"
    return f"""SELECT {first_columns}, {keys}, {TOTALS} FROM selected
        GROUP BY {_columns(group_by, keys)} HAVING rollups_sum(requests) <> 0"""


def _is_newer_than_the_query(card_id: int, day: int, converter: Converter) -> bool:
    """Then its sums were not kept apart by day, though they need converting."""
    rates = rates_of(card_id)
    return rates is not None and rates.currency != converter.currency and not day


def _numbered(keys: Column) -> tuple[Column, Column]:
    """Each key's position among the distinct keys in order, and a row that has each of those."""
    distinct, positions = np.unique(keys, return_inverse=True)
    rows = np.empty(len(distinct), int)
    rows[positions] = np.arange(len(keys))
    return positions, rows


def _columns(group_by: Sequence[str], *before: str) -> str:
    return ", ".join((*before, *map(column_of, group_by)))


def _periods(selection: Selection, interval: Interval | None) -> list[datetime]:
    if interval == "minute" and selection.precision == "hour":
        raise ValueError("Sums by minute need a selection with that precision.")
    return list(calendar.periods(*selection.bounds, interval)) if interval else []


def _coarsest(cuts: list[datetime]) -> Interval:
    """The longest buckets that do not straddle any of these instants."""
    for interval in ("month", "day"):
        if all(cut == calendar.floor(cut, interval) for cut in cuts):
            return interval
    return "hour"


def _position_among(starts: list[datetime]) -> Composable:
    """SQL for the number, from 1, of the period in which a bucket lies."""
    return compose("width_bucket(start, {starts})", starts=starts) if starts else SQL("0")


def _days_to_convert(selection: Selection, currency: str) -> tuple[list[datetime], Composable]:
    """Money in another currency must stay apart by day until it is converted.

    Returns the days, and SQL for the position of a bucket among them. It is 0 for a bucket that needs no conversion.
    """
    cards = [pk for (pk,) in fetch(compose("SELECT id FROM prices_ratecard WHERE currency <> {own}", own=currency))]
    if not cards and currency == CHARGE_CURRENCY:
        return [], SQL("0")
    days = _periods(selection, "day")
    return days, compose(
        "CASE WHEN card_id = ANY({cards}::int[]) OR kind & {stated} <> 0 THEN {position} ELSE 0 END",
        cards=cards,
        stated=0 if currency == CHARGE_CURRENCY else STATES_CHARGE,
        position=_position_among(days),
    )

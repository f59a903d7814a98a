"""The one way to read the rollups."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import chain, compress
from operator import add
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
from ingest.rollups.buckets import buckets_of, read_buckets
from ingest.rollups.columns import Column, Pricing, Rows, SumColumns
from ingest.rollups.histograms import merged_sql, negated
from ingest.rollups.levels import SUMMARY_NUMBERS, SUMS, totals_sql
from ingest.rollups.minutes import check_minutes
from ingest.rollups.models import UNPRICED
from ingest.rollups.totals import SumRow, Sums
from ingest.usage.models.series import BY_MODEL
from ingest.usage.selection import Selection
from ingest.usage.series_sets import numbered

KEYS = ("period", "labels", "day", "card_id", "kind")
# Each column arrives as one value, since the driver's cost is by the value.
PACKED = """
    SELECT {in_use}, {columns} FROM (
        SELECT {period} AS period, labels, {day} AS day, card_id, kind, {totals} FROM ({rows}) bucket
        GROUP BY 1, 2, 3, 4, 5 HAVING rollups_sum(requests) <> 0 LIMIT {limit}
    ) grouped
"""
PACKED_KEY = "string_agg(int4send({}), '')"
PACKED_SUM = "string_agg(coalesce(int8send(nullif({}, 0)), int8send(0)), '')"  # Most are zero, which needs no call.
# Whether any request in the range has each of some counts.
IN_USE = f"""(
    SELECT ARRAY[{{flags}}]::bool[] FROM rollups_summarymonthsum
    WHERE summary = {SUMMARY_NUMBERS[BY_MODEL]} AND start > {{start}} - interval '32 days' AND start < {{end}}
)"""

# The counts that this process has seen in use. Others, such as audio tokens, are not read until they occur.
_in_use = {"requests", "input", "cache_read", "output"}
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
    converter = Converter(currency or settings.REPORTING_CURRENCY)
    periods = _periods(selection, interval) if interval else list(periods)
    rows, labels = _read_rows(selection, group_by, periods, converter)
    starts = [None, *periods]
    groups: dict[Group, Sums] = defaultdict(Sums)
    columns = (rows.pricing, *(rows.counts[name] for name in ("period", "labels", "card_id", *SUMS)))
    for pricing, position, number, card_id, *totals in zip(*(column.tolist() for column in columns), strict=True):
        kind, rates, day = rows.pricings[pricing]
        group = Group(starts[position], labels[number], card_id if by_card else None)
        groups[group].add(SumRow.of(totals), kind, rates, converter, day)
    return dict(groups)


def read_table(
    selection: Selection,
    group_by: Sequence[str],
    interval: Interval | None,
    currency: str,
    measures: Sequence[str] = (),
    left_out: Collection[str] = (),
) -> SumTable:
    """The sums of `read_sums` as columns, which is many times quicker for thousands of groups.

    The counts that are `left_out` are not read, and stay zero.
    """
    converter, periods = Converter(currency), _periods(selection, interval)
    rows, labels = _read_rows(selection, group_by, periods, converter, left_out)
    group, firsts = numbered(rows.counts["period"] * len(labels) + rows.counts["labels"])
    positions = rows.counts["period"][firsts]
    labels = [labels[number] for number in rows.counts["labels"][firsts].tolist()]
    timed = _timings(selection, measures, group_by, periods) if measures else {}
    of_groups = list(map(timed.get, zip(positions.tolist(), labels, strict=True))) if measures else []
    return SumTable(
        np.fromiter([None, *periods], object)[positions].tolist(),
        _by_dimension(group_by, labels),
        rows.by_group(group, len(firsts), converter),
        {name: [row[at] if row else b"" for row in of_groups] for at, name in enumerate(measures)},
        rows.total(converter),
    )


def read_tables(
    selection: Selection, groupings: Sequence[Sequence[str]], currency: str, left_out: Collection[str] = ()
) -> list[SumTable]:
    """`read_table` for several groupings without periods or timings, from a single pass over the rollups."""
    converter, every = Converter(currency), list(dict.fromkeys(chain(*groupings)))
    try:
        rows, finest = _read_rows(selection, every, [], converter, left_out)
    except TooManyRows:  # Each grouping may have few rows, though their combinations are many.
        return [read_table(selection, group_by, None, currency, (), left_out) for group_by in groupings]
    row_numbers, firsts = numbered(rows.counts["labels"])
    used = _by_dimension(every, [finest[number] for number in rows.counts["labels"][firsts].tolist()])
    tables, total = [], rows.total(converter)
    for group_by in groupings:
        own = list(zip(*(used[name] for name in group_by), strict=True))
        numbers = {labels: number for number, labels in enumerate(sorted(set(own)))}
        sums = rows.by_group(np.fromiter(map(numbers.get, own), int)[row_numbers], len(numbers), converter)
        tables.append(SumTable([None] * len(numbers), _by_dimension(group_by, list(numbers)), sums, {}, total))
    return tables


def check_result_size(selection: Selection, group_by: Sequence[str], interval: Interval | None) -> None:
    """Refuse a result with too many rows. Counting them first is much quicker than summing them."""
    if selection.precision != "hour":
        check_minutes(selection)
    periods = _periods(selection, interval)
    if (len(selection.groups(*group_by).labels) if group_by else 1) * (len(periods) or 1) <= limits.RESULT_ROWS:
        return
    row_past_the_limit = compose(
        f"""SELECT {{period}} FROM ({{rows}}) bucket
        GROUP BY 1, labels HAVING rollups_sum(requests) <> 0 OFFSET {limits.RESULT_ROWS} LIMIT 1""",
        rows=buckets_of(selection, "sum", _coarsest(periods), group_by, ["requests"]).rows,
        period=_position_among(periods),
    )
    if read_buckets(row_past_the_limit, selection):
        raise TooManyRows


def read_timings(
    selection: Selection, measure: str, group_by: Sequence[str] = (), interval: Interval | None = None
) -> dict[Group, bytes]:
    """One measure's histogram for each group. One whose requests had no timing is missing, or counts none."""
    periods = _periods(selection, interval)
    starts, timed = [None, *periods], _timings(selection, [measure], group_by, periods)
    return {Group(starts[position], labels): histogram for (position, labels), [histogram] in timed.items()}


def _timings(
    selection: Selection, measures: Sequence[str], group_by: Sequence[str], periods: list[datetime]
) -> dict[tuple[int, tuple[str, ...]], list[bytes]]:
    """The histograms of each period's position and labels."""
    buckets = buckets_of(selection, "timing", _coarsest(periods), group_by)
    query = compose(
        f"SELECT {{period}}, labels, sign, {merged_sql(measures)} FROM ({{rows}}) bucket GROUP BY 1, 2, 3",
        rows=buckets.rows,
        period=_position_among(periods),
    )
    found: dict[tuple[int, tuple[str, ...]], list[bytes]] = {}
    for position, number, sign, *timed in read_buckets(query, selection):
        group = position, buckets.labels[number]
        timed = timed if sign > 0 else list(map(negated, timed))
        found[group] = list(map(add, found[group], timed)) if group in found else timed
    return found


def _read_rows(
    selection: Selection,
    group_by: Sequence[str],
    periods: list[datetime],
    converter: Converter,
    left_out: Collection[str] = (),
) -> tuple[Rows, list[tuple[str, ...]]]:
    """A row for each combination of KEYS, and what their `labels` stand for. Day 0 needs no exchange rate."""
    days, day = _days_to_convert(selection, converter.currency)
    wanted = [name for name in SUMS if name not in left_out]
    # The rollups cannot tell which counts the newest events have.
    unused = [name for name in wanted if name not in _in_use] if selection.precision == "hour" else []
    names = [name for name in wanted if name not in unused]
    buckets = buckets_of(selection, "sum", _coarsest([*periods, *days]), group_by, names)
    packed = ("array_agg(charge)" if name == "charge" else PACKED_SUM.format(name) for name in names)
    flags, (start, end) = ", ".join(f"bool_or({name} <> 0)" for name in unused), selection.bounds
    statement = compose(
        PACKED,
        in_use=compose(IN_USE, flags=SQL(flags), start=start, end=end) if unused else SQL("ARRAY[]::bool[]"),
        columns=SQL(", ".join((*map(PACKED_KEY.format, KEYS), *packed))),
        period=_position_among(periods),
        day=day,
        totals=SQL(totals_sql(names)),
        rows=buckets.rows,
        limit=limits.SUMMED_ROWS + 1,
    )
    [(in_use, *found)] = read_buckets(statement, selection)
    if any(in_use):
        _in_use.update(compress(unused, in_use))
        return _read_rows(selection, group_by, periods, converter, left_out)
    read = {name: _unpacked(name, data) for name, data in zip((*KEYS, *names), found, strict=True)}
    if (size := len(read["requests"])) > limits.SUMMED_ROWS:
        raise TooManyRows
    columns = dict.fromkeys(SUMS, np.zeros(size, int)) | {"charge": np.full(size, None)} | read

    pricing, firsts = numbered(columns["card_id"] << 32 | columns["kind"] << 17 | columns["day"])
    pricings, starts = [], [selection.start, *days]
    for card_id, kind, at in zip(*(columns[name][firsts].tolist() for name in ("card_id", "kind", "day")), strict=True):
        if _is_newer_than_the_query(card_id, at, converter):
            return _read_rows(selection, group_by, periods, converter, left_out)
        pricings.append(Pricing(kind, rates_of(card_id), calendar.day_of(starts[at])))
    return Rows(columns, pricing, pricings), buckets.labels


def _unpacked(name: str, data: Any) -> Column:
    if name == "charge":
        return np.fromiter(data or [], object)
    return np.frombuffer(data or b"", ">i4" if name in KEYS else ">i8").astype(int)


def _by_dimension(group_by: Sequence[str], labels: Sequence[tuple[str, ...]]) -> dict[str, list[str]]:
    return {name: [each[position] for each in labels] for position, name in enumerate(group_by)}


def _is_newer_than_the_query(card_id: int, day: int, converter: Converter) -> bool:
    """Then its sums were not kept apart by day, though they need converting."""
    rates = rates_of(card_id)
    return rates is not None and rates.currency != converter.currency and not day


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

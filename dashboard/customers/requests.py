"""Single requests that the sums lead to. Events have no index by tenant, session or cost."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import islice

import numpy as np

from dashboard.customers import storage
from dashboard.customers.identities import Kind
from dashboard.customers.models import PARTS
from dashboard.customers.reading import Reading
from dashboard.customers.rows import Rows, add_up, values_of
from dashboard.customers.scales import smallest
from dashboard.customers.summing import COSTLIEST, KEY_BITS
from dashboard.reports.requests import Position, PricedRequest, older_than, with_prices
from ingest.calendar import day_of
from ingest.db import compose
from ingest.rollups.freezing import months_without_events
from ingest.usage.event_query import EventQuery, load_events
from ingest.usage.models import Event

MOST_LATEST = 300

# The loop runs newest first and stops at the limit.
IN_SPANS = f"""
    SELECT event.* FROM unnest({{starts}}, {{ends}}) span (starts, ends), LATERAL ({{events}}) event LIMIT {MOST_LATEST}
"""
AT_MOMENTS = """
    SELECT DISTINCT event.* FROM unnest({starts}, {series}::int[], {keys}::int[]) moment (starts, series, key_bits),
        LATERAL ({events} OFFSET 0) event
"""
AT_THE_MOMENT = f"""
    "timestamp" >= starts AND "timestamp" < starts + '1 millisecond' AND series_id = series
    AND key & {KEY_BITS} = key_bits
"""


def latest_events(reading: Reading, kind: Kind, hashed: int, rows: Rows, before: Position, least: int) -> list[Event]:
    """One tenant's or session's, newest first: `least` if it has as many, and more if they lie in the same spans.

    Its `rows` say in which parts of each slice they are.
    """
    if not (searched := list(islice(_spans(reading, rows, before[0], least), least + 1))):
        return []
    starts, ends = map(list, zip(*searched, strict=True))
    own = f'{kind} = {{hashed}} AND "timestamp" >= starts AND "timestamp" < ends'
    events = older_than(EventQuery(reading.selection.rounded()).where(own, hashed=hashed), before)
    return load_events(
        compose(IN_SPANS, starts=starts, ends=ends, events=events.sql(order="newest first", limit=MOST_LATEST))
    )


def _spans(reading: Reading, rows: Rows, before: datetime, least: int) -> Iterator[tuple[datetime, datetime]]:
    """Newest first, until they hold `least` requests. Each has one, though those of the first may all be too new."""
    for position, parts, requests in reversed(list(values_of(add_up(rows, "slice"), ("slice", "parts", "requests")))):
        spans = [reading.slices[position].span_of_part(part) for part in reversed(range(PARTS)) if parts >> part & 1]
        yield from (span for span in spans if span[0] <= before)
        if spans[0][1] <= before and (least := least - requests) <= 0:
            return


def costliest_requests(reading: Reading) -> list[PricedRequest]:
    """The first COSTLIEST, compared in the reader's currency. Those without a known cost are left out."""
    candidates = sorted(_candidates(reading), reverse=True)[:COSTLIEST]
    if not candidates:
        return []
    _, starts, series, keys = map(list, zip(*candidates, strict=True))
    events = EventQuery(reading.selection.rounded()).where(AT_THE_MOMENT).sql()
    found = with_prices(load_events(compose(AT_MOMENTS, starts=starts, series=series, keys=keys, events=events)))

    def cost(request: PricedRequest) -> tuple[Decimal, datetime]:
        price, time = request.price, request.event.timestamp
        return (price.cost or 0) * (reading.converter.rate(price.currency or "", day_of(time)) or Decimal(0)), time

    return sorted(found, key=cost, reverse=True)[:COSTLIEST]


def _candidates(reading: Reading) -> Iterator[tuple[float, datetime, int, int]]:
    """The cost, millisecond, series and key of the costliest requests. They are on the lines with the highest peaks."""
    frozen, factors, peaks = months_without_events(), [], [np.empty(0)]
    for position, [own] in enumerate(storage.load(reading.slices, "peaks")):
        is_kept = not any(reading.slices[position].starts in month for month in frozen)
        factors.append(reading.factors(position, "cost"))
        peaks.append(np.where(reading.is_selected[position] & is_kept, own * factors[-1], np.nan))
    firsts, every_peak = np.cumsum(list(map(len, peaks))), np.concatenate(peaks)
    known = np.flatnonzero(~np.isnan(every_peak))
    best = np.sort(known[smallest(-every_peak[known], COSTLIEST)])
    positions = firsts.searchsorted(best, "right") - 1

    chosen = {position: best[positions == position] - firsts[position] for position in set(positions.tolist())}
    pieces, counts = [], []
    for position, lines in chosen.items():
        kept = np.minimum(reading.lines[position]["requests"], COSTLIEST).astype(int)
        counts.append(kept[lines])
        pieces.append(storage.Pieces(reading.slices[position], (kept.cumsum() - kept)[lines], kept[lines]))
    lowest = every_peak[best].min() if len(best) == COSTLIEST else 0
    for (position, lines), count, [found] in zip(
        chosen.items(), counts, storage.load(pieces, "costliest"), strict=True
    ):
        line = np.repeat(lines, count)
        costs, series = found["cost"] * factors[position][line], reading.lines[position]["series"][line]
        for at in np.flatnonzero(costs >= lowest):
            moment = reading.slices[position].starts + timedelta(milliseconds=int(found["milliseconds"][at]))
            yield float(costs[at]), moment, int(series[at]), int(found["key"][at])

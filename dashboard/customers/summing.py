"""Sums the events of one slice into its arrays."""

import numpy as np

from dashboard.cache.columns import Column, table
from dashboard.customers.identities import MODELS, UNKNOWN, numbers_of
from dashboard.customers.models import Slice
from dashboard.customers.packing import pack_sums
from dashboard.customers.rows import COUNTS, NOT_KEPT, Arrays, Rows, narrow_table, order_by_line, take
from dashboard.customers.weights import money_of
from dashboard.diagnosis.events import PLANNER
from ingest import calendar
from ingest.db import compose, fetch, planner_settings
from ingest.rollups.adding import EVENT_COUNTS
from ingest.rollups.pricing import with_rate_card
from ingest.usage.event_query import EventQuery
from ingest.usage.models.events import MEASURED_COLUMNS

COSTLIEST = 100  # The requests that are kept of each line, and so how many a list by cost can show.
KEY_BITS = 0xFFFF  # Of an event's key. With its series and its millisecond, they find the event.

# Each column's SQL, and its size in bytes. Null stands for zero.
COLUMNS: dict[str, tuple[str, int]] = {
    **{name: (sql, 4) for name, sql in EVENT_COUNTS.items() if name not in (*NOT_KEPT, "charge")},
    "charge_dollars": ("trunc(charge)", 4),
    "charge_high": ("trunc(charge * 1e10) % 1e10", 8),
    "charge_low": ("charge * 1e20 % 1e10", 8),
    **{name: (name, 4) for name in ("series_id", "card", "kind")},
    **{name: (name, 8) for name in MODELS},
    "key": (f"key & {KEY_BITS}", 4),
    "microseconds": ("""date_part('epoch', "timestamp" - {starts}) * 1e6""", 8),
}
# Each column arrives as one value, since the driver's cost is by the row.
PACKED = (f"string_agg(int{size}send(coalesce(({sql})::int{size}, 0)), '')" for sql, size in COLUMNS.values())
LOAD = f"SELECT {', '.join(PACKED)} FROM ({{events}}) event"
# The others may have no rates yet. They reach the change log when the rollups add them.
ROLLED_UP = "batch NOT IN (SELECT id FROM usage_pendingbatch)"


def sum_events(slice_: Slice, query: EventQuery, add_identities: bool = False) -> Arrays:
    """Also sets the slice's `requests` and `pricings`. Events of tenants or sessions without a number are left out."""
    events = _load(slice_, query)
    events |= {kind: numbers_of(kind, events[kind], add_identities) for kind in MODELS}
    if not add_identities:
        events = take(events, np.minimum(events["tenant"], events["session"]) != UNKNOWN)
    slice_.requests, slice_.pricings = len(events["requests"]), []
    if not slice_.requests:
        return {}

    pricings, pricing = np.unique(events["card"] << 16 | events["kind"], return_inverse=True)
    keys, events["line"], requests = np.unique(
        events["series_id"] << 32 | pricing, return_inverse=True, return_counts=True
    )
    lines = narrow_table({"series": keys >> 32, "pricing": keys & 0xFFFF_FFFF, "requests": requests})
    slice_.pricings = [list(divmod(code, 1 << 16)) for code in pricings.tolist()]
    events["parts"] = 1 << events["microseconds"] // (slice_.part_length // calendar.INSTANT)
    arrays = {"lines": lines} | _costliest(events, money_of(events, pricing, slice_.pricings)["cost"])
    for kind in MODELS:
        arrays |= pack_sums(kind, events, lines, slice_.pricings)
    return arrays


def _load(slice_: Slice, query: EventQuery) -> Rows:
    events = query.where(ROLLED_UP).sql(f"{MEASURED_COLUMNS}, key, tenant, session")
    with planner_settings(**PLANNER):
        [values] = fetch(
            compose(LOAD, events=with_rate_card(events, [calendar.midnight(slice_.day)]), starts=slice_.starts)
        )
    columns = {
        name: np.frombuffer(value or b"", f">i{size}").astype(np.int64)
        for (name, (_, size)), value in zip(COLUMNS.items(), values, strict=True)
    }
    return dict.fromkeys(COUNTS, np.zeros_like(columns["requests"])) | columns


def _costliest(events: Rows, cost: Column) -> Arrays:
    order, places = order_by_line(events["line"], -cost)
    kept = order[places < COSTLIEST]
    requests = table(
        cost=cost[kept],
        milliseconds=(events["microseconds"][kept] // 1_000).astype(np.uint32),
        key=events["key"][kept].astype(np.uint16),
    )
    return {"costliest": np.asarray(requests), "peaks": cost[order[places == 0]]}

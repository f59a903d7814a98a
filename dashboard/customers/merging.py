"""Merges the slices of a finished hour, day, week or month, so that ranking all tenants reads little.

A merged slice keeps no labels and no sessions, so its size follows the number of tenants and not that of the events.
It leaves out hits on a response cache, as an unfiltered selection does.
"""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

import numpy as np
from django.utils import timezone

from dashboard.customers import storage
from dashboard.customers.models import Slice
from dashboard.customers.packing import ROW_COLUMNS, pack_merged, rank_class, unpack_rows
from dashboard.customers.rows import Rows, add_up, concatenate
from ingest import calendar
from ingest.iterables import grouped_by
from ingest.usage.models import Series

GRAINS: tuple[calendar.Interval, ...] = ("hour", "day", "week", "month")
LEAST_PARTS = 3  # Fewer slices than this are read quickly enough as they are.


def longest(slices: Iterable[Slice]) -> list[Slice]:
    """Those that lie within no other, in order of time."""
    kept: list[Slice] = []
    for slice_ in sorted(slices, key=lambda it: (it.starts, it.starts - it.ends)):
        if not kept or slice_.starts >= kept[-1].ends:
            kept.append(slice_)
    return kept


def merge_one() -> bool:
    """Merge the latest of the shortest periods that are over and summed. Returns whether there was one."""
    merged, now = longest(Slice.merged.all()), timezone.now()
    slices = longest([*merged, *Slice.objects.outside(merged)])
    for grain in GRAINS:
        for (starts, ends), parts in grouped_by(partial(_period, grain), reversed(slices)).items():
            # The slices of a busy day may be cut anywhere, and so straddle its hours.
            is_whole = parts[0].ends <= ends and (grain != "hour" or parts[-1].starts == starts)
            is_ready = is_whole and ends <= now and not any(part.is_stale for part in parts)
            if is_ready and len(parts := [part for part in parts if part.requests]) >= LEAST_PARTS:
                _merge(parts, Slice(grain=grain, starts=starts, ends=ends, time_zone=parts[0].time_zone))
                return True
    return False


def _period(grain: calendar.Interval, slice_: Slice) -> tuple[datetime, datetime]:
    """Each lies within one of the next grain, so weeks are cut where a month ends."""
    grains: tuple[calendar.Interval, ...] = (grain, "day" if grain == "hour" else "month")
    starts = max(calendar.floor(slice_.starts, each) for each in grains)
    return starts, min(calendar.following(slice_.starts, each) for each in grains)


def _merge(parts: list[Slice], merged: Slice) -> None:
    merged.day, merged.is_stale = calendar.day_of(merged.starts), False
    pricings = sorted({tuple(it) for part in parts for it in part.pricings}, key=lambda it: (rank_class(it), it))
    hits = list(Series.objects.filter(response_cache_result="hit").values_list("pk", flat=True))
    total: Rows = concatenate([], ROW_COLUMNS)
    for part in parts:  # One at a time, which bounds the memory.
        [[packed, lines]] = storage.load([part], "tenant.rows", "lines")
        rows = unpack_rows(packed[~np.isin(lines["series"], hits)[packed["line"]]])
        positions = np.array([pricings.index(tuple(it)) for it in part.pricings])
        days = rows["parts"].astype(np.int64) if part.grain else np.ones(len(rows["line"]), np.int64)
        rows |= {"line": positions[lines["pricing"]][rows["line"]], "parts": days << (part.day - merged.day).days}
        total = add_up(concatenate([total, rows], ROW_COLUMNS), "tenant", "session", "line")
    merged.requests, merged.pricings = int(total["requests"].sum()), pricings
    merged.save()
    if merged.requests:
        storage.save(merged, pack_merged(total, pricings))

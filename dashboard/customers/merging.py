"""Merges the slices of a finished hour, day, week or month, so that a ranking reads few slices.

One that would be too large is not *detailed*. It keeps no series and no sessions, so its size follows the number of
tenants and not that of the events. It leaves out hits on a response cache, as an unfiltered selection does.
"""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

import numpy as np
from django.utils import timezone

from dashboard.cache.columns import Column
from dashboard.customers import storage
from dashboard.customers.bundling import bundle_tenants, rank_classes
from dashboard.customers.identities import Kind
from dashboard.customers.models import Slice
from dashboard.customers.packing import ANY_SERIES, ROW_COLUMNS, pack_sums, unpack_rows
from dashboard.customers.rows import Arrays, Rows, add_up, concatenate, narrow, narrow_table
from dashboard.customers.shortlisting import shortlist_sessions
from ingest import calendar
from ingest.iterables import grouped_by
from ingest.usage.access import FULL_ACCESS
from ingest.usage.selection import Selection

GRAINS: tuple[calendar.Interval, ...] = ("hour", "day", "week", "month")
LEAST_PARTS = 3  # Fewer slices than this are read quickly enough as they are.
MOST_DETAIL = 100 * 2**20  # Bytes of rows. A detailed slice is merged whole, so this bounds the memory.
LEFT_OUT = -1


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
            if is_ready and sum(part.requests > 0 for part in parts) >= LEAST_PARTS:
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
    is_small = storage.size(parts, "tenant.rows", "session.rows") <= MOST_DETAIL
    merged.is_detailed = is_small and all(part.is_detailed for part in parts)
    parts = [part for part in parts if part.requests]
    merged.pricings = sorted({tuple(it) for part in parts for it in part.pricings})
    lines, new_lines = _merge_lines(parts, merged)
    merged.requests = int(lines["requests"].sum())
    merged.save()
    if not merged.requests:
        return

    def pack(kind: Kind) -> Arrays:
        return pack_sums(kind, _merge_rows(kind, parts, merged, new_lines), lines, merged.pricings)

    storage.save(merged, {"lines": lines} | bundle_tenants(pack("tenant"), lines, merged.pricings))
    if merged.is_detailed:
        storage.save(merged, shortlist_sessions(pack("session"), len(lines)))


def _merge_lines(parts: list[Slice], merged: Slice) -> tuple[Column, list[Column]]:
    """Also gives the new number of each line of each part, or LEFT_OUT."""
    of_parts = []
    for part, [own] in zip(parts, storage.load(parts, "lines"), strict=True):
        positions = np.array([merged.pricings.index(tuple(it)) for it in part.pricings])
        of_parts.append({"series": own["series"], "pricing": positions[own["pricing"]], "requests": own["requests"]})
    series, pricing, requests = concatenate(of_parts, ("series", "pricing", "requests")).values()
    usual, labels = Selection(FULL_ACCESS).series_with("app", "prompt")
    is_kept = np.isin(series, np.append(usual, ANY_SERIES)) | merged.is_detailed
    if not merged.is_detailed:
        series = np.full(len(series), ANY_SERIES)
    # Bundles need lines that rank alike to be neighbours. A filter on an app or prompt then reads few pieces.
    order = [rank_classes(merged.pricings)[pricing], *(label.codes.take(series) for label in labels)]
    keys = np.column_stack([*order, series, pricing])
    numbers = np.full(len(keys), LEFT_OUT)
    distinct, numbers[is_kept] = np.unique(keys[is_kept], axis=0, return_inverse=True)
    totals = np.bincount(numbers[is_kept], requests[is_kept]).astype(int)
    lines = narrow_table({"series": distinct[:, -2], "pricing": distinct[:, -1], "requests": totals})
    return lines, np.split(numbers, np.cumsum([len(own["series"]) for own in of_parts[:-1]]))


def _merge_rows(kind: Kind, parts: list[Slice], merged: Slice, new_lines: list[Column]) -> Rows:
    pieces: list[Rows] = []
    for part, numbers in zip(parts, new_lines, strict=True):
        [[packed]] = storage.load([part], f"{kind}.rows")
        rows = unpack_rows(packed.compress(numbers[packed["line"]] != LEFT_OUT))
        days = rows["parts"].astype(np.int64) if part.grain else np.ones(len(rows["line"]), np.int64)
        pieces.append(
            rows | {"line": narrow(numbers[rows["line"]]), "parts": narrow(days << (part.day - merged.day).days)}
        )
        if not merged.is_detailed:  # One at a time, which bounds the memory.
            pieces = [add_up(concatenate(pieces, ROW_COLUMNS), "tenant", "session", "line")]
    return concatenate(pieces, ROW_COLUMNS)

"""Ranks tenants or sessions. Every selected row is weighed, and then the few that are shown get their exact sums."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from dashboard.cache.columns import Column
from dashboard.customers import storage
from dashboard.customers.identities import NONE, Kind, Who, last_number, numbers_of, who_are
from dashboard.customers.reading import Reading
from dashboard.customers.rows import Rows, add_up, flags_of, take, values_of
from dashboard.reports.figures import Value, figures_of
from dashboard.reports.query import UsageQuery

# The arrays that each figure is worked out from: one to add up, or two to divide.
SORTS = {"cost": ("cost",), "savings": ("savings",), "hit_rate": ("read", "prompt")}
SAMPLE_STEP = 101
FEW = 50  # Up to this many given tenants or sessions all get their exact sums, and no row is weighed.

Only = Mapping[Kind, Collection[int]]  # The hashes of the only tenants or sessions to count.


class Order(NamedTuple):
    """Those whose figure is unknown come last in either direction."""

    figure: str = "cost"
    lowest_first: bool = False

    @property
    def direction(self) -> int:
        return 1 if self.lowest_first else -1


class Entry(NamedTuple):
    who: Who
    tenant: Who | None  # Of a session whose requests name just one.
    last_day: date
    figures: dict[str, Value]


@dataclass
class Ranking:
    count: int  # Of all entries, on every page.
    entries: list[Entry]


def read_for(query: UsageQuery, kind: Kind, only: Only) -> Reading:
    return Reading(query, tenants_only="session" not in (kind, *only))


def rank(reading: Reading, kind: Kind, order: Order, only: Only, offset: int, limit: int) -> Ranking:
    wanted = {key: numbers_of(key, list(hashes)) for key, hashes in only.items()}
    source: Kind = "session" if "session" in wanted else kind  # Only the rows of sessions have both keys.
    if source in wanted and len(wanted[source]) <= FEW:
        rows = _only(reading.rows(source, wanted[source].tolist()), wanted)
        entries = _entries(reading, kind, rows, np.unique(rows[kind]).tolist(), order)
        return Ranking(len(entries), entries[offset : offset + limit])

    numbers, scores = _scores(reading, source, kind, order, wanted)
    page = numbers[smallest(scores, offset + limit)[offset:]].tolist()
    rows = _only(reading.rows(source, page if source == kind else wanted[source].tolist()), wanted | {kind: page})
    return Ranking(len(numbers), _entries(reading, kind, rows, page, order))


def _only(rows: Rows, wanted: Mapping[Kind, Column | list[int]]) -> Rows:
    for key, allowed in wanted.items():
        rows = take(rows, np.isin(rows[key], allowed))
    return rows


def smallest(values: Column, count: int) -> Column:
    """The positions of the smallest values, in order. Ties keep their order, so that pages never overlap."""
    sample = np.sort(values[::SAMPLE_STEP])  # None of the smallest values can be above those of a sample.
    candidates = np.flatnonzero(values <= (sample[count - 1] if count <= len(sample) else np.inf))
    return candidates[np.argsort(values[candidates], kind="stable")[:count]]


def _scores(
    reading: Reading, source: Kind, kind: Kind, order: Order, wanted: Mapping[Kind, Column]
) -> tuple[Column, Column]:
    """Each tenant or session that has selected requests, and a float that is smallest for the first in order."""
    weights, size = SORTS[order.figure], 1 + last_number(kind)
    names = list(dict.fromkeys(["line", *weights, source, kind, *wanted]))
    totals, is_known, has_unknown = np.zeros((len(weights), size)), np.zeros(size, bool), np.zeros(size, bool)
    is_wanted = {key: flags_of(allowed, 1 + last_number(key)) for key, allowed in wanted.items()}
    all_factors = [reading.factors(position, order.figure) for position in range(len(reading.slices))]
    keys = reading.keys[source] = []
    with storage.streamed(reading.slices, *(f"{source}.{name}" for name in names)) as stream:
        for loaded, factors in zip(stream, all_factors, strict=True):
            arrays = dict(zip(names, loaded, strict=True))
            keys.append(arrays[source])
            # For each row: 1 if it counts, -1 if it counts but its figure is unknown, and else 0.
            states = np.where(np.isnan(factors), -1, factors > 0).astype(np.int8).take(arrays["line"])
            for key, flags in is_wanted.items():
                states *= flags.take(arrays[key])
            has_unknown[arrays[kind].take(np.flatnonzero(states < 0))] = True
            rows = np.flatnonzero(states > 0)
            is_converted = ((factors > 0) & (factors != 1)).any()
            numbers = arrays[kind].take(rows).astype(np.intp)
            is_known[numbers] = True
            for total, name in zip(totals, weights, strict=True):
                values = arrays[name].take(rows).astype(float)
                np.add.at(total, numbers, values * factors.take(arrays["line"].take(rows)) if is_converted else values)

    numbers = np.flatnonzero(is_known | has_unknown)
    scores, *divisors = totals.take(numbers, axis=1)
    with np.errstate(invalid="ignore"):
        scores /= divisors[0] if divisors else is_known.take(numbers)
    scores *= order.direction
    scores[np.isnan(scores)] = np.inf
    return numbers, scores


def _entries(reading: Reading, kind: Kind, rows: Rows, page: list[int], order: Order) -> list[Entry]:
    tenants_of: dict[int, set[int]] = {number: set() for number in page}
    if kind == "session":
        named = rows["tenant"] != NONE
        for session, tenant in zip(rows["session"][named].tolist(), rows["tenant"][named].tolist(), strict=True):
            tenants_of[session].add(tenant)
    access = reading.selection.access
    tenants = who_are(access, "tenant", page if kind == "tenant" else set().union(*tenants_of.values()))
    shown = tenants if kind == "tenant" else who_are(access, kind, page)
    by_slice = values_of(add_up(rows, kind, "slice"), (kind, "slice", "parts"))
    latest = {number: (position, parts) for number, position, parts in by_slice}
    sums, entries = reading.sums(rows, rows[kind]), []
    for number, own in tenants_of.items():
        position, parts = latest[number]
        tenant, last_day = tenants[min(own)] if len(own) == 1 else None, reading.slices[position].last_day_of(parts)
        entries.append(Entry(shown[number], tenant, last_day, figures_of(sums[number])))
    entries.sort(key=lambda entry: ((value := entry.figures[order.figure]) is None, order.direction * (value or 0)))
    return entries

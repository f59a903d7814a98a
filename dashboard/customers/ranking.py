"""Ranks tenants or sessions. Their rows are weighed, and then the few that are shown get their exact sums."""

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
from dashboard.customers.scales import Scales, Scores, smallest
from dashboard.customers.shortcuts import weigh_bundles, weigh_shortlists
from dashboard.customers.weights import Order
from dashboard.reports.figures import Value, figures_of
from dashboard.reports.query import UsageQuery

FEW = 50  # Up to this many given tenants or sessions all get their exact sums, and no row is weighed.

Only = Mapping[Kind, Collection[int]]  # The hashes of the only tenants or sessions to count.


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
    return Reading(query, to_rank=_source(kind, only))


def _source(kind: Kind, only: Only) -> Kind:
    """Whose rows are read. Only those of sessions have both keys."""
    return "session" if "session" in only else kind


def rank(reading: Reading, kind: Kind, order: Order, only: Only, offset: int, limit: int) -> Ranking:
    wanted = {key: numbers_of(key, list(hashes)) for key, hashes in only.items()}
    source = _source(kind, only)
    if source in wanted and len(wanted[source]) <= FEW:
        rows = _only(reading.rows(source, wanted[source].tolist()), wanted)
        entries = _entries(reading, kind, rows, np.unique(rows[kind]).tolist(), order)
        return Ranking(len(entries), entries[offset : offset + limit])

    scores = _scores(reading, source, kind, order, wanted, offset + limit)
    page = scores.numbers[smallest(scores.values, offset + limit)[offset:]].tolist()
    rows = _only(reading.rows(source, page if source == kind else wanted[source].tolist()), wanted | {kind: page})
    return Ranking(scores.total, _entries(reading, kind, rows, page, order))


def _only(rows: Rows, wanted: Mapping[Kind, Column | list[int]]) -> Rows:
    for key, allowed in wanted.items():
        rows = take(rows, np.isin(rows[key], allowed))
    return rows


def _scores(
    reading: Reading, source: Kind, kind: Kind, order: Order, wanted: Mapping[Kind, Column], needed: int
) -> Scores:
    """Of at least the first `needed` in order."""
    if kind == "session" and not wanted and (scores := weigh_shortlists(reading, order, needed)):
        return scores
    scales = Scales(reading, kind, order)
    only = {key: flags_of(numbers, 1 + last_number(key)) for key, numbers in wanted.items()}
    if source == "tenant":
        return scales.scores(weigh_bundles(reading, scales, only))
    if "tenant" in only:
        return scales.scores_of_few(list(scales.weigh(source, _sessions_of(reading, only["tenant"]), only)))
    return scales.scores(scales.weigh(source, [storage.Pieces(it) for it in reading.slices], only))


def _sessions_of(reading: Reading, is_tenant_wanted: Column) -> list[storage.Pieces]:
    with storage.streamed(reading.slices, "session.tenant") as stream:
        rows = [np.flatnonzero(is_tenant_wanted.take(tenants)) for [tenants] in stream]
    return [storage.Pieces.around(slice_, own, own + 1) for slice_, own in zip(reading.slices, rows, strict=True)]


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

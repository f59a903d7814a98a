"""Bundles, shortlists and fences read few rows, and give the ranking of the single requests."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import pytest
from django.db import connection
from django.http import QueryDict

from dashboard.customers import packing, reading, scales, shortcuts, shortlisting, slices, storage
from dashboard.customers.models import Slice
from dashboard.customers.ranking import rank, read_for
from dashboard.customers.reading import Reading
from dashboard.customers.scales import Scales
from dashboard.customers.shortcuts import weigh_bundles, weigh_shortlists
from dashboard.customers.weights import EVERY_ORDER, Order
from dashboard.reports.query import UsageQuery
from dashboard.reports.requests import list_requests
from ingest.prices.models import ExchangeRate
from ingest.usage.access import FULL_ACCESS, Access
from ingest.usage.erasure import erase_tenant
from ingest.usage.hashing import identity_hasher, pseudonym
from tests.support.corrections import delete, relabel
from tests.support.customers import id_of, ids, ranked, sum_up
from tests.support.ledger import event, usage

MONDAY = datetime(2026, 10, 26, tzinfo=UTC)
QUERIES = [
    ("", FULL_ACCESS),
    ("region=north", FULL_ACCESS),
    ("region=north&prompt=p", FULL_ACCESS),
    ("app=a&app=c&from=2026-10-27T05:00:00Z", FULL_ACCESS),
    ("model=unpriced", FULL_ACCESS),
    ("currency=EUR&prompt=q", FULL_ACCESS),
    ("", Access(frozenset({"b"}))),
]


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr(shortlisting, "LISTED_PER_LINE", 2)
    monkeypatch.setattr(shortlisting, "LISTED_OVERALL", 4)
    monkeypatch.setattr(scales, "FEW_SHARE", 0.5)
    monkeypatch.setattr(storage, "SMALL_GAP", 3)
    for module in (packing, reading):
        monkeypatch.setattr(module, "FENCE_STEP", 4)


def query_of(params="", access=FULL_ACCESS):
    return UsageQuery.from_params(access, QueryDict(params), "all")


def new_call(rng, number):
    """Most sessions have one request. Some come back on other lines and days, and many have no hit."""
    counts = usage(read=rng.choice([0, rng.randrange(90_000)]), write=rng.randrange(9_000), output=rng.randrange(9_000))
    odd = [{"model": "unpriced"}, {"usage": None}, {"response_cache": {"kind": "exact", "result": "hit"}}]
    return event(
        **{
            "id": str(number),
            "timestamp": MONDAY + timedelta(days=9) * rng.random(),
            "tenant": rng.choice([None, *"ABCDEFGH"]),
            "session": rng.choice([None, f"long-{rng.randrange(40)}", *[number] * 8]),
            "app": rng.choice("aabc"),
            "prompt": rng.choice("ppq"),
            "region": rng.choice(["north", "north", "south"]),
            "usage": counts,
        }
        | rng.choice([*odd, *[{}] * 20])
    )


def make_history(ledger, rng):
    ledger.send(new_call(rng, number) for number in range(1_200))
    sum_up(ledger)
    ledger.send(new_call(rng, number) for number in range(1_200, 1_230))
    delete(ledger, ids=list(map(str, range(10))))
    relabel(ledger, {"prompt": "q"}, ids=list(map(str, range(10, 30))))
    erase_tenant("A", "test")
    for day, rate in (("2026-10-01", 1), ("2026-10-29", 2), ("2026-11-02", 4)):
        ExchangeRate.objects.create(day=day, base="EUR", quote="USD", rate=rate)
    sum_up(ledger)


def test_every_ranking_of_merged_slices_is_that_of_the_unmerged(ledger, monkeypatch):
    monkeypatch.setattr(slices, "MOST_EVENTS", 60)
    make_history(ledger, random.Random(1))
    some_tenants = {"tenant": [identity_hasher()(name) for name in "BC"]}

    certain = []
    for (params, access), kind in product(QUERIES, ("tenant", "session")):
        query = query_of(params, access)
        merged, unmerged = read_for(query, kind, {}), Reading(query)
        assert any(slice_.grain for slice_ in merged.slices)
        for order, page in product(EVERY_ORDER, [(0, 3), (5, 20)]):
            assert rank(merged, kind, order, {}, *page) == rank(unmerged, kind, order, {}, *page), (params, order)
            if kind == "session":
                certain.append(weigh_shortlists(merged, order, sum(page)) is not None)
        assert rank(merged, kind, Order(), some_tenants, 0, 9) == rank(unmerged, kind, Order(), some_tenants, 0, 9)

        requests = defaultdict(int)
        for each in list_requests(query, count=2_000):
            requests[pseudonym(getattr(each.event, kind)) or None] += 1
        assert rank(merged, kind, Order(), {}, 0, 1).count == len(requests)
        entries = rank(merged, kind, Order(), {}, 0, 2_000).entries
        assert {entry.who.id: entry.figures["requests"] for entry in entries} == requests
    assert min(certain.count(True), certain.count(False)) > 20  # Both ways were tried.


def test_a_common_value_is_weighed_from_one_item_for_each_tenant(ledger):
    calls = product(range(3), "AB", ("north", "south"), "pqr")
    ledger.send(event(timestamp=MONDAY + timedelta(day), tenant=t, region=r, prompt=p) for day, t, r, p in calls)
    sum_up(ledger)

    for params, items in {"": 2, "region=north": 2, "prompt=p&prompt=q": 4, "region=north&prompt=p": 2}.items():
        found = read_for(query_of(params), "tenant", {})
        assert sum(it.rows for it in weigh_bundles(found, Scales(found, "tenant", Order()), {})) == items


@pytest.mark.parametrize("most_straddlers", [0, shortcuts.MOST_STRADDLERS])
def test_a_session_that_is_on_no_shortlist_can_still_be_the_costliest(ledger, monkeypatch, most_straddlers):
    monkeypatch.setattr(shortcuts, "MOST_STRADDLERS", most_straddlers)
    for week in range(3):
        for day in range(3):
            time = MONDAY + timedelta(days=day, weeks=week)
            ledger.send(
                event(timestamp=time, session=f"{time} {extra}", usage=usage(output=1_000 + extra))
                for extra in range(4)
            )
        ledger.send([event(timestamp=time, session="steady", usage=usage(output=500))])

    answer = ranked(ledger, "sessions", limit=1, to="2026-11-16")

    assert Slice.merged.filter(grain="week").count() == 3
    assert (ids(answer), answer["count"]) == ([id_of("steady")], 37)


def test_an_error_while_weighing_leaves_the_connection_free(ledger, monkeypatch):
    ledger.send([event(tenant="A")])
    sum_up(ledger)
    monkeypatch.setattr(scales, "last_number", lambda kind: 0)

    with pytest.raises(IndexError) as error:
        rank(Reading(query_of()), "tenant", Order(), {}, 0, 1)

    assert error.traceback  # It holds the frames that were reading.
    assert not connection.connection.lock.locked()


def test_pieces_hold_the_runs_and_small_gaps_between_them():
    pieces = storage.Pieces.around(Slice(), np.array([0, 0, 4, 20]), np.array([2, 2, 6, 21]))
    assert pieces.cut_from(np.arange(30)).tolist() == [0, 1, 2, 3, 4, 5, 20]

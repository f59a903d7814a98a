"""Merged slices make a ranking quicker, and never change it."""

import random
from datetime import UTC, date, datetime, timedelta

import pytest
from django.http import QueryDict

from dashboard.customers import jobs, merging
from dashboard.customers.models import Slice
from dashboard.customers.ranking import rank, read_for
from dashboard.customers.reading import Reading
from dashboard.customers.weights import EVERY_ORDER, Order
from dashboard.reports.query import UsageQuery
from ingest.prices.models import ExchangeRate
from ingest.usage.access import FULL_ACCESS
from ingest.usage.erasure import erase_tenant
from tests.support.customers import id_of, ids, ranked, sum_up
from tests.support.ledger import event, usage

FIRST_DAY = datetime(2026, 9, 28, 9, tzinfo=UTC)


@pytest.fixture
def history(ledger):
    """Every other day of six weeks, with unpriced requests, missing usage and hits on a response cache."""
    rng, events = random.Random(1), []
    for day in range(0, 42, 2):
        for tenant in rng.sample([None, *"ABCDEF"], 4):
            counts = usage(read=rng.randrange(9_000), write=rng.randrange(900), output=rng.randrange(900))
            odd = rng.choice(
                [{"model": "own"}, {"usage": None}, {"response_cache": {"kind": "exact", "result": "hit"}}]
            )
            call = {"tenant": tenant, "timestamp": FIRST_DAY + timedelta(day), "usage": counts}
            events += [event(**call), event(**call | odd)]
    ledger.send([*events, event(tenant="unpriced", model="own", timestamp=FIRST_DAY + timedelta(8))])
    sum_up(ledger)


def query_of(params):
    return UsageQuery.from_params(FULL_ACCESS, QueryDict(params), "all")


def grains_read(params):
    """It also checks that every ranking is that of the unmerged slices."""
    query = query_of(params)
    merged, unmerged = read_for(query, "tenant", {}), Reading(query)
    for order in EVERY_ORDER:
        assert rank(merged, "tenant", order, {}, 1, 5) == rank(unmerged, "tenant", order, {}, 1, 5)
    assert rank(merged, "tenant", Order(), {}, 0, 20) == rank(unmerged, "tenant", Order(), {}, 0, 20)
    assert merged.left_out == 0
    return {slice_.grain for slice_ in merged.slices}


def test_a_ranking_reads_the_longest_periods_that_fit_unless_it_needs_days(history):
    ExchangeRate.objects.create(day="2026-10-01", base="EUR", quote="USD", rate=2)

    assert "month" in grains_read("")
    assert grains_read("from=2026-10-03") == {"", "week"}
    assert grains_read("model=own") == grains_read("")
    assert grains_read("currency=EUR") == {""}


def test_a_slice_that_is_too_large_for_details_serves_only_all_tenants(ledger, history, monkeypatch):
    Slice.merged.all().delete()
    monkeypatch.setattr(merging, "MOST_DETAIL", 0)
    sum_up(ledger)

    assert "month" in grains_read("")
    assert grains_read("model=own") == {""}
    assert not any(slice_.grain for slice_ in read_for(query_of(""), "session", {}).slices)


def test_a_month_has_no_details_if_a_week_of_nothing_but_response_cache_hits_has_none(ledger, monkeypatch):
    hit = {"tenant": "hit", "response_cache": {"kind": "exact", "result": "hit"}}
    ledger.send(event(timestamp=f"2026-10-{day:02}T09:00:00Z", **hit) for day in (5, 6, 7))
    with monkeypatch.context() as patch:
        patch.setattr(merging, "MOST_DETAIL", 0)
        sum_up(ledger)
    ledger.send(event(timestamp=f"2026-10-{day}T09:00:00Z") for day in (12, 19, 26))
    sum_up(ledger)

    assert not Slice.merged.get(grain="month").is_detailed


def test_a_late_event_counts_before_and_after_its_month_is_merged_again(ledger, history):
    ledger.send([event(tenant="late", timestamp="2026-10-13T09:00:00Z", usage=usage(output=900_000))])
    ledger.roll_up()
    jobs.work_while_intake_is_calm()
    assert "month" not in grains_read("from=2026-10-01&to=2026-11-01")

    jobs.merge_while_intake_is_calm()

    assert grains_read("from=2026-10-01&to=2026-11-01") == {"month"}
    assert ids(ranked(ledger))[0] == id_of("late")


def test_an_erased_tenant_leaves_the_merged_slices_at_once(ledger, history):
    assert Slice.merged.filter(grain="month", day=date(2026, 10, 1)).exists()
    count = ledger.get("tenants").json()["count"]

    erase_tenant("A", "test")

    assert ledger.get("tenants").json()["count"] == count - 1

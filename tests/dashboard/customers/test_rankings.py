from datetime import date, timedelta

import numpy as np
import pytest
from django.core.management import call_command
from django.http import QueryDict
from django.utils import timezone

from dashboard.customers import jobs, ranking, slices
from dashboard.customers.models import Session, Slice, Tenant
from dashboard.customers.ranking import rank
from dashboard.customers.reading import Reading
from dashboard.customers.scales import smallest
from dashboard.customers.weights import Order
from dashboard.reports.query import UsageQuery
from ingest.changes.log import take_unread
from ingest.changes.models import Consumer
from ingest.prices.models import ExchangeRate
from ingest.rollups import freezing
from ingest.usage.access import Access
from ingest.usage.models import Event
from tests.support.customers import id_of, ids, ranked, sum_up
from tests.support.ledger import event, usage

OCTOBER = "2026-10-05T09:30:00Z"


def spend(tenant, dollars, **fields):
    return event(tenant=tenant, usage=usage(output=dollars * 100_000 // 15 * 10), **fields)


@pytest.fixture
def drop_october(monkeypatch):
    def drop():
        monkeypatch.setattr(freezing, "GRACE", timedelta())
        freezing.freeze(date(2026, 10, 1))
        freezing.drop_frozen_events()
        assert not Event.objects.filter(timestamp__month=10).exists()

    return drop


def test_tenants_come_costliest_first_with_their_names_and_exact_money(ledger):
    named = {"tenant": "acme", "tenant_name": "Acme", "session": "s"}
    ledger.send([event(**named), event(**named), spend(42, 15), event(usage=usage(input=1))])

    answer = ranked(ledger)

    shown = [(row["id"], row["name"], row["requests"], row["cost"], row["savings"]) for row in answer["results"]]
    assert shown == [
        (id_of(42), None, 1, "15", "0"),
        (id_of("acme"), "Acme", 2, "0.01056", "0.01134"),
        (None, None, 1, "0.000003", "0"),
    ]
    assert (answer["count"], answer["results"][1]["hit_rate"]) == (3, 2100 / 2150)
    [session] = ranked(ledger, "sessions", session="s")["results"]
    assert (session["id"], session["name"], session["tenant_id"]) == (id_of("s"), "Acme", id_of("acme"))


@pytest.mark.parametrize("few", [0, ranking.FEW], ids=["as if many were asked for", "as few"])
def test_one_is_found_by_the_value_that_the_app_sends_or_by_its_pseudonym(ledger, monkeypatch, few):
    monkeypatch.setattr(ranking, "FEW", few)
    ledger.send([spend("a", 45, session="x"), spend("a", 30, session="y"), spend("b", 15, session="y"), spend(7, 60)])

    assert ids(ranked(ledger, tenant="7")) == [id_of(7)]
    assert ids(ranked(ledger, tenant=["b", "a", "nobody"])) == [id_of("a"), id_of("b")]
    second = ranked(ledger, tenant=["b", "a"], offset=1, limit=1)
    assert (ids(second), second["count"]) == ([id_of("b")], 2)
    assert ids(ranked(ledger, tenant_id=id_of("b"))) == [id_of("b")]
    assert ranked(ledger, tenant="nobody")["results"] == []
    assert [row["cost"] for row in ranked(ledger, "sessions", tenant="a")["results"]] == ["45", "30"]
    assert [row["cost"] for row in ranked(ledger, session="y")["results"]] == ["30", "15"]


@pytest.mark.parametrize("order", ["highest", "lowest"])
@pytest.mark.parametrize("figure", ["cost", "savings", "hit_rate"])
def test_an_unknown_figure_comes_last_and_is_not_zero(ledger, figure, order):
    losing = event(tenant="losing", usage=usage(write=9_000))
    ledger.send([event(tenant="unknown", usage=None), losing, event(tenant="saving")])

    [last] = ranked(ledger, sort=figure, order=order, offset=2, limit=1)["results"]

    assert (last["id"], last[figure]) == (id_of("unknown"), None)


def test_each_days_exchange_rate_decides_the_order(ledger):
    ledger.add_price(provider="own", model="m", currency="EUR", input="1", output="15")
    in_euros = {"provider": "own", "model": "m"}
    ledger.send([spend("early", 30, timestamp=OCTOBER, **in_euros), spend("late", 15, **in_euros), spend("usd", 45)])
    assert "No exchange rate from EUR" in ranked(ledger)["warnings"][0]

    for day, rate in (("2026-10-05", 1), ("2026-12-01", 4)):
        ExchangeRate.objects.create(day=day, base="EUR", quote="USD", rate=rate)

    pages = [ranked(ledger, limit=1, offset=offset)["results"][0] for offset in range(3)]
    assert [(row["id"], row["cost"]) for row in pages] == [
        (id_of("late"), "60"),
        (id_of("usd"), "45"),
        (id_of("early"), "30"),
    ]


def test_a_limited_reader_gets_only_their_apps_money_and_names(ledger):
    theirs = {"app": "theirs", "tenant_name": "Secret"}
    ledger.send([spend("shared", 15, app="mine"), spend("shared", 30, **theirs), spend("other", 45, **theirs)])
    sum_up(ledger)

    reading = Reading(UsageQuery.from_params(Access(frozenset({"mine"})), QueryDict(), "all"))
    found = rank(reading, "tenant", Order(), {}, 0, 10)

    assert [(entry.who, entry.figures["cost"]) for entry in found.entries] == [((id_of("shared"), None), 15)]
    assert found.count == 1


def test_after_an_upgrade_the_job_fills_in_history_and_the_answer_says_so_meanwhile(ledger):
    ledger.send([spend("a", 15, timestamp=OCTOBER), spend("b", 30)])
    ledger.roll_up()
    take_unread(Consumer.CUSTOMERS)  # The older version kept no log for this job.

    waiting = ledger.get("tenants").json()
    assert waiting["pending"]
    assert "lack 2 of 2 requests" in waiting["warnings"][0]

    jobs.work_while_intake_is_calm()
    done = ledger.get("tenants").json()
    assert (done["pending"], done["warnings"], ids(done)) == (False, [], [id_of("b"), id_of("a")])


def test_a_slice_that_keeps_changing_rests_and_is_pending_meanwhile(ledger, monkeypatch):
    monkeypatch.setattr(jobs, "REST", 100_000)
    for is_resting in (False, True):
        ledger.send([event(tenant="a")])
        ledger.roll_up()
        jobs.work_while_intake_is_calm()
        assert ledger.get("tenants").json()["pending"] == is_resting


def test_sums_outlive_their_events_and_can_still_be_erased(ledger, drop_october):
    old = {"timestamp": OCTOBER, "tenant_name": "Named"}
    ledger.send([spend("go", 15, session="own", **old), spend("go", 15, session="both", **old)])
    ledger.send([spend("stay", 45, session="both", **old)])
    before = ranked(ledger)["results"]
    drop_october()
    Slice.objects.update(is_stale=True)

    assert ranked(ledger)["results"] == before
    by_the_hour = ranked(ledger, **{"from": "2026-10-05T09:00:00Z"})
    assert (by_the_hour["from"], by_the_hour["results"]) == ("2026-10-05T00:00:00Z", before)

    call_command("erase_tenant", "go")

    for path, kept in (("tenants", "stay"), ("sessions", "both")):
        rows = ranked(ledger, path)["results"]
        assert [(row["id"], row["name"], row["cost"]) for row in rows] == [
            (id_of(kept), "Named", "45"),
            (None, None, "30"),
        ]
    assert (Tenant.objects.count(), Session.objects.count()) == (1, 1)


def test_a_month_dropped_before_the_upgrade_is_named_as_left_out(ledger, drop_october):
    ledger.send([spend("a", 15, timestamp=OCTOBER), spend("b", 30)])
    ledger.roll_up()
    drop_october()

    answer = ranked(ledger)

    assert ids(answer) == [id_of("b")]
    assert "lack 1 of 2 requests, which retention dropped" in answer["warnings"][0]


def test_recent_hours_are_joined_into_a_day_once_they_are_old(ledger, monkeypatch):
    yesterday = (timezone.now() - timedelta(1)).replace(hour=3)
    ledger.send(spend("a", 15, timestamp=yesterday + timedelta(hours=hours)) for hours in range(3))
    before = ranked(ledger)["results"]
    assert Slice.objects.filter(requests__gt=0).count() == 3

    monkeypatch.setattr(slices, "RECENT", timedelta())

    assert ranked(ledger)["results"] == before
    assert Slice.objects.get().requests == 3


def test_days_are_cut_again_in_a_new_time_zone(ledger, settings):
    ledger.send([spend("a", 15, timestamp="2026-12-01T20:00:00Z")])
    assert ranked(ledger, to="2026-12-02")["count"] == 1

    settings.TIME_ZONE = "Asia/Kolkata"

    assert ranked(ledger, **{"from": "2026-12-02"})["count"] == 1
    assert Slice.objects.get(requests=1).day == date(2026, 12, 2)


def test_a_page_of_many_is_that_of_a_full_stable_sort():
    values = np.append(np.random.default_rng(1).integers(0, 400, 20_000), np.full(500, np.inf))
    for count in (1, 50, 203, 204, 30_000):
        assert smallest(values, count).tolist() == np.argsort(values, kind="stable")[:count].tolist()


def test_a_bad_parameter_is_named(ledger):
    bad = {"sort": "name", "order": "up", "limit": "0", "offset": "-1", "tenant_id": "acme", "session": ""}
    for name, value in bad.items():
        answer = ledger.get("tenants", **{name: value})
        assert (answer.status_code, list(answer.json())) == (400, [name])

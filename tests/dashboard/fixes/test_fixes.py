"""The true saving is the cost of the same simulated arrivals without the fix, less their cost with it."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.test import Client

from dashboard.accounts.models import User
from dashboard.demo.simulator import Segment, Workload, simulate
from dashboard.finance.closing import close_month
from dashboard.fixes.measuring import measure_all
from dashboard.fixes.models import TrackedFix
from ingest.audit.models import AuditEntry
from ingest.prices.book import PriceBook
from ingest.prices.rates import Product, cost_of
from tests.support.diagnosis import diagnose

START = datetime(2026, 11, 1, tzinfo=UTC)
JOB = Workload(every_seconds=720)
STEADY = Workload(every_seconds=240, segments=(Segment("system", 8_000),))
DRIFTING = (Segment("system", 8_000, drift="request"),)
HALF_PRICE = {"input": "1.5", "cache_read": "0.15", "write_5m": "1.875", "write_1h": "3", "output": "7.5"}


def day(number):
    return START + timedelta(days=number)


def send(ledger, *workloads, days=3):
    diagnose(ledger, [call.event for call in simulate(workloads, START, day(days))])


def true_cost(workload, first=2, end=3):
    book, product = PriceBook.load(), Product(workload.endpoint.provider, workload.endpoint.model)
    calls = (call for call in simulate([workload], START, day(end)) if call.at >= day(first).timestamp())
    return sum(
        cost_of(it.tokens, book.rates_at(product, datetime.fromtimestamp(it.at, UTC), it.tokens.prompt)).total
        for it in calls
    )


def patch(ledger, fix_id, query="", **changes):
    return ledger.client.patch(f"/api/v1/fixes/{fix_id}?{query}", changes, "application/json")


def mark_done(ledger, kind, on=1):
    """As it was recommended on the day before."""
    query = f"from={day(on - 1).date()}&to={day(on).date()}"
    [fix] = [it for it in ledger.client.get(f"/api/v1/fixes?{query}").json()["results"] if it["kind"] == kind]
    return patch(ledger, fix["id"], query, state="done", done_on=str(day(on).date())).json()


def realised(fix):
    return Decimal(fix["outcome"]["realised_saving"])


FIXES = {
    "change_ttl": (JOB, {"ttl": "1h"}),
    "turn_on": (replace(STEADY, caching=False), {"caching": True}),
    "turn_off": (
        replace(STEADY, segments=(Segment("system", 8_000, per_tenant=True),), tenants=10**6, prefix_scope="private"),
        {"caching": False},
    ),
    "stable_prefix": (replace(STEADY, segments=DRIFTING), {"segments": STEADY.segments, "version": "v2"}),
    "warm_up": (Workload(every_seconds=7_200, burst=10, burst_seconds=0.2), {"warm_up": True}),
    "padded": (replace(STEADY, segments=(Segment("system", 700),)), {"segments": (Segment("system", 1_024),)}),
}


@pytest.mark.parametrize("kind", FIXES)
def test_the_realised_saving_is_the_true_one_though_volume_grows_and_prices_fall(ledger, kind):
    broken, repair = FIXES[kind]
    broken = broken.then(day(1.8), every_seconds=broken.every_seconds * 0.75)
    fixed = broken.then(day(1.5), **repair)
    ledger.add_price(model="claude-sonnet-4-6", effective_from=day(2.5), **HALF_PRICE)
    send(ledger, fixed)
    fix, truth = mark_done(ledger, kind), true_cost(broken) - true_cost(fixed)
    assert fix["outcome"]["verdict"] == "paid"
    assert realised(fix) == pytest.approx(truth, rel=Decimal("0.03"))
    assert Decimal(fix["outcome"]["predicted_saving"]) == pytest.approx(truth, rel=Decimal("0.1"))


@pytest.mark.parametrize("kind", ["change_ttl", "padded"])
def test_a_fix_that_was_not_made_gets_no_credit_for_less_traffic_or_a_lower_price(ledger, kind):
    broken = FIXES[kind][0]
    ledger.add_price(model="claude-sonnet-4-6", effective_from=day(1.5), **HALF_PRICE)
    send(ledger, broken.then(day(1.5), every_seconds=broken.every_seconds * 1.1))
    fix = mark_done(ledger, kind)
    assert (fix["outcome"]["verdict"], round(realised(fix), 2)) == ("no_saving", 0)


@pytest.mark.parametrize("kind", ["stable_prefix", "warm_up", "padded"])
def test_longer_questions_after_a_fix_are_not_taken_for_a_saving(ledger, kind):
    broken, repair = FIXES[kind]
    broken = broken.then(day(1.8), message_tokens=20_000)
    fixed = broken.then(day(1.5), **repair)
    send(ledger, fixed)
    truth = true_cost(broken) - true_cost(fixed)
    [month] = TrackedFix.objects.get(pk=mark_done(ledger, kind)["id"]).outcome().months
    assert month.saving == pytest.approx(truth, rel=Decimal("0.03"))


def test_hits_that_more_traffic_would_have_brought_anyway_are_not_credited(ledger):
    send(ledger, JOB.then(day(1.5), ttl="1h", every_seconds=240))
    fix = mark_done(ledger, "change_ttl")
    assert (fix["outcome"]["verdict"], realised(fix)) == ("no_saving", 0)


def test_two_fixes_of_one_prompt_share_the_saving(ledger):
    broken = replace(JOB, segments=DRIFTING, per_hour=30, every_seconds=None)
    once = broken.then(day(1.5), segments=STEADY.segments, version="v2")
    twice = once.then(day(3.5), ttl="1h")
    send(ledger, twice, days=5)
    first, second = mark_done(ledger, "stable_prefix"), mark_done(ledger, "change_ttl", on=3)
    first = ledger.get(f"fixes/{first['id']}").json()
    both = true_cost(broken, end=5) - true_cost(twice, end=5)
    assert realised(second) == pytest.approx(true_cost(once, 4, 5) - true_cost(twice, 4, 5), rel=Decimal("0.03"))
    assert realised(first) + realised(second) == pytest.approx(both, rel=Decimal("0.01"))

    patch(ledger, second["id"], done_on=first["done_on"])
    same_day = {it["kind"]: it["outcome"] for it in ledger.get("fixes/tracked").json()["results"]}
    assert same_day["change_ttl"]["verdict"] == "cannot_tell"
    assert Decimal(same_day["stable_prefix"]["realised_saving"]) == pytest.approx(both, rel=Decimal("0.01"))


def test_a_sound_version_that_runs_beside_the_fixed_one_is_not_credited(ledger):
    broken, repair = FIXES["stable_prefix"]
    fixed = broken.then(day(1.5), **repair)
    send(ledger, fixed, replace(STEADY, version="other"))
    truth = true_cost(broken) - true_cost(fixed)
    assert realised(mark_done(ledger, "stable_prefix")) == pytest.approx(truth, rel=Decimal("0.03"))


@pytest.mark.parametrize(("before", "after", "said"), [(1_800, 720, "There were 48."), (720, 1_800, "have been 48.")])
def test_with_too_little_traffic_it_cannot_tell(ledger, before, after, said):
    send(ledger, Workload(every_seconds=before).then(day(1.5), ttl="1h", every_seconds=after))
    outcome = mark_done(ledger, "change_ttl")["outcome"]
    assert (outcome["verdict"], outcome["realised_saving"]) == ("cannot_tell", None)
    assert outcome["doubt"].endswith(said)


def test_a_tracked_fix_leads_to_its_prompt(ledger):
    send(ledger, JOB, days=1)
    [fix] = ledger.get("fixes").json()["results"]
    browser = Client()
    browser.force_login(User.objects.create(username="engineer", role="on_call"))
    browser.post(f"/misses/fixes/{fix['id']}/?period=all", {"owner": "Payments"})
    assert f'prompt={fix["prompt"]}"' in browser.get("/misses/fixes/").text


def test_each_step_has_one_effect_and_can_be_taken_back(ledger):
    send(ledger, JOB, days=1)
    browser = Client()
    browser.force_login(User.objects.create(username="engineer", role="on_call"))

    def recommended():
        return [(it["kind"], it["owner"]) for it in ledger.get("fixes").json()["results"]]

    [fix] = ledger.get("fixes").json()["results"]
    page = f"/misses/fixes/{fix['id']}/?period=all"
    assert fix["id"] in browser.get("/cards/fixes/?period=all").text
    for changes, expected in [
        ({"owner": "<b>Payments"}, [("change_ttl", "<b>Payments")]),
        ({"state": "dismissed"}, [("turn_off", "")]),
        ({"state": "done", "done_on": "2026-11-02"}, []),
        ({"state": "open"}, [("change_ttl", "<b>Payments")]),
        ({"owner": ""}, [("change_ttl", "")]),
    ]:
        for _ in range(2):
            assert "<b>" not in browser.post(page, changes, follow=True).text
        assert recommended() == expected
    assert AuditEntry.objects.filter(action="fix.changed").count() == 5
    assert "owner none; state open" in browser.get("/audit-log/").text
    assert ledger.get("fixes/tracked").json() == {"results": []}

    for wrong in ({"state": "done", "done_on": "2099-01-01"}, {"done_on": "2026-11-02"}, {"state": "x"}, {"ownr": ""}):
        assert patch(ledger, fix["id"], **wrong).status_code == 400
    assert patch(ledger, "unknown", state="done").status_code == 404


def test_the_statement_lists_the_saving_without_adding_it_and_keeps_what_was_signed(ledger):
    fixed = JOB.then(day(1.5), ttl="1h")
    events = [call.event for call in simulate([fixed], START, day(4))]
    diagnose(ledger, events[:-120])
    assert "fixes" not in ledger.get("statements/2026-11").json()["statement"]
    fix = mark_done(ledger, "change_ttl")
    diagnose(ledger, events[-120:])
    measure_all()
    answer = ledger.get("statements/2026-11").json()
    [line] = answer["statement"]["fixes"]
    assert Decimal(line["realised"]) == true_cost(JOB, end=4) - true_cost(fixed, end=4)
    assert answer["net_savings"] == ledger.totals()["savings"]

    close_month(START.date(), "controller")
    patch(ledger, fix["id"], state="open")
    assert ledger.get("statements/2026-11").json()["statement"]["fixes"] == [line]
    browser = Client()
    browser.force_login(User.objects.create(username="auditor", role="viewer"))
    for path in ("", "statement.csv"):
        assert line["fix"] in browser.get(f"/statements/2026-11/{path}").text
    assert browser.get("/statements/2026-11/statement.xlsx").status_code == 200


def test_an_outcome_says_how_many_requests_it_leaves_out_for_lack_of_a_price(ledger, signed_in):
    ledger.add_price(model="claude-sonnet-4-6", effective_from=day(3), currency="CHF", **HALF_PRICE)
    send(ledger, JOB.then(day(1.5), ttl="1h"), days=5)
    fix = mark_done(ledger, "change_ttl")
    assert (fix["outcome"]["requests"], fix["outcome"].get("unpriced_requests")) == (120, 240)
    for path in ("/misses/fixes/", f"/misses/fixes/{fix['id']}/"):
        assert "lack of a price or an exchange rate: 240" in signed_in("viewer").get(path).text

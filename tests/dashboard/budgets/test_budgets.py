"""Budgets, their notices, the spend notice and the digest, on a clock that the tests set."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from math import inf

import pytest
from django.core.cache import cache
from django.utils import timezone

from bench.forecast.backtest import FIRST_REPORTED_SEED, KINDS, forecast_scores, notice_scores
from dashboard.alerts import incidents
from dashboard.alerts.delivery import outbox
from dashboard.alerts.models import Alert, Delivery
from dashboard.budgets.habit import habit_of
from dashboard.budgets.standing import store_oldest
from dashboard.digests.digest import Digest, week_before
from dashboard.digests.sending import queue_due
from ingest.corrections import jobs as corrections
from ingest.teams.models import Team
from tests.support.alerts import evaluate, webhook
from tests.support.ledger import api_client, event, usage

NOON = datetime(2026, 12, 10, 12, tzinfo=UTC)  # A Thursday.


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = NOON

    monkeypatch.setattr(timezone, "now", lambda: Clock.now)
    return Clock


@pytest.fixture
def shop(ledger, clock):
    return ledger.post("teams", {"name": "Shop", "apps": ["shop"]}).json()["id"]


def calls(count, days_ago=0, **fields):
    """Each costs $3."""
    at = (NOON - timedelta(days=days_ago, hours=1)).isoformat()
    usual = {"timestamp": at, "app": "shop", "usage": usage(input=100_000, output=180_000)}
    return [event(**usual | fields) for _ in range(count)]


def run(ledger, clock, *events):
    clock.now += timedelta(seconds=1)
    for batch in events:
        ledger.send(batch)
    ledger.roll_up()
    store_oldest(inf)
    evaluate(ledger)


def told(destination, kind="budget"):
    sent = destination.deliveries.filter(alert__kind=kind, message__event="firing").order_by("pk")
    return [it.message["title"] for it in sent]


def add(ledger, amount, name="Shop", **filters):
    return ledger.post("budgets", {"name": name, "amount": amount, "filters": filters})


def patch(ledger, path, **body):
    assert ledger.client.patch(f"/api/v1/{path}", body, "application/json").status_code == 200


def test_the_forecast_follows_a_cycle_and_a_step_but_not_a_spike():
    week = [10.0] * 5 + [0.0] * 2
    assert habit_of(week * 8).outlook(14).expected[-1] == pytest.approx(100)
    assert habit_of(week * 7 + [2 * day for day in week]).outlook(7).expected[-1] == pytest.approx(100, rel=0.05)
    assert habit_of([10.0] * 55 + [50.0]).usual < 11
    assert habit_of([0, 0, 0, 5, 5]) is None


def test_the_range_allows_that_yesterdays_spike_is_a_step():
    expected, low, high = (path[-1] for path in habit_of([10.0] * 55 + [50.0]).outlook(10))
    assert low < expected < 110
    assert high >= 500


def test_the_backtest_meets_its_targets():
    months = [KINDS["a step every 90 days"](FIRST_REPORTED_SEED + seed) for seed in range(1_000)]
    error, run_rates_error, held = forecast_scores(months)
    assert error <= 2 / 3 * run_rates_error
    assert 0.7 <= held <= 0.9
    assert notice_scores(months)[0] < 0.01


@pytest.mark.parametrize("kind", ["a step every 30 days", "in bursts"])
def test_the_range_holds_for_unsteady_spend_too(kind):
    assert 0.7 <= forecast_scores([KINDS[kind](FIRST_REPORTED_SEED + seed) for seed in range(300)])[2] <= 0.9


def test_bursts_are_forecast_at_their_recent_rate(ledger, clock):
    assert habit_of([90.0, 0, 70, 80, 0, 0, 0, 0, 60] + [0.0] * 30).outlook(20).expected[-1] < 5
    add(ledger, "100")
    run(ledger, clock, [call for ago in (1, 2, 11, 12, 20) for call in calls(1, ago)])
    assert "recent rate" in ledger.get("budgets").json()["results"][0]["warnings"][0]


def test_the_list_says_whether_a_budget_will_hold(ledger, clock, signed_in):
    budget, viewer = add(ledger, "1000").json()["id"], signed_in("viewer")
    run(ledger, clock, calls(1))
    assert "Within budget so far" in viewer.get("/budgets/").text

    run(ledger, clock, *(calls(1, ago) for ago in range(1, 30)))
    [standing] = ledger.get("budgets").json()["results"]
    low, likely, high = (float(standing[name]) for name in ("forecast_low", "forecast", "forecast_high"))
    amounts = {"Used up": 30, "Likely to go over": low, "Could go over": (likely + high) / 2, "On track": high + 1}
    for verdict, amount in amounts.items():
        patch(ledger, f"budgets/{budget}", amount=f"{amount:.2f}")
        assert verdict in viewer.get("/budgets/").text


def test_a_budget_follows_its_team_and_shows_what_it_cannot_count(ledger, clock, shop, signed_in):
    first, again = add(ledger, "100", team="Shop"), add(ledger, "100", team="Shop")
    assert (first.status_code, again.status_code, again.json()["id"]) == (201, 200, first.json()["id"])
    assert add(ledger, "5").status_code == 400
    run(ledger, clock, *(calls(1, ago) for ago in range(30)), calls(2, app="bank") + calls(1, model="unheard-of"))
    patch(ledger, f"teams/{shop}", name="Retail")
    [budget] = ledger.get("budgets").json()["results"]
    assert (budget["spent"], budget["unpriced_requests"], budget["filters"]) == ("30", 1, {"team": ["Retail"]})
    assert float(budget["forecast"]) == pytest.approx(30 + 21.5 * 3, abs=0.01)
    assert budget["runs_out_on"] is None
    assert Decimal(budget["forecast_low"]) < Decimal(budget["forecast"]) < Decimal(budget["forecast_high"])
    assert ledger.client.delete(f"/api/v1/teams/{shop}").status_code == 400
    for path in ("/budgets/", f"/budgets/{budget['id']}/"):
        assert "1 of 11 requests" in signed_in("viewer").get(path).text
    assert "team=Retail" in signed_in("finance").get(f"/budgets/{budget['id']}/change/").text
    form = {"name": "Search", "amount": "9,50", "filters": "tag.feature = search\nmodel_family=gpt-5"}
    assert "$9.50" in signed_in("finance").post("/budgets/new/", form, follow=True).text


def test_bad_budgets_are_refused(ledger, shop):
    for filters in ({"colour": "red"}, {"team": "Nobody"}, {"app": []}, {"app": 1}, {"app": "a\0"}):
        assert list(add(ledger, "1", **filters).json()) == ["filters"]
    for amount in ("0", "-1", "NaN", "1e30"):
        assert list(add(ledger, amount).json()) == ["amount"]


def test_each_notice_comes_once_and_only_to_those_it_concerns(ledger, clock, shop):
    ours, theirs = webhook(team_ids=[shop]), webhook(name="bank", apps=["bank"])
    pk = add(ledger, "60", team="Shop").json()["id"]
    add(ledger, "1", "Company")
    run(ledger, clock, *(calls(1, ago) for ago in range(20)))
    summary = Alert.objects.get(title__contains="Shop is forecast").summary
    assert "It would run out on 20 December." in summary
    assert summary.startswith("$30.00 of $60.00 is spent. The month is forecast to end at about $95, and probably")
    run(ledger, clock, calls(6))
    run(ledger, clock, calls(4))
    incidents.resolve("ops", Alert.objects.get(title__contains="Shop is used up"))
    run(ledger, clock, calls(1))
    states = ("is forecast to run out in", "has reached 80% in", "is used up for")
    assert (told(ours), told(theirs)) == ([f"The budget Shop {state} December" for state in states], [])
    key = api_client(team_ids=[shop])
    assert [it["name"] for it in key.get("/api/v1/budgets").json()["results"]] == ["Shop"]
    assert key.get("/api/v1/alerts", {"kind": "budget"}).json()["count"] == 3
    assert key.delete(f"/api/v1/budgets/{pk}").status_code == 403

    patch(ledger, f"budgets/{pk}", amount="5000")
    run(ledger, clock)
    assert [it.title for it in Alert.objects.open().filter(kind="budget")] == [
        "The budget Company is used up for December"
    ]
    clock.now = datetime(2027, 1, 1, 1, tzinfo=UTC)
    run(ledger, clock)
    assert Alert.objects.get(title__contains="Company is used up").ending == "period_over"
    assert len(told(ours)) == 3


def test_a_notice_ends_when_the_spend_falls_or_the_budget_goes(ledger, clock):
    add(ledger, "3", app="shop")
    gone = add(ledger, "1", "Gone").json()["id"]
    run(ledger, clock, calls(1))
    ledger.client.delete(f"/api/v1/budgets/{gone}")
    order = {"action": "delete", "select": {"app": "shop", "from": "2026-12-01", "to": "2026-12-11"}, "reason": "Test"}
    assert ledger.post("corrections", order).status_code < 300
    corrections.catch_up()
    run(ledger, clock)
    assert sorted(Alert.objects.filter(kind="budget").values_list("ending", flat=True)) == ["recalculated", "removed"]


@pytest.mark.parametrize(
    ("cause", "count", "fields", "days_ago"),
    [("volume", 40, {}, 0), ("model", 5, {"model": "claude-opus-4-1"}, 0), ("volume", 40, {}, 1)],
)
def test_the_spend_notice_says_where_and_why_but_not_for_history(ledger, clock, cause, count, fields, days_ago):
    hook = webhook(apps=["shop"])
    habit = [call for ago in range(days_ago + 1, 21) for call in calls(5, ago, prompt="faq")]
    run(ledger, clock, habit, calls(count, days_ago, prompt="faq", **fields))
    run(ledger, clock)
    summary = Alert.objects.get(kind="unusual_spend").summary
    assert "it rose in shop / faq" in summary
    assert f"The cause: {cause}" in summary
    assert len(told(hook, "unusual_spend")) == (0 if days_ago else 1)


def test_a_day_that_is_not_over_is_compared_with_the_same_hours(ledger, clock):
    evenings = [calls(5, ago, timestamp=NOON + timedelta(days=-ago, hours=8)) for ago in range(1, 16)]
    run(ledger, clock, [call for day in evenings for call in day], calls(1, 7), calls(20))
    assert "it rose in shop (+$57.00). The cause: volume (+$57.00)." in Alert.objects.get(kind="unusual_spend").summary


def test_the_digest_is_queued_once_and_a_teams_has_no_company_figure(ledger, clock, shop, signed_in):
    company, team = webhook(digest=True), webhook(name="shop", digest=True, team_ids=[shop])
    webhook(name="pager")
    add(ledger, "1000", "Everything")
    run(ledger, clock, calls(2, 14) + calls(5, 7) + calls(10, 7, app="bank"))
    Team.objects.update(name="Retail")
    queue_due(clock.now)
    queue_due(clock.now)
    digests = Delivery.objects.exclude(week=None)
    assert digests.count() == 2
    whole, own = (digests.get(destination=it).message["text"] for it in (company, team))
    assert "Cost: $45.00 (week before: $6.00)" in whole
    assert "anthropic, November: $6.00 unreconciled" in whole
    assert "Budget Everything" in whole
    assert "Cost: $15.00 (week before: $6.00)" in own
    assert "volume +$9.00" in own
    assert not any(word in own for word in ("bank", "unreconciled", "Everything"))
    assert "volume +$9.00" in signed_in("viewer").get("/budgets/digest/", {"team": shop}).text
    assert signed_in("viewer").get("/budgets/digest/", {"week": "soon"}).status_code == 400

    clock.now = digests.latest("pk").due_at + timedelta(seconds=1)
    outbox.deliver_due()  # These destinations have no URL, so it fails.
    assert [(it.attempts, it.due_at is not None) for it in digests.all()] == [(1, True)] * 2
    queue_due(NOON + timedelta(weeks=3))
    assert company.deliveries.exclude(week=None).count() == 2


def digest_text(clock):
    digest = Digest(week_before(clock.now))
    cache.clear()  # Tests that share a clock would share their reconciliations.
    try:
        return digest.message(digest.contents())["text"]
    finally:
        cache.clear()


def test_a_week_of_unknown_cost_is_not_said_to_have_fallen(ledger, clock):
    run(ledger, clock, calls(10, 14) + calls(10, 7, model="unheard-of"))
    text = digest_text(clock)
    assert "Cost: – (week before: $30.00)" in text
    assert "−$30.00" not in text


def test_requests_that_lost_their_price_are_not_taken_for_less_volume(ledger, clock):
    run(ledger, clock, calls(10, 14) + calls(2, 7) + calls(6, 7, model="unheard-of"))
    assert "What moved the cost: requests of unknown cost −$18.00, volume −$6.00" in digest_text(clock)


def test_a_provider_whose_requests_have_no_usage_is_not_said_to_cost_nothing(ledger, clock):
    run(ledger, clock, calls(3, 14, usage=None))
    assert "anthropic, November: – unreconciled" in digest_text(clock)


@pytest.mark.parametrize(("status", "badge"), [("ok", "Incomplete"), ("error", "On track")])
def test_a_budget_is_not_on_track_while_its_answered_calls_lack_usage(ledger, clock, signed_in, status, badge):
    pk = add(ledger, "200").json()["id"]
    run(ledger, clock, [call for ago in range(20) for call in calls(1, ago) + calls(9, ago, usage=None, status=status)])
    page = signed_in("viewer").get(f"/budgets/{pk}/").text
    assert badge in page
    assert ("Spent at least" in page) == ("at least $30.00" in digest_text(clock)) == (status == "ok")


def test_the_digest_does_not_say_that_a_budget_of_unknown_spend_has_room(ledger, clock):
    for name in "abc":
        add(ledger, "1000", name, app="shop")
    add(ledger, "1", "Bank", app="bank")
    run(ledger, clock, calls(1) + calls(50, app="bank", model="unheard-of"))
    assert "Other budgets: 1, of which 1 cannot count all spend" in digest_text(clock)


def test_the_digest_says_which_requests_its_savings_leave_out(ledger, clock):
    counts = {"prompt_tokens": 9_000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 8_000}}
    stated = calls(3, 7, provider="openrouter", model="acme/unheard-of", usage=counts | {"cost": 0.5})
    run(ledger, clock, calls(1, 7) + stated)
    assert "Not in the savings, for lack of unit prices: 3 of 4 requests." in digest_text(clock)


def test_the_digest_of_two_weeks_without_usage_gives_no_cost(ledger, clock):
    text = digest_text(clock)
    assert "No request was recorded" in text
    assert "$0.00" not in text


def test_an_amount_in_another_currency_is_refused(ledger):
    budget = {"name": "Shop", "amount": "5000"}
    assert list(ledger.post("budgets", budget | {"currency": "EUR"}).json()) == ["currency"]
    assert ledger.post("budgets", budget | {"currency": "USD"}).status_code == 201

import csv
from datetime import date
from decimal import Decimal

import pytest
from django.http import QueryDict

from dashboard.reports.query import UsageQuery
from dashboard.reports.requests import find_requests, get_request, list_requests
from ingest.prices.models import ExchangeRate
from ingest.usage.access import FULL_ACCESS
from tests.support.ledger import event, usage


def query(text=""):
    return UsageQuery.from_params(FULL_ACCESS, QueryDict(text), default_period="all")


def test_both_sides_of_each_ratio_cover_the_same_requests(ledger):
    ledger.send(
        [
            event(usage=usage(100, 0, 900, 10), quality=1),
            event(usage=usage(100, 900, 0, 10), quality=0.5),
            event(usage=usage(100, 900, 0, 10)),
            event(model="no-price", usage={"promptTokenCount": 1000, "cachedContentTokenCount": 200}),
            event(usage={"prompt_tokens": 1000, "completion_tokens": 0}),
            event(usage=None, status="error"),
            event(response_cache={"kind": "exact", "result": "hit"}),
        ]
    )
    expected = {
        "requests": 6,
        "hit_rate": 0.5,
        "request_hit_rate": 0.75,
        "cold_write_ratio": 1 / 3,
        "write_amplification": 0.5,
        "reuse_per_cold_write": 2,
        "cost": "0.008265",
        "savings": "0.004185",
        "baseline_cost": "0.01245",
        "savings_rate": pytest.approx(0.004185 / 0.01245),
        "savings_per_1k_requests": "1.04625",
        "write_share": 0.3,
        "cost_per_1k_requests": "2.06625",
        "missing_usage_requests": 1,
        "unpriced_requests": 1,
        "unreported_read_requests": 1,
        "unreported_write_requests": 2,
        "error_rate": 1 / 6,
        "quality": 0.75,
        "ttft_p50_ms": None,
    }
    totals = ledger.totals()
    assert {name: totals[name] for name in expected} == expected


def test_money_is_unknown_when_nothing_is_priced_and_zero_when_nothing_was_sent(ledger):
    assert (ledger.totals()["cost"], ledger.totals()["hit_rate"]) == ("0", None)
    ledger.send([event(model="no-price")])
    assert (ledger.totals()["cost"], ledger.totals()["savings"]) == (None, None)


def test_a_stated_charge_beats_the_price_and_does_not_invent_savings(ledger):
    block = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 1000}, "cost": 0.5}
    ledger.send([event(usage=block), event(usage=block, model="no-price")])
    totals = ledger.totals()
    assert (totals["cost"], totals["savings"], totals["savings_per_1k_requests"]) == ("1", "0.0027", "2.7")
    assert (totals["unknown_savings_requests"], totals["unpriced_requests"]) == (1, 0)


def test_each_day_converts_at_its_own_rate_and_a_missing_rate_is_named(ledger):
    ledger.send(event(usage=usage(100_000), timestamp=f"2026-{day}T12:00:00Z") for day in ("10-20", "11-02", "11-20"))
    for day, rate in ((date(2026, 11, 1), "0.9"), (date(2026, 11, 15), "0.8")):
        ExchangeRate.objects.create(day=day, base="USD", quote="EUR", rate=Decimal(rate))
    answer = ledger.metrics("2026-10-01", "2026-12-01", currency="eur")
    assert (answer["currency"], answer["totals"]["cost"], answer["totals"]["unpriced_requests"]) == ("EUR", "0.51", 1)
    assert answer["warnings"] == ["No exchange rate from USD to EUR on 2026-10-20."]


def test_instants_round_outward_and_the_answer_says_so(ledger):
    ledger.send([event()])
    answer = ledger.metrics("2026-12-01T09:45:00Z", "2026-12-01T15:20:00 05:30")
    assert (answer["from"], answer["to"]) == ("2026-12-01T09:00:00Z", "2026-12-01T10:00:00Z")
    assert answer["totals"]["requests"] == 1
    assert "rounded outward" in answer["warnings"][0]


@pytest.mark.parametrize(
    "params",
    [
        {"from": "yesterday"},
        {"from": "2026-02-30"},
        {"to": "9999-12-31"},
        {"to": "2026-12-01", "from": "2026-12-01"},
        {"interval": "fortnight"},
        {"interval": "hour", "period": "30d"},
        {"group_by": "tenant"},
        {"currency": "dollars"},
        {"figures": "cost,price"},
        {"modle": "typo"},
        {"model": "\0"},
    ],
)
def test_a_bad_parameter_is_named(ledger, params):
    response = ledger.get("metrics", **params)
    assert (response.status_code, list(response.json())) == (400, list(params)[:1])


@pytest.mark.parametrize(
    ("text", "start"),
    [("from=2026-11-01&to=2026-12-01", "2026-10-01"), ("from=2026-11-02&to=2026-11-05", "2026-10-30")],
)
def test_the_previous_period_is_in_whole_months_or_days(db, settings, text, start):
    settings.TIME_ZONE = "America/New_York"
    assert query(text).previous_period().start == query(f"from={start}").start


def test_csv_has_every_digit_and_keeps_labels_as_text(ledger):
    ledger.send([event(prompt="=1+1", usage=usage(write=1))])
    ledger.roll_up()
    [row] = csv.DictReader(ledger.get("metrics.csv", group_by="prompt", interval="day").text.splitlines())
    assert (row["period"], row["prompt"], row["savings"], row["quality"]) == ("2026-12-01", "'=1+1", "-0.00000075", "")


def test_the_requests_behind_a_figure_page_newest_first_and_add_up_to_it(ledger):
    times = ["2026-11-03T10:00:00Z", "2026-12-01T09:10:00Z", "2026-12-01T09:10:00Z", "2026-12-01T11:00:00Z"]
    ledger.send(event(id=f"r{n}", timestamp=at, prompt="p", usage=usage(10**n)) for n, at in enumerate(times))
    ledger.send([event(id="unpriced", model="no-price")])
    cost = Decimal(ledger.totals(prompt="p")["cost"])

    first = list_requests(query("prompt=p"), count=2)
    requests = first + list_requests(query("prompt=p"), before=first[-1].position)
    assert [f"{request.event.timestamp:%FT%TZ}" for request in requests] == times[::-1]
    assert sum(request.price.cost for request in requests) == cost
    assert (
        get_request(FULL_ACCESS, first[0].position).event.request_id
        == find_requests(FULL_ACCESS, "r3")[0].event.request_id
        == "r3"
    )
    assert [request.event.request_id for request in list_requests(query(), "unpriced")] == ["unpriced"]


def test_the_limit_on_rows_counts_those_of_the_answer(ledger, monkeypatch):
    monkeypatch.setattr("ingest.limits.RESULT_ROWS", 2)
    ledger.send(event(prompt=prompt, model=model) for prompt in "ab" for model in ("claude-sonnet-4-5", "unpriced"))
    assert [row["requests"] for row in ledger.metrics(group_by="prompt")["rows"]] == [2, 2]
    refusal = ledger.get("metrics", group_by="prompt,model", period="all")
    assert (refusal.status_code, "over 2 rows" in refusal.text) == (400, True)

from decimal import Decimal

import pytest

from ingest.audit.models import AuditEntry
from ingest.prices import changes
from ingest.prices.models import ContractPrice, PriceChange
from tests.support.ledger import api_client, event, read_json_lines, usage

PRICE = {"provider": "anthropic", "model": "claude-sonnet-4-5", "effective_from": "2026-12-01", "input": "2"}
UNCACHED = {"usage": usage(input=100_000)}


def cost(ledger, **params):
    return ledger.totals(**params)["cost"]


def test_a_contract_price_reprices_history_until_it_is_withdrawn(ledger):
    ledger.send([event(**UNCACHED), event(timestamp="2026-11-30T23:59:59Z", **UNCACHED)])
    assert cost(ledger) == "0.6"

    added = ledger.post("prices", PRICE | {"provider": "Claude", "reason": "Order form 7"})
    assert added.status_code == 201
    assert cost(ledger) == "0.5"

    assert ledger.client.delete(f"/api/v1/prices/{added.json()['id']}").status_code == 204
    assert cost(ledger) == "0.6"
    assert ledger.get("prices").json()["results"] == []
    trail = AuditEntry.objects.filter(action__startswith="contract").order_by("id")
    assert [(entry.action, entry.details["reason"]) for entry in trail] == [
        ("contract.added", "Order form 7"),
        ("contract.withdrawn", ""),
    ]


def test_a_price_is_listed_as_it_was_entered(ledger):
    ledger.add_price(input=0.1 + 0.2, cache_write="2.5", cache_write_by_ttl={"1h": 40}, service_tier="Batch")
    (listed,) = ledger.get("prices").json()["results"]
    assert (listed["input"], listed["cache_write"], listed["output"]) == ("0.3", "2.5", None)
    assert listed["cache_write_by_ttl"] == {"5m": "2.5", "1h": "40"}
    assert (listed["service_tier"], listed["entered_by"][:12]) == ("batch", "key test-app")


@pytest.mark.parametrize(
    ("fault", "field"),
    [
        ({"input": "-1"}, "input"),
        ({"input": "NaN"}, "input"),
        ({"input": "1e400"}, "input"),
        ({"input": [1]}, "input"),
        ({"input": None}, "detail"),
        ({"cached_input": "1"}, "cached_input"),
        ({"cache_write_by_ttl": {"2h": "1"}}, "write_2h"),
        ({"cache_write": "1", "cache_write_by_ttl": {"5m": "2"}}, "detail"),
        ({"currency": "dollars"}, "currency"),
        ({"effective_from": "01/12/2026"}, "effective_from"),
        ({"effective_from": "0001-01-01T00:00:00+14:00"}, "effective_from"),
        ({"effective_from": None}, "effective_from"),
        ({"effective_until": "2026-11-01"}, "effective_until"),
        ({"model": "a\0b"}, "detail"),
        ({"model": "\ud800"}, "detail"),
        ({"model": "m" * 300}, "model"),
        ({"above_tokens": 10**12}, "above_tokens"),
    ],
)
def test_a_bad_price_is_refused_by_field(ledger, fault, field):
    response = ledger.post("prices", PRICE | fault)
    assert (response.status_code, list(response.json())) == (400, [field])
    assert not ContractPrice.objects.exists()


def test_a_currency_must_be_named_where_two_could_be_meant(ledger, settings):
    settings.REPORTING_CURRENCY = "EUR"
    assert "USD, EUR" in ledger.post("prices", PRICE).json()["currency"][0]


def test_a_read_key_cannot_change_prices(db):
    assert api_client("read").post("/api/v1/prices", PRICE, content_type="application/json").status_code == 403


def test_an_alias_and_a_discount_price_a_deployment(ledger):
    ledger.send([event(provider="azure", model="prod-chat", tokens={"input": 100_000, "output": 0})])
    assert cost(ledger) is None
    ledger.post("aliases", {"provider": "azure", "name": "prod-chat", "model": "gpt-4o"})
    assert cost(ledger) == "0.25"
    ledger.post("discounts", {"provider": "azure", "percent": 20, "effective_from": "2026-01-01"})
    assert cost(ledger) == "0.2"


def test_a_price_in_yuan_needs_a_rate_for_its_day(ledger):
    ledger.add_price(currency="CNY", input="20")
    ledger.send([event(**UNCACHED)])
    report = ledger.metrics()
    assert report["totals"]["cost"] is None
    assert "CNY to USD on 2026-12-01" in report["warnings"][0]

    rate = {"date": "2026-11-20", "base": "USD", "quote": "cny", "rate": 7}
    assert ledger.post("exchange-rates", [rate, rate | {"rate": 0}]).json().keys() == {"1"}
    assert ledger.post("exchange-rates", rate).status_code == 201
    assert ledger.post("exchange-rates", [rate | {"rate": 8}]).status_code == 201
    assert (cost(ledger), cost(ledger, currency="CNY")) == ("0.25", "2")


def test_a_new_catalogue_is_recorded_once_as_a_change_to_all_of_history(db, monkeypatch):
    changes.record_catalogue()
    assert not PriceChange.objects.filter(applied_at=None).exists()
    monkeypatch.setattr(changes, "catalogue_version", lambda: "genai-prices 9")
    changes.record_catalogue()
    changes.record_catalogue()
    waiting = PriceChange.objects.filter(applied_at=None).values_list("summary", "provider", "effective_from")
    assert list(waiting) == [("genai-prices 9", "", None)]


@pytest.mark.parametrize("contract", [None, {}, {"above_tokens": 200_000}])
def test_reported_costs_hold_at_list_prices_and_with_a_long_context_contract(ledger, samples, contract):
    cases = [case for case in read_json_lines(samples / "cost-cases.jsonl") if case["cost"]]
    for case in cases:
        if case["id"] == "B15" and contract is not None:
            ledger.add_price(model=case["response"]["model"], **case["prices"], **contract)
        labels = {"provider": case["provider"], "prompt": case["id"], "timestamp": f"{case['date']}T02:00:00Z"}
        ledger.send([event(model=None, response=case["response"], **labels)])
    costs = {row["prompt"]: Decimal(row["cost"]) for row in ledger.metrics(group_by="prompt")["rows"]}
    assert costs == {case["id"]: Decimal(case["cost"]) for case in cases}


@pytest.mark.parametrize(
    ("path", "term", "change"),
    [
        ("prices", PRICE, {"input": "9"}),
        ("discounts", {"provider": "anthropic", "percent": "10", "effective_from": "2026-01-01"}, {"percent": "20"}),
        ("aliases", {"provider": "azure", "name": "prod", "model": "gpt-5"}, {"model": "gpt-4o"}),
    ],
)
def test_a_term_is_added_again_only_if_another_has_taken_its_place(ledger, path, term, change):
    first, repeat, other, back = (ledger.post(path, it).json()["id"] for it in (term, term, term | change, term))
    assert first == repeat < other < back

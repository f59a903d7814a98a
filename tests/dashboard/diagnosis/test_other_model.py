from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from django.urls import reverse

from dashboard.demo.simulator import CLAUDE, GEMINI, GPT, GPT_WITH_WRITES, Segment, Workload, simulate
from dashboard.diagnosis.findings import other_model
from ingest.usage.models import Event, FrozenMonth
from tests.support.diagnosis import START, call, cold, hit
from tests.support.ledger import trace_events

HAIKU = replace(CLAUDE, model="claude-haiku-4-5", minimum=4_096)
ENDPOINTS = {"claude": CLAUDE, "haiku": HAIKU, "gpt": GPT, "gpt with writes": GPT_WITH_WRITES, "gemini": GEMINI}
SHAPES = {
    "questions": Workload(per_hour=12),
    "short prefix": Workload(per_hour=20, segments=(Segment("system", 2_500),)),
    "conversations": Workload(per_hour=5, turns=5, segments=(Segment("system", 3_000),), think_seconds=90),
}


def replay(ledger, provider, model, /, **filters):
    ledger.roll_up()
    answer = ledger.get("model-replay", to_provider=provider, to_model=model, **filters)
    assert answer.status_code == 200, answer.content
    return answer.json()


def costs(answer):
    return {option["ttl"]: option["cost"] for option in answer["options"]}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_replay_agrees_with_simulating_the_same_arrivals_at_the_other_model(ledger, shape):
    for name, endpoint in ENDPOINTS.items():
        calls = simulate([replace(SHAPES[shape], endpoint=endpoint)], START, START + timedelta(hours=12))
        ledger.send(it.event | {"app": name, "id": name + it.event["id"]} for it in calls)
    truth = {row["app"]: Decimal(row["cost"]) for row in ledger.metrics(group_by="app")["rows"]}
    errors = {}
    for source in ENDPOINTS:
        for name, to in ENDPOINTS.items():
            answer = replay(ledger, to.provider, to.model, app=source)
            assert Decimal(answer["observed_cost"]) == truth[source]
            errors[source, name] = abs(Decimal(costs(answer)["as_now"]) / truth[name] - 1)
    assert [errors[name, name] for name in ENDPOINTS] == [0] * len(ENDPOINTS)
    assert {pair: float(error) for pair, error in errors.items() if error > 0.01} == {}


def test_a_recorded_trace_at_its_own_model_costs_what_it_did(ledger, samples):
    ledger.send(trace_events(samples, "anthropic-pi"))
    for row in ledger.metrics(group_by="model")["rows"]:
        assert costs(replay(ledger, "anthropic", row["model"], model=row["model"]))["as_now"] == row["cost"]


def test_each_ttl_price_band_and_exchange_rate_applies(ledger):
    ledger.send([cold(n * 1_800, input=0, output=0) for n in range(3)])
    assert costs(replay(ledger, "anthropic", "claude-haiku-4-5")) == {"as_now": "0.0375", "5m": "0.0375", "1h": "0.022"}
    ledger.send([call(0, input=size, output=0, app="long", cohort="control") for size in (100_000, 300_000)])
    assert costs(replay(ledger, "google", "gemini-3.1-pro-preview", app="long")) == {"as_now": "1.4"}  # $2, then $4.
    assert replay(ledger, "google", "gemini-3.1-pro-preview", app="long", currency="EUR")["unpriced_requests"] == 2
    ledger.post("exchange-rates", {"date": "2026-12-01", "base": "USD", "quote": "EUR", "rate": "0.8"})
    assert costs(replay(ledger, "google", "gemini-3.1-pro-preview", app="long", currency="EUR")) == {"as_now": "1.12"}


def test_a_stated_charge_stays_with_its_own_model(ledger):
    usage = {"prompt_tokens": 1_000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 0}, "cost": 0.5}
    ledger.send([call(0, provider="openrouter", model="openai/gpt-4o", usage=usage)])
    own, other = replay(ledger, "openrouter", "openai/gpt-4o"), replay(ledger, "openai", "gpt-4o")
    assert (own["observed_cost"], costs(own), costs(other)) == ("0.5", {"as_now": "0.5"}, {"as_now": "0.0025"})


def test_an_assumed_price_is_counted_and_embeddings_stay_where_they_are(ledger):
    embedding = call(0, provider="openai", model="text-embedding-3-small", usage={"prompt_tokens": 900_000})
    ledger.send([embedding, cold(0), cold(600, model="claude-opus-4-8", service_tier="fast")])
    answer = replay(ledger, "anthropic", "claude-haiku-4-5")
    assert [answer[f"{kind}requests"] for kind in ("", "unpriced_", "assumed_price_")] == [2, 1, 1]


def share_of_all(ledger, answer, option):
    return round(Decimal(option["change"]) * Decimal(ledger.totals()["cost"]) / Decimal(answer["observed_cost"]), 6)


def test_it_says_what_it_left_out(ledger, monkeypatch):
    assert replay(ledger, "openai", "gpt-4o")["observed_cost"] is None
    monkeypatch.setattr(other_model, "MOST_REQUESTS", 2)
    ledger.send([cold(0), hit(60), hit(120)])
    answer = replay(ledger, "openai", "gpt-4o")
    assert (answer["selected_requests"], answer["requests"], answer["from"]) == (3, 2, "2026-12-01T09:01:00Z")
    [option] = answer["options"]
    assert Decimal(option["projected_change"]) == share_of_all(ledger, answer, option) != 0
    unknown = replay(ledger, "openai", "no-such-model")
    assert (unknown["unpriced_requests"], unknown["observed_cost"], unknown["options"]) == (2, None, [])
    assert ledger.get("model-replay", to_provider="openai").json() == {"to_model": ["This field is required."]}


def test_requests_that_retention_dropped_are_projected_too(ledger):
    ledger.send([cold(-86_400), cold(0), hit(60)])
    ledger.roll_up()
    FrozenMonth.objects.create(month="2026-11-01", start="2026-11-01T00:00Z", end="2026-12-01T00:00Z")
    Event.objects.filter(timestamp__lt=START).delete()
    answer = replay(ledger, "openai", "gpt-4o")
    [option] = answer["options"]
    assert Decimal(option["projected_change"]) == share_of_all(ledger, answer, option) != 0
    assert (answer["selected_requests"], answer["requests"], answer["is_sample"]) == (3, 2, True)


@pytest.mark.parametrize(
    ("provider", "model", "extra"),
    [
        ("openrouter", "unlisted", {"cost": 5}),
        ("google", "gemini-2.5-flash", {"prompt_tokens_details": {"audio_tokens": 900}}),
    ],
    ids=["a charge without unit prices", "a media rate"],
)
def test_a_cost_that_cannot_be_replayed_does_not_inflate_the_projection(ledger, monkeypatch, provider, model, extra):
    monkeypatch.setattr(other_model, "MOST_REQUESTS", 2)
    charged = {"provider": provider, "model": model, "usage": {"prompt_tokens": 1_000, "completion_tokens": 0} | extra}
    ledger.send([cold(0), call(1, **charged), cold(3_600), call(3_601, **charged)])
    answer = replay(ledger, "openai", "gpt-4o")
    [option] = answer["options"]
    assert (answer["requests"], answer["unpriced_requests"]) == (1, 1)
    assert Decimal(option["projected_change"]) == 2 * Decimal(option["change"]) != 0


def test_a_projection_says_that_it_leaves_out_older_requests_without_a_price(ledger, signed_in, monkeypatch):
    def page():
        asked = {"to_provider": "openai", "to_model": "gpt-4o", "from": "2026-12-01", "to": "2026-12-02"}
        return signed_in("viewer").get(reverse("model-replay"), asked).text

    monkeypatch.setattr(other_model, "MOST_REQUESTS", 2)
    ledger.send([cold(0), hit(60), hit(120)])
    ledger.roll_up()
    assert "for all</small>" in page()
    assert "The projection leaves out" not in page()

    ledger.send(call(-seconds, model="unlisted") for seconds in (1, 2))
    answer = replay(ledger, "openai", "gpt-4o")
    assert "The projection leaves out 2 of the 5 requests selected" in page()
    assert "for all</small>" not in page()
    assert (answer["unpriced_requests"], answer["unprojected_requests"]) == (0, 2)

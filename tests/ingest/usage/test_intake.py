import gzip
import json
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.test import Client
from django.utils import timezone

from ingest import limits
from ingest.usage.models import ApiKey, Event, Problem, Series
from tests.support.ledger import api_client, event, usage


def as_lines(events):
    return "\r\n\n".join(map(json.dumps, events)).encode()


@pytest.mark.parametrize(
    ("encode", "headers"),
    [
        (lambda events: json.dumps(events).encode(), {}),
        (as_lines, {}),
        (lambda events: b"\xef\xbb\xbf" + as_lines(events), {}),
        (lambda events: gzip.compress(as_lines(events)), {"Content-Encoding": "gzip"}),
    ],
)
def test_a_batch_may_be_an_array_or_lines_plain_or_gzip(ledger, encode, headers):
    answer = ledger.post("events", encode([event(), event()]), headers=headers).json()
    assert answer == {"accepted": 2, "updated": 0, "duplicates": 0, "rejected": [], "warnings": []}
    assert ledger.totals()["cost"] == "0.01056"


def test_one_indented_event_takes_defaults_from_its_response_the_key_and_the_clock(ledger):
    response = {"id": "r1", "model": "claude-sonnet-4-5", "usage": usage(5), "content": [{"text": "secret \ud83d"}]}
    body = json.dumps({"provider": "Anthropic", "response": response}, indent=2).encode()
    assert ledger.post("events", body).json()["accepted"] == 1
    stored = Event.objects.get()
    assert (stored.request_id, stored.series.app, stored.series.provider) == ("r1", "test-app", "anthropic")
    assert timezone.now() - stored.timestamp < timedelta(minutes=1)


@pytest.mark.parametrize("timestamp", ["2011-03-13T12:36:40+05:30", 1300000000, 1300000000000.0])
def test_any_past_date_is_backfilled_in_any_spelling(ledger, timestamp):
    ledger.send([event(timestamp=timestamp)])
    assert ledger.totals("2011-03-13T07:00:00Z", "2011-03-13T08:00:00Z")["requests"] == 1


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"id": None}, "id"),
        ({"model": None}, "model"),
        ({"provider": None}, "provider"),
        ({"provider": " "}, "provider"),
        ({"prompt": 7}, "prompt"),
        ({"prompt": "x" * (limits.LABEL_LENGTH + 1)}, "prompt"),
        ({"region": "a\0b"}, "region"),
        ({"prefix": "\ud800"}, "prefix"),
        ({"segments": {"system": "\0"}}, "segments"),
        ({"timestamp": "2026-12-01T09:30:00"}, "timestamp"),
        ({"timestamp": "2099-01-01T00:00:00Z"}, "timestamp"),
        ({"timestamp": 1e300}, "timestamp"),
        ({"timestamp": "0001-01-01T00:00:00+14:00"}, "timestamp"),
        ({"usage": usage(input=-1)}, "usage.input_tokens"),
        ({"usage": usage(*[limits.TOKENS_PER_REQUEST] * 4)}, "usage"),
        ({"tokens": {"cache_write": 5, "cache_write_by_ttl": {"1h": 6}}}, "tokens.cache_write_by_ttl"),
        ({"tokens": {"cache_reads": 5}}, "tokens.cache_reads"),
        ({"tokens": {"input": 1}, "usage": usage(1)}, "tokens"),
        ({"status": "fine"}, "status"),
    ],
)
def test_a_bad_event_names_its_field_and_the_rest_is_stored(ledger, fields, field):
    bad = event(**fields)
    answer = ledger.post("events", [event(), bad, event()]).json()
    assert answer["accepted"] == Event.objects.count() == 2
    assert [(r["index"], r["id"], r["field"]) for r in answer["rejected"]] == [(1, bad.get("id"), field)]
    assert Problem.objects.get().field == field


def test_a_broken_line_does_not_sink_the_others(ledger):
    body = b"\n".join([as_lines([event()]), b'{"id": "cut', b"7", b'{"provider": "\xff"}', b'{"a":' * 5000])
    answer = ledger.post("events", body).json()
    assert (answer["accepted"], [r["index"] for r in answer["rejected"]]) == (1, [1, 2, 3, 4])


@pytest.mark.parametrize("body", [b"", b"[]", b"[{", b"[" * 100_000, b"\x1f\x8bnot gzip", b"null", b'{"id": "x"}'])
def test_a_body_with_no_valid_event_is_a_bad_request(ledger, body):
    assert ledger.post("events", body).status_code == 400


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        (lambda: b" " * (limits.BODY_BYTES + 1), "32 MiB"),
        (lambda: gzip.compress(b" " * limits.MIB) * 1000, "32 MiB"),
        (lambda: b"{}\n" * (limits.BATCH_EVENTS + 1), "50,000 events"),
        (lambda: b"[" + b"1," * limits.BODY_VALUES + b"1,1]", "3,000,000 JSON values"),
    ],
)
def test_a_body_past_a_limit_is_refused_with_the_limit_named(ledger, body, limit):
    response = ledger.post("events", body())
    assert response.status_code == 413
    assert limit in response.json()["detail"]


def test_unknown_fields_are_named_and_the_event_is_kept(ledger):
    assert ledger.send([event(promt="typo")])["warnings"] == ["promt: Unknown field, ignored"]


def test_a_dry_run_shows_the_arithmetic_and_stores_nothing(ledger):
    events = [event(usage=usage(10, 1000, 20000, 100), cache_ttl="1h"), event(model="no-such-model"), event(usage=None)]
    priced, unpriced, missing = ledger.post("events?dry_run=true", events).json()["events"]
    assert (priced["cost"], priced["savings"]) == ("0.12183", "-0.0573")
    assert priced["tokens"]["cache_write_by_ttl"] == {"1h": 20000}
    assert (priced["price"]["input"], priced["price"]["cache_write"]) == ("3", "3.75")
    assert (unpriced["cost"], unpriced["price"], missing["tokens"]) == (None, None, None)
    assert "has no price" in unpriced["warnings"][0]
    assert not Series.objects.exists()


def test_an_advisor_is_a_call_on_its_own_model_and_counts_once(ledger):
    advice = {"type": "advisor_message", "model": "claude-opus-4-8", "input_tokens": 1000, "output_tokens": 100}
    call = event(usage=usage(1000) | {"iterations": [advice]})
    assert (ledger.send([call])["accepted"], ledger.send([call])["duplicates"]) == (1, 1)
    rows = ledger.metrics(group_by="model")["rows"]
    assert {row["model"]: row["cost"] for row in rows} == {"claude-opus-4-8": "0.0075", "claude-sonnet-4-5": "0.003"}


@pytest.mark.parametrize(("category", "cost"), [("cyber", "0"), ("bio", "0.003")])
def test_a_refusal_before_any_output_is_free_in_most_categories(ledger, category, cost):
    ledger.send(
        [event(response={"usage": usage(1000), "stop_reason": "refusal", "stop_details": {"category": category}})]
    )
    assert ledger.totals()["cost"] == cost


def test_identities_are_stored_only_as_keyed_hashes(ledger):
    ledger.send([event(tenant="acme", session="acme", cache_key="other")])
    stored = Event.objects.values().get()
    assert stored["tenant"] == stored["session"] != stored["cache_key"]
    assert "acme" not in str(stored)


def test_a_label_that_explodes_is_folded_and_keeps_its_money(ledger):
    count = limits.LABEL_VALUES + 200
    answer = ledger.send([event(prompt_version=f"request-{number}") for number in range(count)])
    assert "too many values" in answer["warnings"][0]
    assert ledger.totals(prompt_version="(other)")["requests"] == 200
    assert ledger.totals()["cost"] == "6.336"

    ledger.send([event(prompt_version="v2", timestamp="2026-12-02T09:00:00Z"), event(prompt_version="v1", app="other")])
    assert ledger.totals(prompt_version=["v1", "v2"])["requests"] == 2


def test_with_the_database_down_intake_asks_for_a_retry(ledger, monkeypatch):
    def down(*args):
        raise OperationalError

    monkeypatch.setattr("ingest.usage.intake.store", down)
    response = ledger.post("events", [event()])
    assert (response.status_code, response["Retry-After"]) == (503, "5")


def test_each_call_needs_a_live_key_of_its_scope(db):
    def statuses(client):
        sent = client.post("/api/v1/events", [event()], content_type="application/json")
        return sent.status_code, client.get("/api/v1/metrics").status_code

    ingest = api_client("ingest")
    assert statuses(Client()) == statuses(Client(headers={"Authorization": "Bearer cl_wrong"})) == (401, 401)
    assert (statuses(ingest), statuses(api_client("read"))) == ((200, 403), (403, 200))
    ApiKey.objects.update(expires_at=timezone.now() - timedelta(minutes=1))
    assert statuses(ingest) == (401, 401)


def test_a_bound_key_cannot_speak_for_another_app_or_tenant_group(ledger):
    ledger.send([event(id="theirs", app="billing")])
    ledger.client = api_client("admin", app="support", tenant_group="eu")
    attempts = [
        event(),
        event(app="billing"),
        event(tenant_group="us"),
        event(id="theirs", usage=usage(2150, output=999)),
    ]
    answer = ledger.post("events", attempts).json()
    assert [r["field"] for r in answer["rejected"]] == ["app", "tenant_group"]
    rows = ledger.metrics(group_by="app,tenant_group")["rows"]
    assert [(r["app"], r["tenant_group"], r["output_tokens"]) for r in rows] == [
        ("billing", None, 300),
        ("support", "eu", 300 + 999),  # Its call with their id is its own.
    ]


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ({"cache_ttl": "60M", "usage": usage(write=100_000)}, "0.6"),
        ({"service_tier": "auto", "usage": usage(100_000) | {"service_tier": "batch"}}, "0.15"),
        ({"model": "claude-opus-4-6", "region": "eu", "usage": usage(100_000) | {"inference_geo": "us"}}, "0.55"),
    ],
)
def test_a_request_is_priced_as_it_was_served_however_it_is_labelled(ledger, fields, cost):
    ledger.send([event(**fields)])
    assert ledger.totals()["cost"] == cost


def test_a_free_request_saves_nothing(ledger):
    refusal = event(response={"usage": usage(read=100_000), "stop_reason": "refusal"})
    ledger.send([refusal])
    assert (
        ledger.totals()["savings"] == ledger.post("events?dry_run=true", refusal).json()["events"][0]["savings"] == "0"
    )


def test_the_control_cohort_is_known_however_it_is_written(ledger):
    ledger.send([event(cohort=name) for name in ("Control", " CONTROL", "Beta")])
    assert set(Event.objects.values_list("series__cohort", flat=True)) == {"control", "Beta"}

import json
from base64 import b64encode
from decimal import Decimal

import pytest

from ingest.usage.models import Event
from tests.support.bills import as_csv
from tests.support.ledger import event, usage
from tests.support.sources import MARKER, counts, database_text

USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 50,
    "total_tokens": 1050,
    "prompt_tokens_details": {
        "cached_tokens": 600,
        "cache_creation_tokens": 300,
        "cache_creation_token_details": {"ephemeral_1h_input_tokens": 300},
    },
    "cost": 99.0,
}


def payload(call_id, **fields):
    return {
        "id": call_id,
        "call_type": "acompletion",
        "status": "success",
        "custom_llm_provider": "anthropic",
        "model": "anthropic/claude-sonnet-4-5",
        "startTime": 1_796_117_400.0,
        "completionStartTime": 1_796_117_400.5,
        "endTime": 1_796_117_402.0,
        "metadata": {"usage_object": USAGE},
        "cost_breakdown": {"tool_usage_cost": 0},
        "hidden_params": {"additional_headers": {"llm_provider-anthropic-ratelimit-requests-limit": "50"}},
        "messages": [{"role": "user", "content": MARKER}],
        "response": {"choices": [{"message": {"content": MARKER}}]},
    } | fields


@pytest.mark.parametrize("log_format", ["json_array", "ndjson", "single"])
def test_each_body_format_gives_calls_at_our_prices(ledger, log_format):
    lines = [json.dumps(payload(call_id)) for call_id in "ab"]
    bodies = {"json_array": [f"[{','.join(lines)}]"], "ndjson": ["\n".join(lines)], "single": lines}
    for body in bodies[log_format]:
        assert ledger.post("litellm", body.encode()).json()["rejected"] == []
    totals = ledger.totals()
    assert (counts(totals), totals["cost"]) == ((2, 200, 1200, 600, 100), "0.00606")
    assert MARKER not in database_text()


def test_a_hit_on_litellms_own_cache_is_no_provider_call(ledger):
    ledger.post("litellm?response_cache=semantic", [payload("a"), payload("a_cache_hit1", cache_hit=True)])
    assert ledger.totals()["requests"] == 1
    results = Event.objects.values_list("series__response_cache_kind", "series__response_cache_result")
    assert sorted(results) == [("semantic", "hit"), ("semantic", "miss")]


def test_labels_come_from_the_key_tags_and_metadata(ledger):
    metadata = {
        "usage_object": USAGE,
        "user_api_key_alias": "helpdesk",
        "user_api_key_team_alias": "emea",
        "spend_logs_metadata": {"prompt": "support", "note": MARKER},
    }
    tags = ["prompt_version:v3", f"User-Agent: {MARKER}"]
    ledger.post("litellm", payload("a", metadata=metadata, request_tags=tags, stream=True))
    stored = Event.objects.get()
    assert str(stored.series) == "helpdesk anthropic claude-sonnet-4-5 support v3 emea"
    assert (stored.ttft_ms, stored.latency_ms) == (500, 2000)
    assert MARKER not in database_text()


def test_a_failures_zeros_are_missing_usage(ledger):
    ledger.post("litellm", payload("a", status="failure", metadata={}, prompt_tokens=0, completion_tokens=0))
    totals = ledger.totals()
    assert (totals["missing_usage_requests"], totals["error_rate"]) == (1, 1)


def test_what_is_no_model_call_is_passed_over_and_rejections_keep_their_place(ledger):
    refused = payload("b", status="failure", custom_llm_provider=None)
    body = [payload("a", call_type="call_mcp_tool"), refused, payload("c", model=None), 7, payload("d")]
    receipt = ledger.post("litellm", body).json()
    assert (receipt["accepted"], [rejection["index"] for rejection in receipt["rejected"]]) == (1, [2, 3])


def same_cost_as_raw(ledger, logged, raw, model="claude-opus-4-6"):
    ledger.post("litellm", payload("a", model=f"anthropic/{model}", metadata={"usage_object": logged}))
    ledger.send([event(model=model, usage=raw, app="raw", timestamp="2026-12-02T09:30:00Z")])
    through, direct = (ledger.totals(app=app) for app in ("test-app", "raw"))
    assert (counts(through), through["cost"]) == (counts(direct), direct["cost"])
    return through


def test_fast_mode_us_inference_and_searches_cost_what_they_do_in_the_raw_block(ledger):
    extras = {"speed": "fast", "inference_geo": "us", "server_tool_use": {"web_search_requests": 3}}
    raw = usage(100, 600, 300, 50) | {"cache_creation": {"ephemeral_1h_input_tokens": 300}}
    totals = same_cost_as_raw(ledger, USAGE | extras, raw | extras)
    assert Decimal(totals["cost"]) > Decimal("0.04")


@pytest.mark.parametrize(
    ("other", "last"), [("advisor_message", "message"), ("message", "fallback_message"), ("compaction", "message")]
)
def test_a_step_that_litellm_added_to_its_sums_counts_once(ledger, other, last):
    answer = usage(100, 600, 0, 50)
    steps = [
        usage(2000, 0, 0, 30) | {"type": other, "model": "claude-opus-4-5"},
        answer | {"type": last, "model": "claude-opus-4-6"},
    ]
    sums = {"prompt_tokens": 2700, "completion_tokens": 80, "total_tokens": 2780, "cache_read_input_tokens": 600}
    assert counts(same_cost_as_raw(ledger, sums | {"iterations": steps}, answer | {"iterations": steps}))[1] == 2100


PRIORITY_HEADERS = {"additional_headers": {"llm_provider-anthropic-priority-input-tokens-limit": "10000"}}


@pytest.mark.parametrize(
    ("fields", "estimated"),
    [
        ({"hidden_params": PRIORITY_HEADERS}, 1),
        ({}, 0),
        ({"hidden_params": {}}, 1),
        ({"hidden_params": {}, "request_tags": ["service_tier:standard"]}, 0),
        ({"hidden_params": PRIORITY_HEADERS, "metadata": {"usage_object": USAGE | {"service_tier": "standard"}}}, 0),
        ({"hidden_params": {}, "model_parameters": {"service_tier": "standard_only"}}, 0),
    ],
)
def test_a_stream_that_may_have_used_priority_tier_is_estimated(ledger, fields, estimated):
    ledger.post("litellm", payload("a", stream=True, **fields))
    assert ledger.totals()["estimated_requests"] == estimated


def test_the_usual_tier_and_region_do_not_hide_those_of_a_call(ledger):
    served = {"response": {"service_tier": "flex"}, "api_base": "https://eu.api.openai.com/v1"}
    tags = ["service_tier:standard", "region:global"]
    ledger.post("litellm", payload("a", custom_llm_provider="openai", model="gpt-5.4", request_tags=tags, **served))
    assert Event.objects.get().series.product == ("openai", "gpt-5.4", "eu", "flex")


def test_fast_mode_is_taken_from_the_request_if_the_usage_has_no_speed(ledger):
    ledger.post("litellm", payload("a", model="claude-opus-4-8", model_parameters={"speed": "fast"}))
    assert Event.objects.get().series.service_tier == "fast"


@pytest.mark.parametrize(
    ("fields", "for_12h", "estimated"),
    [
        ({"call_type": "acompletion"}, 0, 0),
        ({"call_type": "aresponses"}, 0, 1),
        ({"call_type": "aresponses", "model_parameters": {"prompt_cache_options": {"ttl": "12h"}}}, 300, 0),
        ({"call_type": "aresponses", "response": {"prompt_cache_options": {"ttl": "30m"}}}, 0, 0),
    ],
)
def test_a_gpt_write_without_its_split_has_the_lifetime_that_was_asked_for(ledger, fields, for_12h, estimated):
    logged = USAGE | {"prompt_tokens_details": {"cache_write_tokens": 300, "cache_creation_tokens": 300}}
    call = payload("a", custom_llm_provider="openai", model="gpt-5.6-sol", metadata={"usage_object": logged}, **fields)
    ledger.post("litellm", call)
    assert (Event.objects.get().write_12h, ledger.totals()["estimated_requests"]) == (for_12h, estimated)


def test_a_paid_tool_that_litellm_does_not_count_makes_the_call_estimated(ledger):
    ledger.post("litellm", [payload("a", cost_breakdown={"tool_usage_cost": 0.01}), payload("b")])
    assert ledger.totals()["estimated_requests"] == 1


@pytest.mark.parametrize(
    ("model", "api_base", "provider"),
    [
        ("Qwen/Qwen3-32B", "http://vllm.internal:8000/v1", "self-hosted:vllm.internal"),
        ("deepseek-v4-pro", "https://api.deepseek.com", "deepseek"),
        ("gpt-5", "https://gateway.internal/v1", "openai"),
        ("gpt-5", "", "openai"),
    ],
)
def test_the_host_behind_openais_protocol_is_the_provider(ledger, model, api_base, provider):
    ledger.post("litellm", payload("a", custom_llm_provider="openai", model=f"openai/{model}", api_base=api_base))
    assert Event.objects.get().series.product[:2] == (provider, model)


def test_a_call_that_the_release_stored_under_its_protocol_counts_once(ledger):
    call = payload("a", custom_llm_provider="openai", model="openai/gpt-5")
    ledger.post("litellm", call)  # The release did not look at the host.
    assert ledger.post("litellm", call | {"api_base": "https://openrouter.ai/api/v1"}).json()["accepted"] == 0


def test_a_responses_call_gets_the_providers_id_back(ledger):
    packed = b64encode(b"litellm:custom_llm_provider:openai;model_id:7;response_id:resp_real").decode()
    ledger.post("litellm", [payload(f"resp_{packed}"), payload("resp_68ab")])
    assert set(Event.objects.values_list("request_id", flat=True)) == {"resp_real", "resp_68ab"}


def test_an_encrypted_id_that_is_too_long_to_store_still_counts_once(ledger):
    ledger.post("litellm", [payload(f"resp_{letter * 440}") for letter in "aab"])
    assert ledger.totals()["requests"] == 2


def test_a_call_without_its_cache_counts_is_estimated(ledger):
    ledger.post("litellm", payload("a", metadata={}, prompt_tokens=9000, completion_tokens=50))
    assert ledger.totals()["estimated_requests"] == 1


SPEND_LOG = {
    "request_id": "a",
    "call_type": "acompletion",
    "spend": 0.1,
    "startTime": "2026-12-01 09:30:00",
    "endTime": "2026-12-01 09:30:02",
    "model": "claude-sonnet-4-5",
    "custom_llm_provider": "anthropic",
    "prompt_tokens": 1000,
    "completion_tokens": 50,
    "total_tokens": 1050,
    "cache_hit": "None",
    "cache_key": "Cache OFF",
    "metadata": json.dumps({"usage_object": USAGE}),
    "request_tags": '["prompt_version:v3"]',
    "messages": MARKER,
}
SPEND_LOGS = [SPEND_LOG, SPEND_LOG | {"request_id": "a_cache_hit1.5", "cache_hit": "True"}]


@pytest.mark.parametrize(
    "export",
    [json.dumps(SPEND_LOGS), json.dumps({"data": SPEND_LOGS, "page": 1}), as_csv(*SPEND_LOGS)],
    ids=["array", "page", "CSV"],
)
def test_spend_logs_give_the_calls_that_the_logger_does(ledger, write, run_import, export):
    assert run_import(write("spend", export)).startswith("2 stored")
    assert ledger.post("litellm", payload("a")).json()["accepted"] == 0
    totals, call = ledger.totals(), Event.objects.get(request_id="a")
    assert (counts(totals), totals["cost"]) == ((1, 100, 600, 300, 50), "0.00303")
    assert (call.timestamp.hour, call.latency_ms, call.series.prompt_version) == (9, 2000, "v3")
    assert MARKER not in database_text()


@pytest.mark.parametrize(
    ("cells", "message"),
    [({"metadata": "{cut"}, "metadata is not valid JSON"), ({"metadata": "", "prompt_tokens": ""}, "prompt_tokens is")],
)
def test_a_broken_spend_log_row_names_its_column(write, run_import, cells, message):
    assert f"line 3: {message}" in run_import(write("spend.csv", as_csv(SPEND_LOG, SPEND_LOG | cells)))

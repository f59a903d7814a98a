import json

import pytest

from ingest.usage.models import Event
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

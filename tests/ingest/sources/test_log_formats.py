"""Logs written for these tests after each format's documentation and public parsers."""

import json
import shutil

import pytest

from ingest.usage.models import Event
from tests.support.ledger import usage
from tests.support.sources import MARKER, counts, database_text

WHEN = "2026-12-01T09:30:00Z"
DATED = ("--time", WHEN)
CHAT = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1_796_117_400,
    "model": "gpt-5.4",
    "service_tier": "default",
    "choices": [{"message": {"content": MARKER}}],
    "usage": {"prompt_tokens": 700, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 600}},
}
GEMINI = {
    "responseId": "g1",
    "modelVersion": "gemini-2.5-pro",
    "candidates": [{"content": MARKER}],
    "usageMetadata": {"promptTokenCount": 700, "cachedContentTokenCount": 600, "candidatesTokenCount": 50},
}


def message(message_id="msg_1", output=50, **fields):
    said = {"type": "message", "model": "claude-sonnet-4-5", "content": [{"type": "text", "text": MARKER}]}
    return {"id": message_id, "usage": usage(100, 600, 0, output)} | said | fields


def invocation(body, **fields):
    return {
        "schemaType": "ModelInvocationLog",
        "timestamp": WHEN,
        "requestId": "r1",
        "region": "eu-west-1",
        "modelId": "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "input": {"inputBodyJson": {"messages": MARKER}, "inputTokenCount": 100},
        "output": {"outputBodyJson": body, "outputTokenCount": 50},
    } | fields


STREAM = [
    {"type": "message_start", "message": message(output=1)},
    {"type": "content_block_delta", "delta": {"text": MARKER}},
    {"type": "message_delta", "usage": {"output_tokens": 50, "input_tokens": None}},
]
LITELLM = {"id": "l1", "call_type": "completion", "startTime": 1_796_117_400.0, "custom_llm_provider": "openai"}
RECORDS = [
    (CHAT, "openai standard"),
    (CHAT | {"id": "gen-1", "provider": "Azure"}, "openrouter standard"),
    (message(), "anthropic "),
    (GEMINI, "google "),
    ({"id": "batch_req_1", "custom_id": "1", "response": {"status_code": 200, "body": CHAT}}, "openai batch"),
    ({"custom_id": "1", "result": {"type": "succeeded", "message": message()}}, "anthropic batch"),
    ({"key": "1", "response": GEMINI}, "google batch"),
    ({"processed_time": WHEN, "status": "", "response": GEMINI | {"createTime": WHEN}}, "vertex batch"),
    ({"recordId": "1", "modelInput": MARKER, "modelOutput": message("msg_bdrk_1")}, "bedrock batch"),
    (invocation(message()), "bedrock "),
    (invocation(STREAM), "bedrock "),
    (invocation(None, input={"inputTokenCount": 100, "cacheReadInputTokenCount": 600}), "bedrock "),
    (LITELLM | {"model": "gpt-5.4", "metadata": {"usage_object": CHAT["usage"]}, "messages": MARKER}, "openai "),
]


@pytest.mark.parametrize(("record", "provider_and_tier"), RECORDS)
def test_a_saved_record_is_one_priced_call_without_its_text(ledger, write, run_import, record, provider_and_tier):
    run_import(write("saved.json", json.dumps(record, indent=2)), *DATED)
    series, totals = Event.objects.get().series, ledger.totals()
    assert f"{series.provider} {series.service_tier}" == provider_and_tier
    assert (counts(totals), totals["unpriced_requests"]) == ((1, 100, 600, 0, 50), 0)
    assert MARKER not in database_text()


@pytest.mark.parametrize("response", [CHAT, GEMINI | {"createTime": "2026-12-01T09:30:00.000000Z"}])
def test_an_event_without_a_time_takes_that_of_its_response(write, run_import, response):
    run_import(write("events.jsonl", [{"provider": "vertex", "response": response}]), "--time", "now")
    assert Event.objects.filter(timestamp=WHEN).exists()


def test_a_response_that_only_imitates_openais_needs_its_provider(write, run_import):
    path = write("saved.jsonl", [CHAT | {"model": "deepseek-v4-pro", "id": "2"}, message()])
    assert "line 1: provider" in run_import(path, *DATED)
    run_import(path, "--provider", "deepseek", "--model", "unused")
    assert Event.objects.get(request_id="2").series.product[:2] == ("deepseek", "deepseek-v4-pro")


def test_a_batchs_failed_requests_are_not_calls(write, run_import):
    results = [{"custom_id": "1", "result": {"type": "expired"}}, {"custom_id": "2", "result": {"message": message()}}]
    assert run_import(write("results.jsonl", results), *DATED).startswith("1 stored, 0 updated, 0 repeated, 0 rejected")


def test_a_vertex_batch_of_claude_is_dated_when_it_was_processed(write, run_import):
    run_import(write("results.jsonl", [{"custom_id": "1", "processed_time": WHEN, "response": message("msg_vrtx_1")}]))
    assert Event.objects.filter(timestamp=WHEN, series__provider="vertex").exists()


def test_a_batchs_answer_without_a_usage_block_is_a_call_with_missing_usage(ledger, write, run_import):
    results = [{"recordId": "1", "modelOutput": {"generation": MARKER}}, {"recordId": "2", "error": {"errorCode": 400}}]
    llama = ("--provider", "bedrock", "--model", "meta.llama3-8b-instruct-v1:0")
    run_import(write("results.jsonl.out", results), *llama, *DATED)
    assert (ledger.totals()["requests"], ledger.totals()["missing_usage_requests"]) == (1, 1)


def test_a_row_of_counts_with_a_custom_id_is_no_failed_batch_request(write, run_import):
    rows = [{"custom_id": "1", "model": "gpt-5.4", "input_tokens": 5}]
    assert run_import(write("counts.jsonl", rows), "--provider", "openai", *DATED).startswith("1 stored")


def test_saved_responses_may_open_with_an_error(write, run_import):
    saved = [{"type": "error", "error": {"type": "overloaded_error"}}, message()]
    assert run_import(write("saved.jsonl", saved), *DATED).startswith("1 stored")


def test_a_bedrock_miss_whose_body_omits_the_cache_counts_is_in_the_hit_rate(ledger, write, run_import):
    logged = {"inputTokenCount": 700, "cacheReadInputTokenCount": 0, "cacheWriteInputTokenCount": 0}
    miss = invocation({"usage": {"inputTokens": 700, "outputTokens": 50}}, input=logged)
    run_import(write("log.json", [miss, invocation(message())]))
    assert ledger.totals()["hit_rate"] == 600 / 1400


@pytest.mark.parametrize("zipped", [False, True])
def test_a_body_that_bedrock_stored_beside_its_log_is_no_second_call(write, run_import, tmp_path, zipped):
    request_id = "0a1b2c3d-0000-4000-8000-0123456789ab"
    write("logs/09/log.json", [invocation(None, requestId=request_id)])
    write(f"logs/09/data/{request_id}_output.json", [message("msg_bdrk_1")])
    run_import(shutil.make_archive(tmp_path / "logs", "zip", tmp_path / "logs") if zipped else tmp_path)
    assert Event.objects.get().request_id == request_id


def said(sent, at=WHEN, **fields):
    return {"type": "assistant", "sessionId": "s1", "version": "2.1.0", "timestamp": at, "message": sent} | fields


def test_claude_code_logs_count_each_message_once(ledger, write, run_import, tmp_path):
    progress = {"type": "agent_progress", "agentId": "a1", "message": said(message("msg_sub", output=2))}
    transcript = [
        {"type": "file-history-snapshot", "snapshot": MARKER},
        {"type": "user", "sessionId": "s1", "message": {"content": MARKER}, "toolUseResult": {"usage": usage(9)}},
        said(message(output=1)),
        said(message(output=50), at="2026-12-01T09:30:09Z"),
        said(message("msg_fake", model="<synthetic>")),
        {"type": "progress", "sessionId": "s1", "data": progress},
        said(message("msg_2", content="half an emoji: \ud83d")),
    ]
    write("project/s1.jsonl", transcript)
    sidechain = {"isSidechain": True, "agentId": "a1"}
    write("project/s1/subagents/agent-a1.jsonl", [said(message(), **sidechain), said(message("msg_sub"), **sidechain)])
    write("project/s1/tool-results/fetched.json", json.dumps(CHAT))

    assert "3 stored, 2 updated, 1 repeated, 0 rejected" in run_import(tmp_path)
    assert counts(ledger.totals()) == (3, 300, 1800, 0, 150)
    first, second, sub = (Event.objects.get(request_id=name) for name in ("msg_1", "msg_2", "msg_sub"))
    assert first.session == second.session != sub.session
    assert (first.timestamp.second, str(first.series)) == (
        0,
        "claude-code anthropic claude-sonnet-4-5 claude-code 2.1.0",
    )
    assert MARKER not in database_text()


def test_a_claude_code_answer_whose_prompt_grew_over_minutes_is_one_call(ledger, write, run_import):
    finished = said(message(usage=usage(9_000, 600, 0, 50)), at="2026-12-01T09:34:00Z")
    run_import(write("s1.jsonl", [said(message(output=1)), finished]))
    assert counts(ledger.totals()) == (1, 9_000, 600, 0, 50)


def codex(kind, /, **payload):
    return {"timestamp": WHEN, "type": kind, "payload": payload}


def codex_usage(calls):
    return {"input_tokens": 700 * calls, "cached_input_tokens": 600 * calls, "output_tokens": 50 * calls}


def opening(session, **meta):
    return [codex("session_meta", id=session, instructions=MARKER, **meta), codex("turn_context", model="gpt-5.4")]


def token_count(calls):
    info = {"last_token_usage": codex_usage(1), "total_token_usage": codex_usage(calls)}
    return codex("event_msg", type="token_count", info=info)


def test_codex_logs_count_repeats_and_replays_once(ledger, write, run_import, tmp_path):
    parent = [*opening("p"), codex("event_msg", type="token_count", info=None), *map(token_count, (1, 1, 2))]
    fork = [*opening("f", forked_from_id="p"), *parent, token_count(3)]
    write("2026/rollout-1.jsonl", parent)
    write("2026/rollout-2.jsonl", fork)
    write("2026/rollout-3.jsonl", [*opening("g", forked_from_id="f"), *fork, token_count(4)])
    write("2026/rollout-4.jsonl", [*opening("unrelated"), token_count(1)])
    run_import(tmp_path)
    assert run_import(tmp_path / "2026/rollout-3.jsonl").startswith("0 stored")
    assert counts(ledger.totals()) == (5, 500, 3000, 0, 250)
    assert Event.objects.values("session").distinct().count() == 4
    assert MARKER not in database_text()


def test_a_codex_subagent_does_not_count_its_parents_calls_again(ledger, write, run_import, tmp_path):
    recorded = codex("token_usage_record", response_id="resp_1", usage=codex_usage(1))
    own = codex("token_usage_record", response_id="resp_2", usage=codex_usage(2))
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": "p"}}}
    write("rollout-1.jsonl", [*opening("p"), recorded, token_count(1)])
    write("rollout-2.jsonl", [*opening("child", source=spawned), token_count(1), own])
    run_import(tmp_path)
    assert counts(ledger.totals()) == (2, 300, 1800, 0, 150)


def test_codex_calls_take_the_tier_that_was_set(ledger, write, run_import):
    fast = codex("event_msg", type="thread_settings_applied", thread_settings={"service_tier": "priority"})
    run_import(write("rollout.jsonl", [*opening("p"), token_count(1), fast, token_count(2)]))
    rows = ledger.metrics(group_by="service_tier")["rows"]
    assert [(row["service_tier"], row["cost"]) for row in rows] == [(None, "0.00115"), ("priority", "0.0023")]


@pytest.mark.parametrize(
    ("version", "before", "options", "estimated"),
    [
        ("0.98.0", [], [], 0),
        ("0.130.0", [], [], 2),
        ("0.130.0", [], ["--service-tier=standard"], 0),
        ("0.130.0", [codex("event_msg", type="thread_settings_applied", thread_settings={})], [], 0),
        ("0.98.0", [codex("response_item", type="web_search_call")], [], 1),
    ],
)
def test_codex_calls_of_unknown_tier_or_fee_are_estimated(
    ledger, write, run_import, version, before, options, estimated
):
    log = [*opening("p", cli_version=version), *before, token_count(1), token_count(2)]
    run_import(write("rollout.jsonl", log), *options)
    assert ledger.totals()["estimated_requests"] == estimated


@pytest.mark.parametrize(("options", "estimated"), [([], 1), (["--region=us-east5"], 0)])
def test_a_transcript_does_not_say_which_region_of_vertex_answered(ledger, write, run_import, options, estimated):
    run_import(write("s1.jsonl", [said(message("msg_vrtx_1"))]), *options)
    assert ledger.totals(provider="vertex")["estimated_requests"] == estimated


@pytest.mark.parametrize("order", [1, -1])
def test_a_codex_call_logged_both_ways_counts_once(write, run_import, order):
    both = [codex("token_usage_record", response_id="resp_1", usage=codex_usage(1)), token_count(1)]
    run_import(write("rollout.jsonl", opening("p") + both[::order]))
    assert Event.objects.get().request_id == "resp_1"


def with_each_value_replaced(value, odd):
    for key in value if isinstance(value, dict) else ():
        yield value | {key: odd}
        yield from (value | {key: inner} for inner in with_each_value_replaced(value[key], odd))


@pytest.mark.parametrize("odd", [None, [1], {"a": {}}, "\0", 10**30])
def test_a_value_of_the_wrong_type_spoils_only_its_own_line(write, run_import, odd):
    recorded = codex("token_usage_record", response_id="resp_1", usage=codex_usage(9))
    files = [[record for record, _ in RECORDS], [said(message())], [*opening("p"), token_count(1), recorded]]
    for records in files:
        mangled = [changed for record in records for changed in with_each_value_replaced(record, odd)]
        printed = run_import(write("log.jsonl", records + mangled), *DATED, "--if-similar", "add")
        stored, updated, repeated = printed.split()[:6:2]
        assert int(stored) + int(updated) + int(repeated) > 0

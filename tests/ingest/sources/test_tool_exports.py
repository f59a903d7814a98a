"""Logs and exports written for these tests after each tool's source, documentation and public parsers."""

import json

import pytest
from django.core.management import CommandError

from ingest.usage.models import Event
from tests.support.bills import as_csv
from tests.support.ledger import usage
from tests.support.sources import MARKER, counts, database_text

WHEN = "2026-11-20T09:30:00Z"
INIT = {"type": "system", "subtype": "init", "session_id": "s", "model": "claude-sonnet-4-5"}


def step(call_id, **fields):
    message = {"id": call_id, "model": "claude-sonnet-4-5", "content": MARKER, "usage": usage(100, 600, 0, 1)}
    return {"type": "assistant", "session_id": "s", "message": message} | fields


def result(output, **fields):
    return {"type": "result", "session_id": "s", "num_turns": 2, "usage": usage(200, 1200, 0, output)} | fields


def delta(output):
    update = {"type": "message_delta", "usage": {"output_tokens": output, "input_tokens": None}}
    return {"type": "stream_event", "session_id": "s", "event": update}


CHORES = {"claude-sonnet-4-5[1m]": {"inputTokens": 100}, "claude-haiku-4-5": {"inputTokens": 9}}
# The lines after the first, then the calls, their output and how many are estimated.
STREAMS = {
    "one call": ([step("msg_1"), step("msg_1"), result(75)], 1, 75, 0),
    "several calls": ([step("msg_1"), step("msg_2"), result(75)], 2, 75, 2),
    "partial messages": ([step("msg_1"), delta(70), step("msg_2"), delta(5), result(75)], 2, 75, 0),
    "two turns": ([step("msg_1"), result(70), step("msg_2"), result(5)], 2, 75, 0),
    "a sub-agent": ([step("msg_1"), step("msg_2", parent_tool_use_id="t"), result(75)], 2, 76, 1),
    "cut short": ([step("msg_1")], 1, 1, 1),
    "a model whose calls are not shown": ([step("msg_1"), result(75, modelUsage=CHORES)], 1, 75, 1),
}


@pytest.mark.parametrize("name", STREAMS)
def test_claude_codes_stream_has_its_real_output_or_is_estimated(ledger, write, run_import, name):
    lines, calls, output, estimated = STREAMS[name]
    path = write("run.jsonl", [INIT, *lines])
    run_import(path, "--time", WHEN)
    assert run_import(path, "--time", WHEN).startswith("0 stored")
    totals = ledger.totals()
    assert (counts(totals), totals["estimated_requests"]) == ((calls, 100 * calls, 600 * calls, 0, output), estimated)
    assert MARKER not in database_text()


@pytest.mark.parametrize("order", ["st", "ts", "sts"])
@pytest.mark.parametrize(("outputs", "estimated"), [((70, 6), 0), ((1, 1), 2)], ids=["final", "placeholders too"])
def test_a_transcripts_real_output_replaces_the_streams_shares(ledger, write, run_import, order, outputs, estimated):
    transcript = [
        {
            "type": "assistant",
            "timestamp": WHEN,
            "message": step(call)["message"] | {"usage": usage(100, 600, 0, count)},
        }
        for call, count in zip(("msg_1", "msg_2"), outputs, strict=True)
    ]
    files = {"s": write("s.jsonl", [INIT, step("msg_1"), step("msg_2"), result(76)]), "t": write("t.jsonl", transcript)}
    for name in order:
        run_import(files[name], "--time", WHEN)
    totals = ledger.totals()
    assert (counts(totals), totals["estimated_requests"]) == ((2, 200, 1200, 0, 76), estimated)


NO_CALLS = [
    result(75, stop_reason="end_turn"),
    INIT,
    {"model": "opus"},
    {"provider": "openai", "model": "gpt-5"},
    {"model": "gpt-5", "messages": []},
    {"type": "model_change", "id": "1", "provider": "openai", "model": "gpt-5"},
    {"id": "file-1", "object": "file"},
    {"id": "batch_1", "object": "batch", "model": "gpt-5", "usage": {"input_tokens": 9, "output_tokens": 9}},
    {"path": "/health", "response": {"status": 200}},
    {"type": "SPAN", "id": "1", "startTime": WHEN, "usageDetails": {"input": 9}},
]


@pytest.mark.parametrize("record", NO_CALLS)
def test_what_is_no_call_is_no_request_whatever_the_options(write, run_import, record):
    with pytest.raises(CommandError, match="No usage was found"):
        run_import(write("a.jsonl", [record]), "--provider", "anthropic", "--model", "claude-opus-4-6", "--time", WHEN)
    assert not Event.objects.exists()


def test_gemini_cli_counts_each_message_once_in_both_layouts(ledger, write, run_import, tmp_path):
    tokens = {"input": 700, "cached": 600, "output": 40, "thoughts": 10, "tool": 0, "total": 750}
    first = {"id": "1", "timestamp": WHEN, "type": "gemini", "model": "gemini-2.5-pro", "content": MARKER}
    first, second, pending = first | {"tokens": tokens}, first | {"id": "2", "tokens": tokens}, first | {"id": "2"}
    session = {"sessionId": "s", "projectHash": "p"}
    write("chats/session.json", json.dumps(session | {"messages": [{"type": "user"}, first]}, indent=2))
    write("chats/session.jsonl", [session, {"$set": {"messages": [first]}}, pending, second, {"$rewindTo": "2"}])
    write("logs.json", json.dumps([{"sessionId": "s", "type": "user", "message": MARKER}]))
    run_import(tmp_path)
    totals = ledger.totals()
    assert (counts(totals), totals["cost"], totals["estimated_requests"]) == ((2, 200, 1200, 0, 100), "0.0014", 0)
    assert MARKER not in database_text()


@pytest.mark.parametrize(
    ("options", "cost", "estimated"),
    [
        ([], "0.003", 1),
        (["--region=global"], "0.003", 0),
        (["--region=us-east5"], "0.0033", 0),
    ],
)
@pytest.mark.parametrize("provider", ["vertex", "vertex_ai"])
def test_claude_codes_calls_to_vertex_need_a_region(ledger, write, run_import, provider, options, cost, estimated):
    message = {"id": "msg_1", "model": "claude-sonnet-4-5", "usage": usage(1000)}
    entry = {"type": "assistant", "sessionId": "s", "uuid": "u", "timestamp": WHEN, "message": message}
    run_import(write("session.jsonl", [entry]), "--provider", provider, *options)
    totals = ledger.totals(provider="vertex")
    assert (totals["cost"], totals["estimated_requests"]) == (cost, estimated)


@pytest.mark.parametrize(
    ("options", "estimated"),
    [([], 0), (["--provider=vertex"], 1), (["--provider=vertex", "--region=global"], 0)],
)
def test_gemini_clis_calls_need_a_region_only_on_vertex(ledger, write, run_import, options, estimated):
    tokens = {"input": 1000, "cached": 0, "output": 0, "total": 1000}
    message = {"id": "1", "timestamp": WHEN, "type": "gemini", "model": "gemini-3-flash-preview", "tokens": tokens}
    run_import(write("session.jsonl", [{"sessionId": "s", "projectHash": "p"}, message]), *options)
    totals = ledger.totals()
    assert (totals["cost"], totals["estimated_requests"]) == ("0.0005", estimated)


CURSOR = {
    "Date": WHEN,
    "Kind": "Included",
    "Model": "claude-4.5-sonnet-thinking",
    "Input (w/ Cache Write)": 0,
    "Input (w/o Cache Write)": 100,
    "Cache Read": 900_000,
    "Output Tokens": 50,
    "Total Tokens": 900_150,
    "Cost": "Included",
}


def test_a_row_of_cursors_is_a_sum_of_calls_at_the_makers_prices(ledger, write, run_import):
    path = write("cursor.csv", as_csv(CURSOR, CURSOR | {"Kind": "Errored, No Charge"}, CURSOR | {"Cache Read": ""}))
    assert "line 4: Cache Read is empty" in run_import(path)
    assert run_import(path).startswith("0 stored")
    totals = ledger.totals(provider="anthropic", model="claude-sonnet-4-5")
    assert (counts(totals), totals["cost"]) == ((1, 100, 900_000, 0, 50), "0.27105")


def observation(details, **fields):
    call = {"id": "o1", "type": "GENERATION", "startTime": WHEN, "model": "gpt-5", "input": MARKER, "output": MARKER}
    return call | {"promptName": "support", "promptVersion": 3, "usageDetails": details} | fields


DETAILS = {"input": 100, "input_cached_tokens": 600, "output": 40, "output_reasoning_tokens": 10, "total": 750}
OBSERVATIONS = [observation(DETAILS, id="parent", type="AGENT", model=None), observation(DETAILS)]
BLOB = {"id": "o1", "type": "GENERATION", "start_time": "2026-11-20 09:30:00.000000", "provided_model_name": "gpt-5"}
BLOB |= {"prompt_name": "support", "prompt_version": 3, "usage_details": json.dumps(DETAILS), "output": MARKER}
LANGFUSE = {
    "lines": OBSERVATIONS,
    "a page of the API": json.dumps({"data": OBSERVATIONS, "meta": {"page": 1}}),
    "blob storage": [{"id": "parent", "type": "SPAN", "start_time": WHEN}, BLOB],
    "CSV": as_csv(BLOB),
    "input that includes the cache": [observation({"input": 700, "input_cache_read": 600, "output": 50, "total": 750})],
}


@pytest.mark.parametrize("layout", LANGFUSE)
def test_langfuses_generations_are_read_in_each_layout(ledger, write, run_import, layout):
    printed = run_import(write("export", LANGFUSE[layout]), "--service-tier=standard")
    assert printed.startswith("1 stored, 0 updated, 0 repeated, 0 rejected")
    totals = ledger.totals(provider="openai", prompt="support", prompt_version="3")
    assert (counts(totals), totals["cost"], totals["estimated_requests"]) == ((1, 100, 600, 0, 50), "0.0007", 0)
    assert MARKER not in database_text()


@pytest.mark.parametrize("asked", ["auto", "standard_only"])
def test_a_parameter_that_names_no_tier_leaves_it_to_the_option(ledger, write, run_import, asked):
    record = observation(DETAILS, modelParameters={"service_tier": asked})
    run_import(write("export.jsonl", [record]), "--service-tier=standard")
    totals = ledger.totals(service_tier="standard")
    assert (totals["cost"], totals["estimated_requests"]) == ("0.0007", 0)


@pytest.mark.parametrize(
    "record",
    [
        observation(DETAILS | {"input_future_tokens": 5}),
        observation(DETAILS, providedUsageDetails={}),
        observation(DETAILS, output=[{"type": "web_search_call"}]),
        observation(DETAILS, output=None),
    ],
)
def test_langfuses_unknown_or_guessed_counts_are_estimated(ledger, write, run_import, record):
    run_import(write("export.jsonl", [record]), "--service-tier=standard")
    assert ledger.totals()["estimated_requests"] == 1


@pytest.mark.parametrize(
    ("model", "body"),
    [
        ("meta.llama3-8b-instruct-v1:0", {"generation": MARKER, "prompt_token_count": 90, "generation_token_count": 5}),
        ("amazon.titan-text-lite-v1", {"inputTextTokenCount": 90, "results": [{"tokenCount": 5}]}),
    ],
)
def test_bedrocks_native_bodies_are_read_in_batches_and_logs(ledger, write, run_import, model, body):
    logged = {"schemaType": "ModelInvocationLog", "timestamp": WHEN, "requestId": "r", "modelId": model}
    logged |= {"input": {"inputTokenCount": 90}, "output": {"outputBodyJson": body, "outputTokenCount": 5}}
    run_import(write("a.jsonl", [{"recordId": "1", "modelOutput": body}, logged]), "--model", model, "--time", WHEN)
    assert counts(ledger.totals(provider="bedrock")) == (2, 180, 0, 0, 10)

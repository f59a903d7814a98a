"""A call counts once, however many spans and log records tell of it, and what is not counted is reported."""

from datetime import timedelta
from itertools import permutations

import pytest
from django.db.models import F
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from dashboard.pages.sources.health import apps_health
from ingest.sources.models import Trace
from ingest.sources.tasks import forget_old_traces
from ingest.usage.access import FULL_ACCESS
from ingest.usage.models import Event, Problem
from tests.support.otlp import PROTOBUF, START, as_json, as_protobuf, export, log, span
from tests.support.sources import MARKER, counts, database_text
from tests.support.tool_spans import CLAUDE_CODE, SDK, SONNET, TOOL_SPANS, USUAL, prefixed

ONE_CALL = (1, 1000, 600, 300, 50)
API = {"library": "com.anthropic.claude-platform", "resource": {"service.name": "claude-platform"} | USUAL}
REQUEST = SDK | {"gen_ai.response.id": "msg_1"}
STEP = {name: value for name, value in SDK.items() if name != "gen_ai.operation.name"}
AGENT = SDK | {"gen_ai.operation.name": "invoke_agent"}
API_REQUEST = CLAUDE_CODE | {
    "event.name": "api_request",
    "prompt.id": "a03ab5eb-5606-4eaf-8e49-78ed62884c1c",
    "cache_creation_5m_tokens": 100,
    "cache_creation_1h_tokens": 200,
    "context_window_size": 200_000,
    "cost_usd_micros": 5505,
    "duration_ms": 2000,
}
CLAUDE_CODE_LOGS = {"logs": True, "library": "com.anthropic.claude_code.events", "resource": USUAL}


def apps_that_miss_spans():
    return [app.name for app in apps_health(FULL_ACCESS) for found in app.findings if "Spans of" in found.title]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_request_to_the_claude_api_counts_once_in_any_order(ledger, order):
    client = span(REQUEST, name="anthropic.messages.create")
    server = span(REQUEST, name="anthropic.messages.create", parentSpanId=client["spanId"])
    step = span(STEP, name="anthropic.model_request", parentSpanId=server["spanId"])
    bodies = [as_json(client, library="com.anthropic.sdk.python"), as_json(server, **API), as_json(step, **API)]
    for position in order:
        assert "rejectedSpans" not in export(ledger.client, bodies[position]).json().get("partialSuccess", {})
    assert (counts(ledger.totals()), apps_that_miss_spans()) == (ONE_CALL, [])


def test_the_apis_steps_tell_how_a_compaction_was_cached(ledger):
    server = span(REQUEST | prefixed("anthropic.usage.compaction.", input_tokens=5070, output_tokens=9))
    compacted = prefixed("gen_ai.usage.", input_tokens=5070, cache_read__input_tokens=5000, output_tokens=9)
    steps = [
        span(STEP, name="anthropic.model_request", parentSpanId=server["spanId"]),
        span(compacted, name="anthropic.compaction", parentSpanId=server["spanId"]),
    ]
    assert export(ledger.client, as_json(*steps, server, **API)).json() == {}
    totals = ledger.totals()
    assert (counts(totals), totals["estimated_requests"]) == ((1, 1070, 5600, 300, 59), 0)


def test_steps_that_exceed_their_request_make_it_an_estimate(ledger):
    server = span(REQUEST)
    steps = [span(STEP, name="anthropic.model_request", parentSpanId=server["spanId"]) for _ in range(2)]
    export(ledger.client, as_json(*steps, server, **API))
    totals = ledger.totals()
    assert (counts(totals), totals["estimated_requests"]) == (ONE_CALL, 1)


def test_a_model_request_in_a_managed_session_is_a_call_of_its_own(ledger):
    step = span(STEP | {"anthropic.session.id": "sesn_1"}, name="anthropic.model_request", parentSpanId="cd" * 8)
    assert export(ledger.client, as_json(step, **API)).json() == {}
    assert counts(ledger.totals()) == ONE_CALL


def test_a_frameworks_span_without_an_id_and_the_sdks_count_once_when_they_arrive_apart(ledger):
    framework = TOOL_SPANS["OpenInference, a stream in LangChain"]
    export(ledger.client, as_json(span(REQUEST), library="com.anthropic.sdk.python"))
    export(ledger.client, as_json(span(framework.attributes), library=framework.library))
    assert counts(ledger.totals()) == ONE_CALL


def test_an_agents_span_is_reported_only_while_no_call_of_its_trace_has_arrived(ledger):
    agent = span(AGENT)
    warning = export(ledger.client, as_json(agent, resource={"service.name": "planner"})).json()["partialSuccess"]
    assert "have not arrived" in warning["errorMessage"]
    assert (ledger.totals()["requests"], apps_that_miss_spans()) == (0, ["planner"])
    export(ledger.client, as_json(span(SDK, parentSpanId=agent["spanId"])))
    assert export(ledger.client, as_json(span(AGENT))).json() == {}
    assert (counts(ledger.totals()), apps_that_miss_spans()) == (ONE_CALL, [])


def test_old_traces_are_forgotten_but_missing_calls_are_remembered_for_longer(ledger):
    export(ledger.client, as_json(span(SDK, parentSpanId="cd" * 8), span(AGENT, traceId="ef" * 16)))
    for days, left in ((0, 2), (2, 1), (6, 0)):
        Trace.objects.update(seen_at=F("seen_at") - timedelta(days=days))
        forget_old_traces()
        assert Trace.objects.count() == left


@pytest.mark.parametrize("odd", [{"gen_ai.operation.name": "rerank"}, {"gen_ai.usage.output_tokens": "NaN"}])
def test_a_span_with_counts_that_is_not_stored_is_rejected(ledger, odd):
    answer = export(ledger.client, as_json(span(SDK), span(SDK | odd))).json()
    assert (answer["partialSuccess"]["rejectedSpans"], ledger.totals()["requests"]) == ("1", 1)
    assert Problem.objects.get().kind == Problem.Kind.REJECTED


def test_claude_codes_logs_are_exact_in_either_encoding_and_count_once(ledger):
    records = [
        log(API_REQUEST, body={"stringValue": "claude_code.api_request"}),
        log({"event.name": "user_prompt", "prompt": MARKER}, body={"stringValue": MARKER}),
        log({"event.name": "compaction", "model": SONNET, "pre_tokens": 90_000}),
    ]
    assert export(ledger.client, as_json(*records, **CLAUDE_CODE_LOGS), logs=True).json() == {}
    assert export(ledger.client, as_protobuf(*records, **CLAUDE_CODE_LOGS), PROTOBUF, logs=True).content == b""
    totals, stored = ledger.totals(), Event.objects.get()
    assert (counts(totals), totals["cost"], totals["estimated_requests"]) == (ONE_CALL, "0.005505", 0)
    assert (stored.series.prompt, stored.latency_ms, stored.timestamp.timestamp()) == ("", 2000, START / 1e9)
    assert MARKER not in database_text()


@pytest.mark.parametrize("ids", [{"request_id": "req_1"}, {}])
@pytest.mark.parametrize("order", [1, -1])
def test_claude_codes_log_and_span_of_one_call_count_once(ledger, ids, order):
    traced = span(CLAUDE_CODE | ids | {"gen_ai.response.id": "msg_1"}, name="claude_code.llm_request")
    bodies = [(as_json(traced), False), (as_json(log(API_REQUEST | ids), **CLAUDE_CODE_LOGS), True)]
    for body, logs in bodies[::order]:
        export(ledger.client, body, logs=logs)
    totals = ledger.totals()
    assert (counts(totals), totals["cost"], totals["estimated_requests"]) == (ONE_CALL, "0.005505", 0)


def test_claude_codes_failed_call_is_an_error(ledger):
    failure = log({"event.name": "api_error", "model": SONNET, "error": MARKER, "status_code": 529})
    export(ledger.client, as_json(failure, **CLAUDE_CODE_LOGS), logs=True)
    assert ledger.totals()["error_rate"] == 1
    assert MARKER not in database_text()


@pytest.mark.parametrize("attributes", [REQUEST, SDK])
def test_a_genai_event_and_its_span_count_once(ledger, attributes):
    traced = span(attributes)
    within = {"traceId": traced["traceId"], "spanId": traced["spanId"]}
    records = [
        log(attributes, eventName="gen_ai.client.inference.operation.details", **within),
        log({"gen_ai.operation.name": "chat", "gen_ai.system": "anthropic"}, eventName="gen_ai.choice", **within),
    ]
    export(ledger.client, as_protobuf(*records, logs=True), PROTOBUF, logs=True)
    assert counts(ledger.totals()) == ONE_CALL
    export(ledger.client, as_json(traced))
    assert counts(ledger.totals()) == ONE_CALL


def test_a_log_record_with_counts_that_is_not_stored_is_rejected(ledger):
    unknown = log({"event.name": "other_tool.response", "model": SONNET, "input_token_count": 70})
    answer = export(ledger.client, as_protobuf(unknown, logs=True), PROTOBUF, logs=True)
    assert ExportLogsServiceResponse.FromString(answer.content).partial_success.rejected_log_records == 1
    assert "not an OTLP log request" in export(ledger.client, b'{"resourceLogs": 1}', logs=True).json()["message"]


@pytest.mark.parametrize("order", [1, -1])
def test_the_sdks_span_does_not_hide_the_fast_mode_that_another_span_shows(ledger, order):
    tools = [TOOL_SPANS["Anthropic's SDK, on a model with a fast mode"], TOOL_SPANS["OpenInference, Anthropic"]]
    for tool in tools[::order]:
        export(ledger.client, as_json(span(tool.attributes | {"gen_ai.response.id": "msg_1"}), library=tool.library))
    assert (Event.objects.get().series.service_tier, ledger.totals()["estimated_requests"]) == ("fast", 0)

"""Spans that leave something out: a count, a model, a fee, or the service that answered."""

import json

import pytest

from ingest.usage.models import Event, Problem
from tests.support.otlp import START, as_json, export, span
from tests.support.sources import MARKER, counts, database_text
from tests.support.tool_spans import GEMINI, GEMINI_BLOCK, GPT, OI, OTEL, SDK, SONNET, USUAL, gen_ai, open_inference

SDK_LIBRARY = "com.anthropic.sdk.python"
FAILED = {"status": {"code": 2}}
SEARCHED = [{"parts": [{"type": "tool_call", "id": "srvtoolu_01", "name": "web_search", "arguments": MARKER}]}]
ESTIMATES = {
    "a stream that was closed early": (SDK_LIBRARY, gen_ai("anthropic", SONNET, input_tokens=1650)),
    "a paused turn": (SDK_LIBRARY, SDK | {"anthropic.message.stop_reason": "pause_turn"}),
    "a fallback to another model": (SDK_LIBRARY, SDK | {"gen_ai.response.model": "claude-haiku-4-5"}),
    "OpenLLMetry's stream": (OTEL + "anthropic", SDK | {"gen_ai.is_streaming": True}),
    "OpenAI Agents on Chat Completions": (
        OI + "openai_agents",
        open_inference("openai", GPT, [MARKER], prompt=1705, completion=7),
    ),
}


def search_under(request, **fields):
    tool = {"gen_ai.operation.name": "execute_tool"}
    return span(tool, name="anthropic.tool_use web_search", parentSpanId=request["spanId"], **fields)


def in_one_request(*bodies):
    return json.dumps({"resourceSpans": [json.loads(body)["resourceSpans"][0] for body in bodies]})


@pytest.mark.parametrize("case", ESTIMATES)
def test_a_span_that_lacks_something_billed_is_estimated(ledger, case):
    library, attributes = ESTIMATES[case]
    export(ledger.client, as_json(span(attributes), library=library, resource=USUAL))
    assert ledger.totals()["estimated_requests"] == 1


def test_an_embedding_needs_no_output_count(ledger):
    export(ledger.client, as_json(span(gen_ai("openai", "text-embedding-3-small", input_tokens=90))))
    assert (ledger.totals()["requests"], ledger.totals()["estimated_requests"]) == (1, 0)


def test_a_span_of_zeros_has_no_usage(ledger):
    export(ledger.client, as_json(span(gen_ai("anthropic", SONNET, input_tokens=0, output_tokens=0))))
    assert ledger.totals()["missing_usage_requests"] == 1


def test_the_apis_searches_are_priced_unless_they_failed(ledger):
    request = span(SDK | {"gen_ai.output.messages": json.dumps(SEARCHED * 3)})
    searches = [search_under(request), search_under(request), search_under(request, **FAILED)]
    assert export(ledger.client, as_json(*searches, request)).json() == {}
    assert (ledger.totals()["cost"], ledger.totals()["estimated_requests"]) == ("0.025505", 0)


def test_a_tool_that_the_provider_ran_makes_a_vercel_call_an_estimate(ledger):
    plain, searching = (span(gen_ai("openai", "gpt-5", input_tokens=90, output_tokens=size)) for size in (5, 6))
    tool = span({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.type": "extension"})
    spans = (plain, searching, tool | {"parentSpanId": searching["spanId"]})
    export(ledger.client, as_json(*spans, library="gen_ai", resource=USUAL))
    assert (ledger.totals()["requests"], ledger.totals()["estimated_requests"]) == (2, 1)


def test_a_search_without_its_request_is_rejected(ledger):
    answer = export(ledger.client, as_json(search_under(span(SDK)))).json()
    assert "fee is not counted" in answer["partialSuccess"]["errorMessage"]


def test_a_search_in_the_recorded_answer_is_estimated(ledger):
    searched = span(SDK | {"gen_ai.output.messages": json.dumps(SEARCHED)})
    export(ledger.client, as_json(searched, library=SDK_LIBRARY, resource=USUAL))
    assert (ledger.totals()["cost"], ledger.totals()["estimated_requests"]) == ("0.015505", 1)
    assert MARKER not in database_text()


@pytest.mark.parametrize(("traffic", "provider"), [("ON_DEMAND", "vertex"), (None, "google")])
def test_google_genai_calls_belong_to_the_service_that_answered(ledger, traffic, provider):
    response = {"candidates": [], "usage_metadata": GEMINI_BLOCK | {"traffic_type": traffic}}
    export(ledger.client, as_json(span(open_inference("google", GEMINI, response)), library=OI + "google_genai"))
    assert Event.objects.get().series.provider == provider


@pytest.mark.parametrize(("parameters", "model"), [({"model": GPT}, GPT), ({}, "unknown")])
def test_a_failed_call_without_a_response_is_an_error(ledger, parameters, model):
    call = {"openinference.span.kind": "LLM", "llm.system": "openai"}
    export(ledger.client, as_json(span(call | {"llm.invocation_parameters": json.dumps(parameters)}, **FAILED)))
    assert (Event.objects.get().series.model, ledger.totals()["error_rate"]) == (model, 1)
    assert not Problem.objects.exists()


@pytest.mark.parametrize(
    ("library", "seconds_later", "requests"), [(OI + "langchain", 0, 1), (OI + "langchain", 5, 2), (SDK_LIBRARY, 0, 2)]
)
def test_a_failure_that_two_libraries_trace_counts_once(ledger, library, seconds_later, requests):
    call, end = gen_ai("anthropic", SONNET), str(START + (2 + seconds_later) * 10**9)
    inner, outer = span(call, **FAILED), span(call, traceId="cd" * 16, endTimeUnixNano=end, **FAILED)
    export(ledger.client, in_one_request(as_json(inner, library=SDK_LIBRARY), as_json(outer, library=library)))
    assert ledger.totals()["requests"] == requests


def test_a_span_that_adds_up_the_calls_below_it_is_not_another_call(ledger):
    outer = span(gen_ai("anthropic", SONNET, input_tokens=300, output_tokens=10))
    calls = [gen_ai("anthropic", SONNET, input_tokens=size, output_tokens=5) for size in (100, 200)]
    export(ledger.client, as_json(*(span(call, parentSpanId=outer["spanId"]) for call in calls), outer))
    assert counts(ledger.totals()) == (2, 300, 0, 0, 10)

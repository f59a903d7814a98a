"""What record() makes of frameworks' objects, given here as dicts. tests/recipes passes it the real ones."""

import json
from types import SimpleNamespace

import pytest

from tests.client.stand_ins import SECRET

CONVERSE = {"usage": {"inputTokens": 5, "outputTokens": 7, "totalTokens": 12}, "metrics": {"latencyMs": 9}}
SUMMARY = {"input_tokens": 30, "output_tokens": 7, "input_token_details": {"cache_read": 20}}


def ai_message(**fields):
    details = {"model_name": "gemini-3.8-flash", "model_provider": "google_genai"}
    return {"type": "ai", "content": SECRET, "response_metadata": details, "usage_metadata": SUMMARY} | fields


def model_response(number=1, **usage):
    return {
        "kind": "response",
        "parts": [{"part_kind": "text", "content": SECRET}],
        "usage": {"input_tokens": 30, "cache_read_tokens": 20, "output_tokens": 7} | usage,
        "model_name": "gpt-5.4",
        "provider_name": "openai",
        "provider_url": "https://eu.api.openai.com/v1/",
        "provider_response_id": f"resp_{number}",
    }


@pytest.mark.parametrize("last", [{"metadata": CONVERSE}, CONVERSE])
def test_of_a_converse_stream_only_the_usage_is_recorded(sender, reported, last):
    for event in ({"messageStart": {"role": "assistant"}}, {"contentBlockDelta": {"delta": {"text": SECRET}}}, last):
        sender.record(event, model="amazon.nova-pro-v1:0")

    (event,) = reported()
    assert (event["provider"], event["response"]) == ("bedrock", {"usage": CONVERSE["usage"]})


def test_of_an_invoke_model_stream_only_the_metrics_are_recorded(sender, reported):
    metrics = {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 5, "outputTokenCount": 7}}
    for chunk in ({"generation": "amazon-bedrock-invocationMetrics"}, {"generation": SECRET} | metrics):
        sender.record({"chunk": {"bytes": json.dumps(chunk).encode()}}, model="meta.llama3-70b-instruct-v1:0")

    (event,) = reported()
    assert (event["provider"], event["response"]) == ("bedrock", metrics)


def test_a_langchain_message_names_its_provider_and_model(sender, reported):
    sender.record(ai_message(type="AIMessageChunk", usage_metadata=None))
    sender.record(ai_message())

    (event,) = reported()
    assert (event["provider"], event["response"]) == ("google_genai", {"model": "gemini-3.8-flash", "usage": SUMMARY})


@pytest.mark.parametrize(
    ("details", "expected"),
    [({}, "lc_run--1"), ({"id": "msg_1"}, "msg_1"), ({"ResponseMetadata": {"RequestId": "request-1"}}, "request-1")],
)
def test_the_providers_id_is_preferred_to_langchains(sender, reported, details, expected):
    sender.record(ai_message(id="lc_run--1", response_metadata=details))
    assert reported()[0]["id"] == expected


def test_a_pydantic_ai_run_gives_one_event_for_each_call(sender, reported):
    class Run:
        def new_messages(self):
            return [SimpleNamespace(kind="request", parts=[SECRET]), model_response(1), model_response(2)]

    sender.record(Run())

    assert [(event["id"], event["region"]) for event in reported()] == [("resp_1", "eu"), ("resp_2", "eu")]
    assert SECRET not in json.dumps(reported())


def test_pydantic_ai_counts_that_have_no_place_are_passed_on(sender, reported):
    sender.record(model_response(input_audio_tokens=4, details={"reasoning_tokens": 3, "advisor_input_tokens": 900}))

    known = {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 7}
    assert reported()[0]["response"]["usage"] == known | {"input_audio_tokens": 4, "advisor_input_tokens": 900}


@pytest.mark.parametrize(
    ("provider", "tool", "withheld"),
    [("anthropic", "web_fetch", ["service_tier", "region"]), ("openai", "file_search", ["tool_fees"])],
)
def test_what_pydantic_ai_drops_is_named(sender, reported, provider, tool, withheld):
    parts = [{"part_kind": "builtin-tool-call", "tool_name": tool}]
    sender.record(model_response() | {"provider_name": provider, "parts": parts})
    assert reported()[0]["response"]["usage"]["incomplete"] == withheld


def test_paid_tools_are_reported_without_their_text(sender, reported):
    grounding = SimpleNamespace(web_search_queries=[SECRET, SECRET], grounding_chunks=[SECRET])
    sender.record(SimpleNamespace(candidates=[SimpleNamespace(content=SECRET, grounding_metadata=grounding)]))
    sender.record({"output": [{"type": "file_search_call", "queries": [SECRET]}, {"type": "message", "text": SECRET}]})

    assert [event["response"] for event in reported()] == [
        {"candidates": [{"groundingMetadata": {"webSearchQueries": ["", ""]}}]},
        {"output": [{"type": "file_search_call"}]},
    ]

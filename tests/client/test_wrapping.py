"""The real SDKs, wrapped, against the stand-in provider."""

import asyncio
import gc
import json

import anthropic
import httpx
import openai
import pydantic
import pytest

from cacheledger_client import fingerprint, labels, wrap
from tests.client.stand_ins import CLAUDE, SECRET, chat_request, messages_request, responses_request, text


class Answer(pydantic.BaseModel):
    secret: str


@pytest.fixture
def connect(provider, sender):
    provider.answer = json.dumps({"secret": f"{SECRET} one two"})

    def connect(sdk, **options):
        base_url = f"{provider.url}/v1" if "OpenAI" in sdk.__name__ else provider.url
        return wrap(sdk(base_url=base_url, api_key="tenant-a", **options), sender=sender, prompt="support")

    return connect


def entered(manager, use):
    with manager as value:
        return use(value)


async def entered_async(manager, use):
    async with manager as value:
        return await use(value)


async def listed(opening):
    return [item async for item in await opening]


CHAT, RESPONSES, MESSAGES = chat_request(), responses_request(), messages_request()

OPENAI_USES = {
    "chat": lambda c: c.chat.completions.create(**CHAT),
    "chat stream": lambda c: [chunk.choices[0] for chunk in c.chat.completions.create(**CHAT, stream=True)],
    "chat stream helper": lambda c: entered(c.chat.completions.stream(**CHAT), lambda s: s.get_final_completion()),
    "chat parse": lambda c: c.chat.completions.parse(**CHAT, response_format=Answer).choices[0].message.parsed.secret,
    "chat raw": lambda c: c.chat.completions.with_raw_response.create(**CHAT).parse(),
    "chat raw stream": lambda c: list(c.with_raw_response.chat.completions.create(**CHAT, stream=True).parse()),
    "chat streamed body": lambda c: entered(
        c.chat.completions.with_streaming_response.create(**CHAT), lambda r: r.json()
    ),
    "chat with options": lambda c: c.with_options(timeout=30).copy().chat.completions.create(**CHAT),
    "responses": lambda c: c.responses.create(**RESPONSES),
    "responses stream": lambda c: list(c.responses.create(**RESPONSES, stream=True)),
    "responses stream helper": lambda c: entered(c.responses.stream(**RESPONSES), lambda s: s.get_final_response()),
    "responses parse": lambda c: c.responses.parse(**RESPONSES, text_format=Answer).output_parsed.secret,
    "responses beta": lambda c: c.beta.responses.create(**RESPONSES),
}
ANTHROPIC_USES = {
    "messages": lambda c: c.messages.create(**MESSAGES),
    "messages stream": lambda c: list(c.messages.create(**MESSAGES, stream=True)),
    "messages stream helper": lambda c: entered(c.messages.stream(**MESSAGES), lambda s: list(s.text_stream)),
    "messages parse": lambda c: c.messages.parse(**MESSAGES, output_format=Answer).parsed_output.secret,
    "messages raw": lambda c: c.messages.with_raw_response.create(**MESSAGES).parse(),
    "messages streamed lines": lambda c: entered(
        c.messages.with_streaming_response.create(**MESSAGES, stream=True), lambda r: list(r.iter_lines())
    ),
    "messages with options": lambda c: c.with_options(max_retries=0).messages.create(**MESSAGES),
    "messages beta": lambda c: c.beta.messages.create(**MESSAGES),
    "messages beta stream": lambda c: entered(c.beta.messages.stream(**MESSAGES), lambda s: s.get_final_message()),
    "messages tool runner": lambda c: c.beta.messages.tool_runner(**MESSAGES, tools=[]).until_done(),
}
ASYNC_OPENAI_USES = {
    "async chat": lambda c: c.chat.completions.create(**CHAT),
    "async chat stream": lambda c: listed(c.chat.completions.create(**CHAT, stream=True)),
    "async responses stream": lambda c: entered_async(
        c.responses.stream(**RESPONSES), lambda s: s.get_final_response()
    ),
}
ASYNC_ANTHROPIC_USES = {
    "async messages": lambda c: c.messages.create(**MESSAGES),
    "async messages stream": lambda c: entered_async(c.messages.stream(**MESSAGES), lambda s: s.get_final_message()),
}
USES = [
    pytest.param(sdk, use, id=name)
    for sdk, uses in (
        (openai.OpenAI, OPENAI_USES),
        (anthropic.Anthropic, ANTHROPIC_USES),
        (openai.AsyncOpenAI, ASYNC_OPENAI_USES),
        (anthropic.AsyncAnthropic, ASYNC_ANTHROPIC_USES),
    )
    for name, use in uses.items()
]


def output_tokens(event):
    usage = event["response"].get("usage", {})
    return usage.get("output_tokens") or usage.get("completion_tokens")


@pytest.mark.parametrize(("sdk", "use"), USES)
def test_every_way_to_call_is_reported_once_with_usage_and_no_text(connect, provider, reported, sdk, use):
    client = connect(sdk)
    assert asyncio.run(entered_async(client, use)) if "Async" in sdk.__name__ else use(client)

    [event], [call] = reported(), provider.calls
    assert (event["id"], event["status"], event["prompt"]) == (call.id, "ok", "support")
    assert event["provider"] == ("openai" if "OpenAI" in sdk.__name__ else "anthropic")
    assert output_tokens(event) == call.output
    assert event["prefix"] == fingerprint(call.body, key="ingest-key")["prefix"]
    assert ("ttft_ms" in event) == bool(call.body.get("stream"))
    assert SECRET not in json.dumps(event)


def test_the_app_sees_the_sdks_own_types(connect):
    client = connect(openai.OpenAI)

    assert type(client) is openai.OpenAI
    assert type(client.chat.completions.create(**CHAT)) is openai.types.chat.ChatCompletion
    with client.chat.completions.create(**CHAT, stream=True) as stream:
        assert type(stream) is openai.Stream


def test_async_streams_still_share_one_connection(connect):
    async def local_addresses(client):
        addresses = set()
        for _ in range(3):
            stream = await client.chat.completions.create(**CHAT, stream=True)
            addresses.add(stream.response.extensions["network_stream"].get_extra_info("client_addr"))
            assert [chunk async for chunk in stream]
        return addresses

    # The SDK gives up draining after 0.1 s, which a busy machine may take once.
    assert len(asyncio.run(entered_async(connect(openai.AsyncOpenAI), local_addresses))) < 3


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(("asked", "app_sees", "ledger_sees"), [(None, 0, 7), (True, 1, 7), (False, 0, None)])
def test_a_chat_streams_usage_chunk_reaches_only_an_app_that_asked(
    connect, provider, reported, compress, asked, app_sees, ledger_sees
):
    provider.compress = compress
    options = {} if asked is None else {"stream_options": {"include_usage": asked}}
    chunks = list(connect(openai.OpenAI).chat.completions.create(**CHAT, stream=True, **options))

    assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == provider.answer
    assert sum(not chunk.choices for chunk in chunks) == app_sees
    [event] = reported()
    assert (event["status"], output_tokens(event)) == ("ok", ledger_sees)


@pytest.mark.parametrize("options", [None, {"include_obfuscation": False}])
def test_asking_for_usage_keeps_the_apps_other_stream_options(connect, provider, options):
    list(connect(openai.OpenAI).chat.completions.create(**CHAT, stream=True, stream_options=options))

    assert provider.calls[0].body["stream_options"] == (options or {}) | {"include_usage": True}


def test_an_anthropic_stream_keeps_the_counts_that_only_its_start_has(connect, provider, reported):
    request = messages_request([text("Be brief. " * 500, cache_control={"type": "ephemeral", "ttl": "1h"})])
    list(connect(anthropic.Anthropic).messages.create(**request, stream=True))

    [event], [call] = reported(), provider.calls
    usage = event["response"]["usage"]
    assert (usage["input_tokens"], usage["cache_creation"]["ephemeral_1h_input_tokens"]) == (call.input, 1_250)
    assert event["cache_ttl"] == "1h"


def test_the_first_token_is_not_the_first_event(connect, provider, reported):
    provider.pause = 0.05
    list(connect(anthropic.Anthropic).messages.create(**MESSAGES, stream=True))

    [event] = reported()
    assert 100 <= event["ttft_ms"] < event["latency_ms"]  # Two events come before the first token.


@pytest.mark.parametrize("ending", ["closed", "dropped", "never read"])
def test_an_unfinished_stream_is_cancelled_with_missing_usage(connect, provider, reported, ending):
    provider.pause = 60
    stream = connect(anthropic.Anthropic).messages.create(**MESSAGES, stream=True)
    if ending != "never read":
        next(stream)
    if ending == "closed":
        stream.close()
    else:
        del stream
        gc.collect()

    [event] = reported()
    assert (event["status"], output_tokens(event)) == ("cancelled", None)
    assert event.get("model", event["response"].get("model")) == CLAUDE


def test_a_cancelled_task_is_reported_and_tasks_keep_their_own_labels(connect, provider, reported):
    provider.pause = 60
    client = connect(openai.AsyncOpenAI)

    async def ask(tenant, started):
        with labels(tenant=tenant):
            async for _ in await client.chat.completions.create(**CHAT, stream=True):
                started.set()

    async def app():
        signals = {tenant: asyncio.Event() for tenant in "abc"}
        tasks = [asyncio.create_task(ask(*pair)) for pair in signals.items()]
        for started, task in zip(signals.values(), tasks, strict=True):
            await started.wait()
            task.cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert all(isinstance(outcome, asyncio.CancelledError) for outcome in asyncio.run(app()))
    assert sorted((event["tenant"], event["status"]) for event in reported()) == [(t, "cancelled") for t in "abc"]


def test_a_broken_stream_raises_as_usual_and_is_an_error(connect, provider, reported):
    provider.cut_after = 2
    with pytest.raises(openai.APIConnectionError):
        list(connect(openai.OpenAI).chat.completions.create(**CHAT, stream=True))

    [event] = reported()
    assert (event["status"], event["id"], output_tokens(event)) == ("error", provider.calls[0].id, None)


def test_each_attempt_of_a_retried_call_is_an_event_of_its_own(connect, provider, reported):
    provider.failures = [429, 500]
    connect(anthropic.Anthropic).messages.create(**MESSAGES)

    assert [event["status"] for event in reported()] == ["error", "error", "ok"]
    assert len({event["id"] for event in reported()}) == 3


def test_calls_that_use_no_model_are_not_reported(connect, reported):
    with pytest.raises(anthropic.NotFoundError):
        connect(anthropic.Anthropic).messages.count_tokens(model=CLAUDE, messages=MESSAGES["messages"])

    assert reported() == []


def test_wrapping_again_adds_labels_and_leaves_the_first_client_as_it_was(connect, reported):
    client = connect(openai.OpenAI, http_client=httpx.Client())
    wrap(client, prompt_version="v2").responses.create(**RESPONSES, prompt_cache_key="k", prompt_cache_retention="24h")
    gc.collect()
    with labels(prompt="search"):
        client.responses.create(**RESPONSES)

    names = ("prompt", "prompt_version", "cache_key", "cache_ttl")
    assert [tuple(map(event.get, names)) for event in reported()] == [
        ("support", "v2", "k", "24h"),
        ("search", None, None, None),
    ]


def test_a_cache_key_cut_from_the_prompt_is_hashed(connect, reported):
    for _ in range(2):
        connect(openai.OpenAI).responses.create(**RESPONSES, prompt_cache_key=RESPONSES["instructions"][:64])

    first, second = reported()
    assert first["cache_key"] == second["cache_key"]
    assert SECRET not in json.dumps(first)


def test_only_sdk_clients_can_be_wrapped():
    with pytest.raises(TypeError, match="Use record"):
        wrap(object())


def test_record_takes_the_sdks_objects(provider, sender, reported):
    sender.record(anthropic.Anthropic(base_url=provider.url, api_key="a").messages.create(**MESSAGES))
    sender.record(openai.OpenAI(base_url=f"{provider.url}/v1", api_key="a").responses.create(**RESPONSES))

    assert [(event["provider"], output_tokens(event)) for event in reported()] == [("anthropic", 7), ("openai", 7)]
    assert SECRET not in json.dumps(reported())

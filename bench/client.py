"""What the client costs an app, and whether it loses events in an outage.

The SDKs answer from memory, so the difference between a plain and a wrapped call is the wrapper's alone.
"""

import argparse
import itertools
import json
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from typing import Any

import anthropic
import httpx2
import openai

from cacheledger_client import Sender, wrap
from tests.client.stand_ins import StandInIntake, chat_request, messages_request, responses_request, tool
from tests.support.provider import Call
from tests.support.provider_answers import ANSWERS
from tests.support.services import Installation, wait_for

SENTENCE = 'Refunds take 5–7 days; say "sorry" once.\n'  # About ten tokens, with characters that JSON must escape.
ANSWER = "word " * 200


def conversation(tokens: int) -> dict[str, Any]:
    """An agent's request: a quarter each of system text and tools, and half in short turns."""
    tools = [tool(f"tool_{number}") | {"description": SENTENCE * 20} for number in range(tokens // 1_000)]
    turn = [{"type": "text", "text": SENTENCE * 10}]
    turns = [{"role": ("user", "assistant")[number % 2], "content": turn} for number in range(tokens // 200 + 1)]
    return messages_request(SENTENCE * (tokens // 40), tools=tools, messages=turns)


CASES = {
    "Anthropic, one system prompt": ("messages", messages_request(SENTENCE * 2_000)),
    "Anthropic, 20 tools and 101 turns": ("messages", conversation(20_000)),
    "Anthropic, streaming 200 chunks": ("messages", messages_request(SENTENCE * 2_000, stream=True)),
    "OpenAI Chat": ("completions", chat_request(SENTENCE * 2_000)),
    "OpenAI Chat, streaming 200 chunks": ("completions", chat_request(SENTENCE * 2_000, stream=True)),
    "OpenAI Responses": ("responses", responses_request(SENTENCE * 2_000)),
    "OpenAI Responses, streaming 200 chunks": ("responses", responses_request(SENTENCE * 2_000, stream=True)),
    "Anthropic, ten times the size": ("messages", conversation(200_000)),
}


def sdk_client(api: str, request: dict[str, Any]) -> Any:
    def answer_to(body: dict[str, Any]) -> list[bytes]:
        whole, events = ANSWERS[api](Call("call", body, 10, 20_000, 0, "5m"), ANSWER)
        if not request.get("stream"):
            return [json.dumps(whole).encode()]
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        data = [event if isinstance(event, str) else json.dumps(event) for event in events]
        return [f"{name}data: {line}\n\n".encode() for name, line in zip(names, data, strict=True)]

    plain, with_usage = answer_to(request), answer_to(request | {"stream_options": {"include_usage": True}})
    headers = {"Content-Type": "text/event-stream" if request.get("stream") else "application/json"}

    def respond(sent: httpx2.Request) -> httpx2.Response:
        chunks = with_usage if b"include_usage" in sent.content[-100:] else plain
        return httpx2.Response(200, headers=headers, content=iter(chunks))

    sdk = anthropic.Anthropic if api == "messages" else openai.OpenAI
    http = httpx2.Client(transport=httpx2.MockTransport(respond))
    return sdk(api_key="bench", base_url="http://provider.invalid", http_client=http)


def call(client: Any, api: str, request: dict[str, Any]) -> Any:
    response = getattr(client.chat if api == "completions" else client, api).create(**request)
    return list(response) if request.get("stream") else response


def microseconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return (time.perf_counter() - started) * 1e6


def time_record(sender: Sender, rounds: int) -> None:
    print("record() in the caller, while the sender delivers (target 50 µs)")
    for name in ("Anthropic, one system prompt", "OpenAI Chat", "OpenAI Responses"):
        api, request = CASES[name]
        response = call(sdk_client(api, request), api, request)
        times = [microseconds(sender.record, response, prompt="support", prompt_version="v3") for _ in range(rounds)]
        median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[98]
        print(f"  {type(response).__name__:40} median {median:6.1f} µs, p99 {p99:6.1f} µs")
        sender.flush(60)


def time_wrapping(sender: Sender, rounds: int) -> None:
    print("Time that wrapping adds to a call with a 20,000-token prompt (target 1 ms)")
    for name, (api, request) in CASES.items():
        plain = sdk_client(api, request)
        clients = plain, wrap(plain, sender=sender, prompt="support", prompt_version="v3")
        pairs = [[microseconds(call, client, api, request) / 1000 for client in clients] for _ in range(rounds)]
        added = statistics.median(wrapped - bare for bare, wrapped in pairs)
        print(f"  {name:40} {added:5.2f} ms on top of the SDK's {statistics.median(p[0] for p in pairs):5.2f} ms")


def ride_out_outage(seconds: float) -> None:
    """Record 200 events a second while a real server, with its database, stops and comes back."""
    with tempfile.TemporaryDirectory() as home:
        server = Installation(home)
        key = server.run("key", "create", "bench", "--scope", "admin").stdout.strip()
        sender, stop, numbers = Sender(server.url, key), threading.Event(), itertools.count()

        def app() -> None:
            while not stop.wait(0.005):
                sender.record({"model": "gpt-4o", "usage": {"prompt_tokens": next(numbers), "completion_tokens": 1}})

        def metrics() -> dict[str, Any]:
            return httpx2.get(f"{server.url}/api/v1/metrics", headers={"Authorization": f"Bearer {key}"}).json()

        with server.serving():
            thread = threading.Thread(target=app, daemon=True)
            thread.start()
            time.sleep(3)
        time.sleep(seconds)
        with server.serving():
            stop.set()
            thread.join()
            wait_for(lambda: not sender.stats.waiting and not metrics()["pending"])
            totals, recorded = metrics()["totals"], next(numbers)
    print(f"Server down for {seconds:.0f} s: {recorded:,} events recorded, {totals['requests']:,} in the ledger")
    if (totals["requests"], totals["input_tokens"]) != (recorded, sum(range(recorded))):
        raise SystemExit("Events were lost or counted twice.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    scale = parser.parse_args().scale
    with StandInIntake() as intake:
        sender = Sender(intake.url, "bench")
        time_record(sender, int(50_000 * scale))
        time_wrapping(sender, int(500 * scale))
        sender.close(60)
        print(f"  {sender.stats}")
    ride_out_outage(60 * scale)


if __name__ == "__main__":
    main()

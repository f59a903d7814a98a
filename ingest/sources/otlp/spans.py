"""From spans to events. Only inference spans count, and no message content is kept."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ingest.formats.names import provider_name
from ingest.sources.otlp.conventions import INFERENCE_KINDS, INPUT_EXCLUDES_CACHE, facts_in, own_fields_in
from ingest.sources.otlp.wire import Span
from ingest.sources.records import Record, as_number, decode_json, event_fields, part, stated

RESPONSE_ID = re.compile(r"(chatcmpl|cmpl|resp|msg|gen)[-_][\w=-]+")
# The Vercel AI SDK names the API after the provider, as in openai.responses.
API_SUFFIX = re.compile(r"\.(chat|responses|messages|completion|embeddings?|anthropic\.messages)$")
COUNTS = ("input", "output", "total", "read", "write")


class Inference(NamedTuple):
    parent: tuple[str, str]
    input: object
    event: Record


def events_in(spans: Iterable[Span]) -> list[Record]:
    calls = {}
    for position, span in enumerate(spans):
        if _is_inference(facts := facts_in(span.attributes)):
            key = span.trace_id, span.span_id or f"#{position}"
            calls[key] = Inference((span.trace_id, span.parent_id), facts.get("input"), _event(span, facts))

    # A framework's span around the SDK's is the same call, seen twice.
    wrappers = set()
    for key, call in calls.items():
        outer = calls.get(call.parent)
        if outer and call.parent != key and call.input is not None and outer.input in (None, call.input):
            wrappers.add(call.parent)
            call.event.update(outer.event | call.event)
    return [call.event for key, call in calls.items() if key not in wrappers]


def _event(span: Span, facts: Record) -> Record:
    event = event_fields(facts)
    event["provider"] = provider_name(API_SUFFIX.sub("", event.get("provider", "")))
    if event["provider"] == "bedrock" and (requested := span.attributes.get("gen_ai.request.model")):
        event["model"] = requested  # The response drops the prefix that decides the price.
    if event.get("app", "").startswith("unknown_service"):
        del event["app"]

    response = _response(facts)
    fallback_id = span.span_id and f"{span.trace_id}-{span.span_id}"
    event["id"] = facts.get("id") or response.get("id") or fallback_id
    event["timestamp"] = span.start_ns / 1e9
    if span.end_ns >= span.start_ns:
        event["latency_ms"] = (span.end_ns - span.start_ns) / 1e6
    if isinstance(ttft := facts.get("ttft_seconds"), int | float):
        event["ttft_ms"] = ttft * 1000
    if span.failed or facts.get("error"):
        event["status"] = "error"
    if usage := _usage(facts, response, span.library):
        event["usage"] = usage
    return event | event_fields(own_fields_in(span.attributes))


def _is_inference(facts: Record) -> bool:
    """Agent, chain and workflow spans may repeat their children's totals."""
    if "kind" in facts:
        return str(facts["kind"]).rpartition(".")[2].lower() in INFERENCE_KINDS
    return "model" in facts and "input" in facts


def _usage(facts: Record, response: Record, library: str) -> Record | None:
    prompt, output, total, read, write = (as_number(facts.get(count)) for count in COUNTS)
    if prompt is None:
        return None
    # Only Anthropic's own block says how long the writes are kept.
    raw = part(response, "usage") or part(_json(facts.get("metadata_json")), "anthropic", "usage")
    if "cache_creation_input_tokens" in raw and "input_tokens" in raw:
        return raw | stated(output_tokens=output)  # In a stream, the block is from before the output.
    cached = sum(count for count in (read, write) if isinstance(count, int))
    if isinstance(prompt, int) and (cached > prompt or library in INPUT_EXCLUDES_CACHE):
        prompt += cached  # In other spans that leave the cache out, the total shows it.
    return {
        "prompt_tokens": prompt,
        "completion_tokens": output,
        "total_tokens": total,
        "prompt_tokens_details": {"cached_tokens": read, "cache_write_tokens": write},
    }


def _response(facts: Record) -> Record:
    """OpenInference has the response's id only inside its body. Other spans put the model's answer there."""
    body = _json(facts.get("response_json"))
    return body if "model" in body and RESPONSE_ID.fullmatch(str(body.get("id"))) else {}


def _json(text: object) -> Record:
    try:
        return decode_json(text.encode()) if isinstance(text, str) else {}
    except ValueError:
        return {}

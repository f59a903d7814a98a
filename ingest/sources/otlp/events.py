"""The event that a call becomes."""

from xxhash import xxh3_128_hexdigest

from ingest.formats.names import provider_of_host
from ingest.formats.providers import UNKNOWN, possible_providers, seller_name
from ingest.sources.otlp.blocks import block_of
from ingest.sources.otlp.call import Call
from ingest.sources.otlp.messages import content_fields
from ingest.sources.otlp.withheld import hides_vertex_region, stated_tier
from ingest.sources.records import Record, event_fields, over_usual, region_of_host


def event_of(call: Call) -> Record:
    span, facts = call.span, call.facts
    event = event_fields(facts)
    event["provider"] = _provider(event.get("provider", ""), facts.get("host"))
    if seller_name(event["provider"]) == "bedrock" and (requested := span.attributes.get("gen_ai.request.model")):
        event["model"] = requested  # The response drops the prefix that decides the price.
    event["app"] = app_of(call)
    own = event_fields(call.own_fields) if call.own_fields else {}
    seller = possible_providers(own.get("provider") or event["provider"], event.get("model", ""))[0]
    if region := region_of_host(str(facts.get("host", ""))):
        event["region"], own = region, over_usual(own, {"region": region})
    elif "region" in event and hides_vertex_region(call, seller):
        del event["region"]  # It says where the app runs, and would be priced as the endpoint that was called.

    event["id"] = facts.get("id") or _own_id(call)
    event["timestamp"] = span.start_ns / 1e9
    if span.end_ns >= span.start_ns:
        event["latency_ms"] = (span.end_ns - span.start_ns) / 1e6
    if isinstance(ttft := facts.get("ttft_seconds"), int | float):
        event["ttft_ms"] = ttft * 1000
    if span.failed or facts.get("error"):
        event["status"] = "error"
        event.setdefault("model", UNKNOWN)  # Some tools learn the model only from the response.
    if block := block_of(call, seller):
        event["usage"] = block
    if call.response:
        event["response"] = call.response
    if "tier" in facts and (tier := stated_tier(call)):
        event["response"] = (call.response or {}) | {"service_tier": tier}
    if span.content:
        event |= content_fields(call, event)
    return event | own


def app_of(call: Call) -> str:
    app = str(call.own_fields.get("app") or call.facts.get("app", ""))
    return "" if app.startswith("unknown_service") else app


def _provider(named: str, host: object) -> str:
    """Many servers speak OpenAI's protocol, and the instrumentations of its SDK call them all OpenAI."""
    if isinstance(host, str) and named.lower().partition(".")[0] == "openai":
        return provider_of_host(host) or named
    return named


def _own_id(call: Call) -> str:
    span = call.span
    if span.span_id:
        return f"{span.trace_id}-{span.span_id}"
    if span.parent_id and not call.counts and span.name.startswith("gen_ai."):
        # The log event of a failure has no counts by which to match its span, so it takes the id of that span.
        return f"{span.trace_id}-{span.parent_id}"
    # One span can hold the log events of several calls.
    identity = (span.trace_id, span.parent_id, span.start_ns, call.facts.get("session"), sorted(call.counts.items()))
    return f"log-{xxh3_128_hexdigest(ascii(identity).encode())}"

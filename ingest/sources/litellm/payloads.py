"""LiteLLM's standard logging payload, as an event. Its messages are hashed; its answer and own cost are dropped."""

import re
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress

from xxhash import xxh3_128_hexdigest

from ingest import limits
from ingest.formats.names import provider_of_host
from ingest.formats.providers import VIA
from ingest.sources.litellm.usage import usage_of
from ingest.sources.records import (
    Record,
    decode_json,
    dig,
    event_fields,
    ms_between,
    over_usual,
    part,
    region_of_host,
    stated,
)
from ingest.sources.requests import request_fields
from ingest.usage.bodies import JsonText
from ingest.usage.intake import Given

MODEL_CALLS = ("completion", "messages", "responses", "embedding", "generate_content")
# These name a protocol, which any server may speak.
PROTOCOLS = ("openai", "text-completion-openai", "openai_like", "custom_openai", "anthropic")
MESSAGE_FIELDS = ("messages", "input", "system")
WRAPPED_ID = re.compile(r"litellm:.*;response_id:(.+)")


def events_in(payloads: Iterable[JsonText], response_cache: str) -> dict[int, Given]:
    """The model calls, by position. What is not a JSON object is passed on, for the intake to say why."""
    events: dict[int, Given] = {}
    for position, text in enumerate(payloads):
        try:
            payload = decode_json(text)
        except ValueError:
            events[position] = text
        else:
            if event := to_event(payload, response_cache=response_cache):
                events[position] = event
    return events


def matches(record: Record) -> bool:
    return "call_type" in record and "startTime" in record


def _is_model_call(payload: Record) -> bool:
    """The proxy also logs tool calls, file uploads and requests that it refused before choosing a provider."""
    if payload.get("status") == "failure":
        return bool(payload.get("custom_llm_provider"))
    call_type = str(payload.get("call_type") or "completion")
    if call_type.startswith(("aget_", "get_", "aretrieve_", "retrieve_", "adelete_", "delete_")):
        return False  # Fetching an earlier response or batch repeats its usage.
    return any(kind in call_type for kind in MODEL_CALLS) or bool(payload.get("prompt_tokens"))


def to_event(
    payload: Record, labels: Record | None = None, response_cache: str = "", request: Record | None = None
) -> Record | None:
    """With `response_cache` set to its kind, every call that was not a hit counts as that cache's miss."""
    if not _is_model_call(payload):
        return None
    metadata, provider = part(payload, "metadata"), payload.get("custom_llm_provider")
    is_hit = payload.get("cache_hit") is True
    start = payload.get("startTime")
    event = stated(
        id=_call_id(dig(payload, "hidden_params", "provider_response_id") or payload.get("id")),
        timestamp=start,
        provider=_provider(provider, payload.get("api_base")),
        model=_without_route(payload.get("model"), provider),
        usage=usage_of(payload),
        status="error" if payload.get("status") == "failure" else None,
        app=metadata.get("user_api_key_alias"),
        tenant_group=metadata.get("user_api_key_team_alias"),
        tenant=payload.get("end_user"),
        session=payload.get("session_id"),
        cache_key=dig(payload, "model_parameters", "prompt_cache_key"),
        cache_ttl=_requested_ttl(payload),
        prompt=dig(metadata, "prompt_management_metadata", "prompt_id"),
        region=_region(payload),
        service_tier=dig(payload, "response", "service_tier") or dig(payload, "cost_breakdown", "service_tier"),
        latency_ms=ms_between(start, payload.get("endTime")),
        ttft_ms=ms_between(start, payload.get("completionStartTime")) if payload.get("stream") else None,
    )
    if is_hit or response_cache:
        event["response_cache"] = {"kind": response_cache or "exact", "result": "hit" if is_hit else "miss"}
    if not is_hit and (body := request or _request_body(payload)):
        event = request_fields(body, event) | event
    return event | over_usual(event_fields(_tags(payload) | part(metadata, "spend_logs_metadata")), event)


def _request_body(payload: Record) -> Record | None:
    """LiteLLM logs the system text as a first message, and the tools among the parameters."""
    call_type, messages = str(payload.get("call_type")), payload.get("messages")
    if not messages or "embedding" in call_type:
        return None
    parameters = {
        name: value for name, value in part(payload, "model_parameters").items() if name not in MESSAGE_FIELDS
    }
    return parameters | {"input" if "responses" in call_type else "messages": messages}


def _provider(named: object, api_base: object) -> object:
    """The protocol is kept beside the host, because earlier calls and contract prices may be stored under it."""
    host = provider_of_host(str(api_base or "")) if named in PROTOCOLS else ""
    return f"{host}{VIA}{named}" if host and host != named else named


def _region(payload: Record) -> object:
    costs = part(payload, "cost_breakdown")
    region = costs.get("data_residency") or costs.get("vertex_location")
    return region or region_of_host(str(payload.get("api_base"))) or None


def _requested_ttl(payload: Record) -> object:
    ttls = (dig(payload, place, "prompt_cache_options", "ttl") for place in ("response", "model_parameters"))
    return next(filter(None, ttls), None)


def _without_route(model: object, provider: object) -> object:
    if not isinstance(model, str):
        return model
    return model.removeprefix(f"{provider}/").removeprefix("converse/").removeprefix("invoke/")


def _call_id(logged: object) -> object:
    """LiteLLM packs the id of a Responses call into a longer one, which the proxy may also encrypt."""
    if not isinstance(logged, str):
        return logged
    with suppress(ValueError):
        if found := WRAPPED_ID.fullmatch(b64decode(logged.removeprefix("resp_"), validate=True).decode()):
            return found[1]
    return logged if len(logged) <= limits.LABEL_LENGTH else f"litellm-{xxh3_128_hexdigest(logged.encode())}"


def _tags(payload: Record) -> Record:
    """Tags such as `prompt_version:v3`."""
    tags = payload.get("request_tags")
    pairs = (tag.partition(":") for tag in tags if isinstance(tag, str)) if isinstance(tags, list) else ()
    return {name: value.strip() for name, _, value in pairs}

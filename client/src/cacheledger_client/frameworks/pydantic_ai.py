"""Pydantic AI's ModelResponse, and the result of a run, which holds one for each call."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from cacheledger_client.events import fields_of
from cacheledger_client.frameworks.call import Call
from cacheledger_client.hosts import labels_of_host
from cacheledger_client.labelling import known_labels

# Counts that usage_block() reads, or that are parts of those and have the same price.
COVERED = re.compile(
    r"(input|output|cache_read|cache_write(_5m|_1h)?|cache_(read|creation)_input|ephemeral_1h_input)_tokens"
    r"|(.*_)?(text|reasoning|thinking|thoughts|prediction|tool|tool_use)(_.*)?_tokens"
    r"|(cached|cached_content|prompt_cache_hit|prompt_cache_miss)_tokens"
    r"|compaction_.*|message_iterations|web_searches|web_search_requests|cost"
)
PAID_TOOLS = {"web_search", "x_search", "file_search", "code_execution", "image_generation", "advisor"}


def is_run(value: Any) -> bool:
    return hasattr(type(value), "new_messages")


def read_run(result: Any) -> list[Call]:
    """Each call apart, since their sum would pass for one long prompt."""
    messages = map(fields_of, result.new_messages())
    return [call for message in messages if matches(message) for call in read(message)]


def matches(fields: Mapping[str, Any]) -> bool:
    return fields.get("kind") == "response" and "parts" in fields


def read(message: Mapping[str, Any]) -> list[Call]:
    details = message.get("provider_details") or {}
    labels = {
        "provider": message.get("provider_name") or "unknown",
        "timestamp": message.get("request_timestamp") or message.get("timestamp"),
        **labels_of_host(urlsplit(message.get("provider_url") or "").hostname or ""),
    }
    counts = dict(fields_of(message["usage"]))
    if hasattr(message["usage"], "cache_write_1h_tokens"):  # A count of zero is only a default of the class.
        counts.setdefault("cache_write_1h_tokens", 0)
    usage = usage_block(counts, is_anthropic=message.get("provider_name") == "anthropic")
    if usage:
        usage |= {name: details[name] for name in ("speed", "inference_geo") if name in details}
        if withheld := _withheld(message, usage):
            usage["incomplete"] = withheld
    response = {
        "id": message.get("provider_response_id"),
        "model": message.get("model_name"),
        "service_tier": details.get("service_tier") or details.get("traffic_type"),
        "usage": usage,
    }
    return [Call(response, known_labels(labels))]


def _withheld(message: Mapping[str, Any], usage: Mapping[str, Any]) -> list[str]:
    """Pydantic AI drops Claude's tier, and its region unless the request named one. It counts no tool but search."""
    withheld = []
    if message.get("provider_name") == "anthropic":
        withheld = ["service_tier"] if "inference_geo" in usage else ["service_tier", "region"]
    parts = map(fields_of, message["parts"])
    ran = {part.get("tool_name") for part in parts if part.get("part_kind") == "builtin-tool-call"}
    uncounted = ran - {"web_search"} if "server_tool_use" in usage else ran
    return [*withheld, "tool_fees"] if uncounted & PAID_TOOLS else withheld


def usage_block(usage: Mapping[str, Any], *, is_anthropic: bool) -> dict[str, Any] | None:
    """The counts in Anthropic's shape, which has a place for nearly all of them. None if there are none."""
    counts = {**usage.get("details", {}), **usage}
    prompt, read, written = (usage.get(f"{name}_tokens", 0) for name in ("input", "cache_read", "cache_write"))
    if not prompt:
        return None
    block = {
        "input_tokens": max(prompt - read - written, 0),
        "cache_read_input_tokens": read,
        "output_tokens": usage.get("output_tokens", 0),
    }
    if written or is_anthropic:
        block["cache_creation_input_tokens"] = written
    hour = counts.get("cache_write_1h_tokens") or counts.get("ephemeral_1h_input_tokens") or 0
    # Early versions drop the lifetime, so a zero is believed only from those that count 1-hour writes.
    if hour or (is_anthropic and "cache_write_1h_tokens" in counts):
        block["cache_creation"] = {"ephemeral_5m_input_tokens": written - hour, "ephemeral_1h_input_tokens": hour}
    if searches := counts.get("web_searches") or counts.get("web_search_requests"):
        block["server_tool_use"] = {"web_search_requests": searches}
    # The server marks a call as estimated if it has counts that it cannot price, so they are passed on.
    others = {name: count for name, count in counts.items() if count and isinstance(count, int | float)}
    return block | {name: count for name, count in others.items() if not COVERED.fullmatch(name)}

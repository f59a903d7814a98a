"""LangChain's AIMessage, or the sum of a stream's chunks."""

from collections.abc import Mapping
from typing import Any

from cacheledger_client.events import fields_of, provider_of
from cacheledger_client.frameworks.call import Call


def matches(fields: Mapping[str, Any]) -> bool:
    return "response_metadata" in fields and "usage_metadata" in fields


def read(message: Mapping[str, Any]) -> list[Call]:
    details = message["response_metadata"]
    # The provider's own block says more than LangChain's summary, which is all that a stream has.
    raw = fields_of(details.get("usage") or details.get("token_usage") or {})
    usage = raw if "input_tokens" in raw or "prompt_tokens" in raw else message["usage_metadata"]
    if not usage and message.get("type") == "AIMessageChunk":
        return []
    content = message.get("content")
    parts = [part for part in content if isinstance(part, Mapping)] if isinstance(content, list) else []
    if usage and usage is not raw and details.get("model_provider") == "anthropic":
        searched = any(part.get("type") in ("server_tool_use", "server_tool_call") for part in parts)
        usage = {**usage, "incomplete": ["service_tier", "fast_mode", "region", *["tool_fees"] * searched]}
    response = {**details, "usage": usage}
    response["model"] = details.get("model_name") or details.get("model") or details.get("model_id")
    if not (details.get("id") or details.get("ResponseMetadata")):
        response["id"] = message.get("id")  # LangChain may have made this one up, so the provider's comes first.
    provider = details.get("model_provider") or provider_of(response)
    # OpenAI's paid tools show in the content, and Gemini's searches among the details.
    return [Call(response | {"output": parts, "candidates": [details]}, {"provider": provider})]

"""The Vercel AI SDK, versions 5 to 7. What its counts lack is in the provider's metadata, if the span has that."""

from ingest.formats.withheld import TOOL_FEES
from ingest.sources.otlp.call import Call, is_number
from ingest.sources.otlp.wire import Span
from ingest.sources.records import Record, dig, part, stated

METADATA = "ai.response.providerMetadata"

LIBRARIES = ("gen_ai",)
ATTRIBUTES = frozenset({METADATA, "ai.operationId", "gen_ai.tool.type"})


def adapt(call: Call) -> None:
    span = call.span
    if span.library == "gen_ai" and call.facts.get("kind") == "embeddings" and not (call.counts or span.failed):
        call.facts["kind"] = "embed"  # Version 7 gives the span around its embedding calls the same kind as theirs.
    for metadata in call.json_in(METADATA).values():
        _read_metadata(call, part(metadata))
    if span.library == "gen_ai" and "gemini" not in str(call.facts.get("model")):
        call.shows |= TOOL_FEES  # Each tool that the provider runs has a span, except for Gemini's grounding.
    if _is_version_5(span.attributes):
        if _input_leaves_out_cache(call):
            call.add_cache_to_input()
            call.is_incomplete |= METADATA not in span.attributes  # The writes are only there.
        # Only a stream's span has the cache reads.
        call.is_incomplete |= "ai.usage.promptTokens" in span.attributes and "read" not in call.counts


def is_providers_tool(span: Span) -> bool:
    return span.library == "gen_ai" and span.attributes.get("gen_ai.tool.type") == "extension"


def note_providers_tool(request: Call) -> None:
    """The app chooses a tool's name, so the span does not say whether it has a fee. Claude's block does."""
    request.ran_paid_tool = not (request.block and "input_tokens" in request.block)


def _is_version_5(attributes: Record) -> bool:
    """It has no details of the input, and passes on each provider's input count with the meaning that it has there."""
    has_input = "ai.usage.inputTokens" in attributes or "ai.usage.promptTokens" in attributes
    return has_input and not any(name.startswith("ai.usage.inputTokenDetails.") for name in attributes)


def _input_leaves_out_cache(call: Call) -> bool:
    if call.block:  # Early releases of version 6 have the older names with the newer meaning.
        return "input_tokens" in call.block and call.block["input_tokens"] in (None, call.counts.get("input"))
    return any(name in str(call.facts.get("provider")) for name in ("anthropic", "bedrock"))


def _read_metadata(call: Call, metadata: Record) -> None:
    tier = metadata.get("serviceTier")
    call.facts |= stated(tier=dig(tier, "type") or tier)  # Bedrock's is an object.
    usage = part(metadata, "usage")
    if "input_tokens" in usage and "cache_creation_input_tokens" in usage:
        call.block = usage
        for count, name in (("read", "cache_read_input_tokens"), ("write", "cache_creation_input_tokens")):
            if is_number(usage.get(name)):
                call.counts.setdefault(count, usage[name])
    elif "promptTokenCount" in part(metadata, "usageMetadata"):
        call.block = metadata["usageMetadata"]
        call.response = {"candidates": [{"groundingMetadata": part(metadata, "groundingMetadata")}]}
        call.shows |= TOOL_FEES
    elif is_number(written := usage.get("cacheWriteInputTokens", metadata.get("cacheCreationInputTokens"))):
        call.counts.setdefault("write", written)
        details = usage.get("cacheDetails")
        for detail in details if isinstance(details, list) else ():
            if dig(detail, "ttl") in ("5m", "1h") and is_number(tokens := detail.get("inputTokens")):
                call.counts[f"write_{detail['ttl']}"] = tokens

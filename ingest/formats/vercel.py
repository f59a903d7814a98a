"""The Vercel AI SDK's usage object. From version 6 on, its input count includes the cache, whatever the provider."""

from msgspec.structs import astuple

from ingest.formats import anthropic, bedrock, blocks, gemini, leftovers, openai
from ingest.formats.blocks import Block, Count, Ignored, Shape, first_reported
from ingest.formats.tokens import FormatError, Usage
from ingest.formats.withheld import COUNTS, lost_in_summary

RAW_READERS = (openai, anthropic, gemini, bedrock)
# In version 5, these providers' packages pass on an input count that includes the cache.
INCLUSIVE_IN_VERSION_5 = {
    *("openai", "azure", "google", "vertex", "deepseek", "xai", "groq", "mistral", "openrouter"),
    *("cerebras", "fireworks", "together", "deepinfra"),
}


class InputDetails(Shape, rename="camel"):
    no_cache_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None


class OutputDetails(Shape, rename="camel"):
    text_tokens: Ignored = None
    reasoning_tokens: Ignored = None


class VercelBlock(Shape, rename="camel"):
    input_tokens: Count | None = None
    input_token_details: InputDetails | None = None
    output_tokens: Count | None = None
    output_token_details: OutputDetails | None = None
    total_tokens: Count | None = None
    raw: Block | None = None
    cached_input_tokens: Count | None = None  # Until version 6.
    reasoning_tokens: Count | None = None
    # Version 5 has the writes only in the provider's metadata, from where a sender can copy them.
    cache_creation_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None


def shape_of(block: Block) -> type[Shape] | None:
    is_vercel = "inputTokenDetails" in block or "cachedInputTokens" in block or "reasoningTokens" in block
    return VercelBlock if is_vercel else None


def read(given: VercelBlock, provider: str, model: str) -> Usage | None:
    if given.input_tokens is None:
        return None
    if given.input_token_details is None:
        usage = _read_version_5(given, given.input_tokens, provider, model)
    else:
        usage = _read_details(given, given.input_tokens, given.input_token_details, provider, model)
    if not given.raw:
        # Each step has the provider's block in `raw`. The SDK drops it when it adds steps up, and leaves no other sign.
        usage.flags |= blocks.SUMMED_CALLS
        usage.withheld |= lost_in_summary(provider, model)
    return usage


def _read_details(given: VercelBlock, prompt: int, details: InputDetails, provider: str, model: str) -> Usage:
    output = given.output_tokens or 0
    usage = blocks.inclusive(prompt, details.cache_read_tokens, details.cache_write_tokens, output)
    blocks.expect(usage, "inputTokenDetails.noCacheTokens", details.no_cache_tokens, usage.tokens.input)
    if given.raw and (raw := blocks.read_block(given.raw, RAW_READERS, provider, model)):
        # The provider's own block also has the lifetime of the writes, the tier and fees. A stream's has stale output.
        if raw.tokens.prompt + raw.unassigned_write == prompt:
            raw.tokens.output = max(raw.tokens.output, output)
            blocks.expect(raw, "inputTokenDetails.cacheReadTokens", details.cache_read_tokens, raw.tokens.cache_read)
            written = raw.tokens.cache_write + raw.unassigned_write
            blocks.expect(raw, "inputTokenDetails.cacheWriteTokens", details.cache_write_tokens, written)
            usage = raw
        else:
            blocks.leave_over(usage, "raw", blocks.total_of(raw))
    elif given.raw:
        # No reader knows this provider's block. Its counts are taken as read only where the SDK has repeated them.
        parts = given.output_token_details or OutputDetails()
        repeated = (prompt, output, prompt + output, *astuple(details), *astuple(parts))
        for name, unknown in leftovers.counts_in(given.raw).items():
            if unknown not in repeated:
                blocks.leave_over(usage, f"raw.{name}", unknown)
    blocks.expect(usage, "cachedInputTokens", given.cached_input_tokens, usage.tokens.cache_read)
    for name, count in (
        ("cacheCreationInputTokens", given.cache_creation_input_tokens),
        ("cacheWriteInputTokens", given.cache_write_input_tokens),
    ):
        blocks.expect(usage, name, count, details.cache_write_tokens)
    blocks.expect(usage, "totalTokens", given.total_tokens, prompt + output)
    return usage


def _read_version_5(given: VercelBlock, prompt: int, provider: str, model: str) -> Usage:
    """Version 5 passes on each provider's counts with the meaning that they have there."""
    cached, output = given.cached_input_tokens, given.output_tokens or 0
    written = first_reported(given.cache_creation_input_tokens, given.cache_write_input_tokens)
    if given.reasoning_tokens and given.total_tokens == prompt + output + given.reasoning_tokens:
        output += given.reasoning_tokens  # Gemini and xAI count reasoning beside the output.
    if provider in ("anthropic", "bedrock") or (provider == "vertex" and "claude" in model):
        usage = blocks.exclusive(prompt, cached, written, output)
        if written is None:
            usage.withheld = COUNTS
    elif provider in INCLUSIVE_IN_VERSION_5 or not cached:
        usage = blocks.inclusive(prompt, cached, written, output)
    else:
        raise FormatError(
            "cachedInputTokens",
            "Before AI SDK 6, it is not known whether this provider's input count includes this one. "
            "Send `tokens` instead",
        )
    if given.total_tokens != prompt + output:
        blocks.expect(usage, "totalTokens", given.total_tokens, blocks.total_of(usage))
    return usage

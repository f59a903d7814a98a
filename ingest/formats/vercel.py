"""The Vercel AI SDK's usage object. From version 6 on, its input count includes the cache, whatever the provider."""

from msgspec import Struct

from ingest.formats import anthropic, bedrock, blocks, openai
from ingest.formats.blocks import Block, Count
from ingest.formats.tokens import FormatError, Usage


class InputDetails(Struct, rename="camel", gc=False):
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None


class VercelBlock(Struct, rename="camel", gc=False):
    input_tokens: Count | None = None
    input_token_details: InputDetails | None = None
    cached_input_tokens: Count | None = None
    output_tokens: Count | None = None
    raw: Block | None = None


def matches(block: Block) -> bool:
    return "inputTokenDetails" in block or "cachedInputTokens" in block


def read(block: Block) -> Usage | None:
    given = blocks.parse(block, VercelBlock)
    if given.input_tokens is None:
        return None
    if given.input_token_details is None:
        raise FormatError(
            "cachedInputTokens",
            "Before AI SDK 6, whether the input count includes this one differs by provider. Send `tokens` instead",
        )
    details = given.input_token_details
    usage = blocks.inclusive(
        given.input_tokens, details.cache_read_tokens, details.cache_write_tokens, given.output_tokens or 0
    )
    # The provider's own block also has the lifetime of the writes, the tier and fees. A stream's has stale output.
    raw = _read_raw(given.raw or {})
    if raw and raw.tokens.prompt + raw.unassigned_write == given.input_tokens:
        raw.tokens.output = max(raw.tokens.output, usage.tokens.output)
        return raw
    return usage


def _read_raw(raw: Block) -> Usage | None:
    return next((shape.read(raw) for shape in (openai, anthropic, bedrock) if shape.matches(raw)), None)

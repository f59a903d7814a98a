"""Bedrock's Converse block, Nova's InvokeModel block and the metrics of a stream. All exclude the cache from input."""

from ingest.formats import blocks
from ingest.formats.blocks import Block, Count, Ignored, Shape, first_reported
from ingest.formats.tokens import Ttl, Usage


class CacheDetail(Shape, rename="camel"):
    ttl: Ttl
    input_tokens: Count


class ServerToolUsage(Shape):
    """Usually empty. Any count in it is a leftover."""


class BedrockBlock(Shape, rename="camel"):
    input_tokens: Count | None = None
    input_token_count: Count | None = None
    output_tokens: Count | None = None
    output_token_count: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_read_input_token_count: Count | None = None
    cache_write_input_tokens: Count | None = None
    cache_write_input_token_count: Count | None = None
    cache_details: list[CacheDetail] | None = None
    total_tokens: Count | None = None
    server_tool_usage: ServerToolUsage | None = None
    invocation_latency: Ignored = None
    first_byte_latency: Ignored = None


def matches(block: Block) -> bool:
    return "inputTokens" in block or "inputTokenCount" in block


def shape_of(block: Block) -> type[Shape] | None:
    return BedrockBlock if matches(block) else None


def read(given: BedrockBlock, provider: str, model: str) -> Usage | None:
    uncached = first_reported(given.input_tokens, given.input_token_count)
    if uncached is None:
        return None
    cached = first_reported(given.cache_read_input_tokens, given.cache_read_input_token_count)
    written = first_reported(given.cache_write_input_tokens, given.cache_write_input_token_count)
    output = given.output_tokens or given.output_token_count or 0
    usage = blocks.exclusive(uncached, cached, written, output)
    for detail in given.cache_details or ():
        blocks.assign_writes(usage, detail.ttl, detail.input_tokens)
    if (
        given.input_token_count
        or given.output_token_count
        or given.cache_read_input_token_count
        or given.cache_write_input_token_count
    ):
        blocks.expect(usage, "inputTokenCount", given.input_token_count, uncached)
        blocks.expect(usage, "outputTokenCount", given.output_token_count, output)
        blocks.expect(usage, "cacheReadInputTokenCount", given.cache_read_input_token_count, cached)
        blocks.expect(usage, "cacheWriteInputTokenCount", given.cache_write_input_token_count, written)
    blocks.expect(usage, "totalTokens", given.total_tokens, uncached + (cached or 0) + (written or 0) + output)
    return usage

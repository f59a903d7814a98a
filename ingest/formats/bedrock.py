"""Bedrock's Converse block, Nova's InvokeModel block and the metrics of a stream. All exclude the cache from input."""

from msgspec import Struct

from ingest.formats import blocks
from ingest.formats.blocks import Block, Count, first_reported
from ingest.formats.tokens import Ttl, Usage


class CacheDetail(Struct, rename="camel", gc=False):
    ttl: Ttl
    input_tokens: Count


class BedrockBlock(Struct, rename="camel", gc=False):
    input_tokens: Count | None = None
    input_token_count: Count | None = None
    output_tokens: Count | None = None
    output_token_count: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_read_input_token_count: Count | None = None
    cache_write_input_tokens: Count | None = None
    cache_write_input_token_count: Count | None = None
    cache_details: list[CacheDetail] | None = None


def matches(block: Block) -> bool:
    return "inputTokens" in block or "inputTokenCount" in block


def read(block: Block) -> Usage | None:
    given = blocks.parse(block, BedrockBlock)
    uncached = first_reported(given.input_tokens, given.input_token_count)
    if uncached is None:
        return None
    usage = blocks.exclusive(
        uncached,
        first_reported(given.cache_read_input_tokens, given.cache_read_input_token_count),
        first_reported(given.cache_write_input_tokens, given.cache_write_input_token_count),
        given.output_tokens or given.output_token_count or 0,
    )
    for detail in given.cache_details or ():
        blocks.assign_writes(usage, detail.ttl, detail.input_tokens)
    return usage

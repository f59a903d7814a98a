"""Pydantic AI's `RequestUsage` and `RunUsage`. The input count includes the cache, whatever the provider."""

from ingest.formats import anthropic, blocks
from ingest.formats.blocks import Block, Count, Ignored, Shape
from ingest.formats.tokens import Usage
from ingest.formats.withheld import lost_in_summary

# These entries of `details` are parts of a count that is priced whole. Any other may be something that is billed.
INCLUDED = frozenset(
    {"reasoning_tokens", "thinking_tokens", "thoughts_tokens"}
    | {"accepted_prediction_tokens", "rejected_prediction_tokens"}
    | {"text_prompt_tokens", "text_cache_tokens", "text_candidates_tokens", "image_prompt_tokens"}
)


class PydanticBlock(Shape):
    input_tokens: Count
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_1h_tokens: Count | None = None
    output_tokens: Count = 0
    details: dict[str, Count] | None = None
    output_reasoning_tokens: Ignored = None
    tool_calls: Ignored = None  # The app's own tools.
    cost: Ignored = None  # The library's own estimate.


def shape_of(block: Block) -> type[Shape] | None:
    return PydanticBlock if "details" in block and "cache_read_tokens" in block else None


def read(given: PydanticBlock, provider: str, model: str) -> Usage:
    usage = blocks.inclusive(given.input_tokens, given.cache_read_tokens, given.cache_write_tokens, given.output_tokens)
    anthropic.split_writes(usage, None, given.cache_write_1h_tokens)
    usage.withheld = lost_in_summary(provider, model)
    repeated = {
        "input_tokens": usage.tokens.input,
        "output_tokens": given.output_tokens,
        "cache_read_input_tokens": given.cache_read_tokens,
        "cached_content_tokens": given.cache_read_tokens,
        "cache_creation_input_tokens": given.cache_write_tokens,
    }
    for name, count in (given.details or {}).items():
        if name not in INCLUDED:
            blocks.expect(usage, f"details.{name}", count, repeated.get(name))
    return usage

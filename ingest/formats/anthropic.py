"""Anthropic's Messages block, wherever the model is hosted. Its input count excludes the cache."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from ingest import limits
from ingest.formats import blocks
from ingest.formats.blocks import Block, Count, Label
from ingest.formats.tokens import METERS, Usage

BILLED_REFUSALS = {"bio", "frontier_llm", "reasoning_extraction"}
BILLED_REFUSALS_FROM = datetime(2026, 9, 24, tzinfo=UTC)


class CacheCreation(Struct, gc=False):
    ephemeral_5m_input_tokens: Count | None = None
    ephemeral_1h_input_tokens: Count | None = None


class ServerToolUse(Struct, gc=False):
    web_search_requests: Count | None = None


class Counts(Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: CacheCreation | None = None


class Iteration(Counts, gc=False):
    type: Label = "message"
    model: Label | None = None


class AnthropicBlock(Counts, gc=False):
    iterations: Annotated[list[Iteration], Meta(max_length=limits.ITERATIONS)] | None = None
    server_tool_use: ServerToolUse | None = None
    service_tier: Label | None = None
    speed: Label | None = None
    inference_geo: Label | None = None


def matches(block: Block) -> bool:
    return "input_tokens" in block


def read(block: Block) -> Usage | None:
    given = blocks.parse(block, AnthropicBlock)
    if given.input_tokens is None:
        return None
    usage = _usage_of(given)
    if given.iterations:
        _add_iterations(usage, given.iterations)
    if given.server_tool_use:
        usage.tokens.web_searches = given.server_tool_use.web_search_requests or 0
    usage.service_tier = "fast" if given.speed == "fast" else given.service_tier or ""
    if given.inference_geo and given.inference_geo != "not_available":
        usage.region = given.inference_geo
    return usage


def is_free_refusal(category: str | None, usage: Usage, when: datetime) -> bool:
    """A refusal before any output reports its tokens but is not billed, apart from a few categories."""
    return not usage.tokens.output and not (category in BILLED_REFUSALS and when >= BILLED_REFUSALS_FROM)


def _usage_of(counts: Counts) -> Usage:
    written, split = counts.cache_creation_input_tokens, counts.cache_creation
    if split and not written:
        written = (split.ephemeral_5m_input_tokens or 0) + (split.ephemeral_1h_input_tokens or 0)
    usage = blocks.exclusive(
        counts.input_tokens or 0, counts.cache_read_input_tokens, written, counts.output_tokens or 0
    )
    if written and split:
        # A stream's total can grow after its split was sent, so 5m is the remainder.
        blocks.assign_writes(usage, "1h", split.ephemeral_1h_input_tokens)
        blocks.assign_writes(usage, "5m", usage.unassigned_write)
    return usage


def _add_iterations(usage: Usage, iterations: list[Iteration]) -> None:
    """The top-level counts leave out compaction, advisors, and attempts that a fallback model took over."""
    usage.model = next((step.model or "" for step in reversed(iterations) if step.type == "fallback_message"), "")
    for step in iterations:
        extra = _usage_of(step)
        declined = step.type == "message" and usage.model and step.model and step.model != usage.model
        if step.type == "compaction":
            for meter in METERS:
                setattr(usage.tokens, meter, getattr(usage.tokens, meter) + getattr(extra.tokens, meter))
            usage.unassigned_write += extra.unassigned_write
            usage.flags |= extra.flags
        elif step.type == "advisor_message" or (declined and extra.tokens.output):
            extra.model = step.model or "(advisor)"
            usage.side_calls += (extra,)

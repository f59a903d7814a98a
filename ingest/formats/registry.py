"""Picks the reader for a usage block by its shape, since one model's usage differs by the API that served it."""

from ingest.formats import (
    anthropic,
    bedrock,
    blocks,
    gemini,
    gemini_interactions,
    langchain,
    leftovers,
    named_counts,
    openai,
    pydantic_ai,
    vercel,
)
from ingest.formats.blocks import REPORTS_READS, SUMMED_CALLS, Block
from ingest.formats.tokens import FormatError, Usage
from ingest.formats.withheld import COUNTS, FAST_MODE, REGION, SERVICE_TIER, facts_in

# The first match wins. Each module has `shape_of(block)`, which is None for another's block, and
# `read(given, provider, model)`, which is None where the counts are null.
FORMATS = (langchain, openai, pydantic_ai, anthropic, named_counts, gemini, vercel, bedrock, gemini_interactions)

OMIT_ZERO_READS = {"google", "vertex", "groq"}
# How many calls a block adds up: our own key, and that of the OpenAI Agents SDK and Pydantic AI.
CALL_COUNTS = frozenset({"summed_calls", "requests"})
# With "incomplete", a sender says which facts its tool leaves out. That replaces what the block's shape suggests.
REMARKS = CALL_COUNTS | {"incomplete"}


def read_usage(block: Block, provider: str, model: str = "") -> Usage | None:
    """None means that the block holds no counts, as in the early chunks of a stream."""
    calls = incomplete = None
    if not REMARKS.isdisjoint(block):
        calls, incomplete = block.get("summed_calls", block.get("requests")), block.get("incomplete")
        block = {name: value for name, value in block.items() if name not in REMARKS}
    usage = blocks.read_block(block, FORMATS, provider, model)
    if usage is None:
        _check_no_counts(block)
        return None
    if not usage.flags & REPORTS_READS and provider in OMIT_ZERO_READS:
        usage.flags |= REPORTS_READS
    if incomplete is not None:
        usage.withheld = usage.withheld & COUNTS | facts_in(incomplete)
        for side in usage.side_calls:
            side.withheld = usage.withheld & (SERVICE_TIER | FAST_MODE | REGION)
    if calls is not None:
        usage.shows_12h_writes = False  # Adding blocks up drops the split.
        is_one_call = calls is not True and calls in (0, 1, "1")
        usage.flags = usage.flags & ~SUMMED_CALLS if is_one_call else usage.flags | SUMMED_CALLS
    return usage


def _check_no_counts(block: Block) -> None:
    if any("token" in name.lower() for name in leftovers.counts_in(block)):
        raise FormatError("", "Not a known usage block: it has no input or prompt count. Send `tokens` instead")
    is_known = any(reader.shape_of(block) for reader in FORMATS) or "trafficType" in block or "traffic_type" in block
    if block and not is_known and not any("token" in name.lower() for name in block):
        raise FormatError("", "Not a known usage block. Send the provider's block untouched, or `tokens`")

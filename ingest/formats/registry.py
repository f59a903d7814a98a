"""Picks the reader for a usage block by its shape, since one model's usage differs by the API that served it."""

from ingest.formats import anthropic, bedrock, gemini, gemini_interactions, langchain, openai, vercel
from ingest.formats.blocks import REPORTS_READS, Block
from ingest.formats.tokens import FormatError, Usage

# The first match wins. Each module has `matches(block)`, and `read(block)`, which is None where the counts are null.
FORMATS = (langchain, openai, anthropic, gemini, vercel, bedrock, gemini_interactions)

OMIT_ZERO_READS = {"google", "vertex", "groq"}


def read_usage(block: Block, provider: str) -> Usage | None:
    """None means that the block holds no counts, as in the early chunks of a stream."""
    for shape in FORMATS:
        if shape.matches(block):
            usage: Usage | None = shape.read(block)
            if usage and not usage.flags & REPORTS_READS:
                _check_absent_reads(usage, block, provider)
            return usage
    if any(isinstance(value, int | float) and value and "token" in name.lower() for name, value in block.items()):
        raise FormatError("", "Not a known usage block: it has no input or prompt count. Send `tokens` instead")
    if block and not any("token" in name.lower() or name in ("trafficType", "traffic_type") for name in block):
        raise FormatError("", "Not a known usage block. Send the provider's block untouched, or `tokens`")
    return None


def _check_absent_reads(usage: Usage, block: Block, provider: str) -> None:
    if not usage.unassigned_write and not usage.tokens.cache_write:
        for name, value in block.items():
            if value and "cach" in name.lower() and isinstance(value, int | float):
                raise FormatError(
                    name[:100], "Unknown whether the input count includes this one. Send `tokens` instead"
                )
    if provider in OMIT_ZERO_READS:
        usage.flags |= REPORTS_READS

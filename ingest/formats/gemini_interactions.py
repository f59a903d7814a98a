"""The usage block of Gemini's Interactions API."""

from msgspec import Struct

from ingest.formats import blocks
from ingest.formats.blocks import Block, Count
from ingest.formats.gemini import Modality, flag_media
from ingest.formats.tokens import Usage


class InteractionsBlock(Struct, gc=False):
    total_input_tokens: Count | None = None
    total_tool_use_tokens: Count | None = None
    total_cached_tokens: Count | None = None
    total_output_tokens: Count | None = None
    total_thought_tokens: Count | None = None
    input_tokens_by_modality: list[Modality] | None = None
    output_tokens_by_modality: list[Modality] | None = None


def matches(block: Block) -> bool:
    return "total_input_tokens" in block


def read(block: Block) -> Usage | None:
    given = blocks.parse(block, InteractionsBlock)
    if given.total_input_tokens is None:
        return None
    usage = blocks.inclusive(
        given.total_input_tokens + (given.total_tool_use_tokens or 0),
        given.total_cached_tokens or 0,
        None,
        (given.total_output_tokens or 0) + (given.total_thought_tokens or 0),
    )
    flag_media(usage, given.input_tokens_by_modality, given.output_tokens_by_modality)
    return usage

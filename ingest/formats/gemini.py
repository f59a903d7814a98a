"""Gemini's `usageMetadata`, on the Gemini API and on Vertex. Zero counts are omitted, and writes are not reported."""

from typing import cast

from msgspec import Struct, defstruct
from msgspec.structs import fields

from ingest.formats import blocks
from ingest.formats.blocks import Block, Count, Label
from ingest.formats.tokens import Usage

# Vertex clients may give enums by number.
AUDIO = {"AUDIO", "audio", 4}
AUDIO_OR_IMAGE = AUDIO | {"IMAGE", "image", 2}
TRAFFIC_TYPES = {1: "ON_DEMAND", 2: "PROVISIONED_THROUGHPUT"}


class Modality(Struct, gc=False):
    modality: Label | int | None = None


class SnakeCaseBlock(Struct, gc=False):
    """As the Python SDK dumps it."""

    prompt_token_count: Count | None = None
    tool_use_prompt_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    candidates_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    prompt_tokens_details: list[Modality] | None = None
    candidates_tokens_details: list[Modality] | None = None
    service_tier: Label | int | None = None
    traffic_type: Label | int | None = None


# The same fields, as the REST API spells them.
CamelCaseBlock = cast(
    type[SnakeCaseBlock],
    defstruct("CamelCaseBlock", [(field.name, field.type, None) for field in fields(SnakeCaseBlock)], rename="camel"),
)


def matches(block: Block) -> bool:
    return "promptTokenCount" in block or "prompt_token_count" in block


def read(block: Block) -> Usage | None:
    given = blocks.parse(block, CamelCaseBlock if "promptTokenCount" in block else SnakeCaseBlock)
    if given.prompt_token_count is None:
        return None
    usage = blocks.inclusive(
        given.prompt_token_count + (given.tool_use_prompt_token_count or 0),
        given.cached_content_token_count or 0,
        None,
        (given.candidates_token_count or 0) + (given.thoughts_token_count or 0),
    )
    flag_media(usage, given.prompt_tokens_details, given.candidates_tokens_details)
    tier = given.service_tier or given.traffic_type or ""
    usage.service_tier = TRAFFIC_TYPES.get(tier, "") if isinstance(tier, int) else tier
    return usage


def flag_media(usage: Usage, prompt: list[Modality] | None, output: list[Modality] | None) -> None:
    if (prompt and any(part.modality in AUDIO for part in prompt)) or (
        output and any(part.modality in AUDIO_OR_IMAGE for part in output)
    ):
        usage.flags |= blocks.MEDIA_TOKENS

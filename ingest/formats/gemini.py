"""Gemini's `usageMetadata`, on the Gemini API and on Vertex. Zero counts are omitted, and writes are not reported."""

from collections.abc import Container
from typing import cast

from msgspec import defstruct, field
from msgspec.structs import fields

from ingest.formats import blocks
from ingest.formats.blocks import Block, Count, Label, Shape
from ingest.formats.media import Modalities, set_media
from ingest.formats.tokens import Usage

# Vertex clients may give enums by number.
IMAGE, VIDEO, AUDIO = {"IMAGE", "image", 2}, {"VIDEO", "video", 3}, {"AUDIO", "audio", 4}
MEDIA = IMAGE | VIDEO | AUDIO
TRAFFIC_TYPES = {1: "ON_DEMAND", 2: "PROVISIONED_THROUGHPUT"}


class Modality(Shape):
    modality: Label | int | None = None
    token_count: Count | None = None
    camel_case_count: Count | None = field(default=None, name="tokenCount")
    tokens: Count | None = None  # The Interactions API.

    @property
    def count(self) -> int | None:
        return blocks.first_reported(self.token_count, self.camel_case_count, self.tokens)


class SnakeCaseBlock(Shape):
    """As the Python SDK dumps it."""

    prompt_token_count: Count | None = None
    tool_use_prompt_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    candidates_token_count: Count | None = None
    response_token_count: Count | None = None  # The Live API's name for the candidates.
    total_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    prompt_tokens_details: list[Modality] | None = None
    candidates_tokens_details: list[Modality] | None = None
    response_tokens_details: list[Modality] | None = None
    cache_tokens_details: list[Modality] | None = None
    tool_use_prompt_tokens_details: list[Modality] | None = None
    service_tier: Label | int | None = None
    traffic_type: Label | int | None = None


# The same fields, as the REST API spells them.
CamelCaseBlock = cast(
    type[SnakeCaseBlock],
    defstruct(
        "CamelCaseBlock",
        [(each.name, each.type, None) for each in fields(SnakeCaseBlock)],
        bases=(Shape,),
        rename="camel",
    ),
)


def shape_of(block: Block) -> type[Shape] | None:
    return CamelCaseBlock if "promptTokenCount" in block else SnakeCaseBlock if "prompt_token_count" in block else None


def read(given: SnakeCaseBlock, provider: str, model: str) -> Usage | None:
    if given.prompt_token_count is None:
        return None
    usage = blocks.inclusive(
        given.prompt_token_count + (given.tool_use_prompt_token_count or 0),
        given.cached_content_token_count or 0,
        None,
        (given.candidates_token_count or given.response_token_count or 0) + (given.thoughts_token_count or 0),
    )
    is_camel_case = type(given) is CamelCaseBlock
    if given.candidates_token_count:
        name = "responseTokenCount" if is_camel_case else "response_token_count"
        blocks.expect(usage, name, given.response_token_count, given.candidates_token_count)
    name = "totalTokenCount" if is_camel_case else "total_token_count"
    blocks.expect(usage, name, given.total_token_count, blocks.total_of(usage))
    in_prompt = [*(given.prompt_tokens_details or ()), *(given.tool_use_prompt_tokens_details or ())]
    in_output = given.candidates_tokens_details or given.response_tokens_details
    if in_prompt or in_output:
        read_media(usage, in_prompt, given.cache_tokens_details, in_output)
    tier = given.service_tier or given.traffic_type or ""
    usage.service_tier = TRAFFIC_TYPES.get(tier, "") if isinstance(tier, int) else tier
    return usage


def read_media(
    usage: Usage, prompt: list[Modality] | None, cached: list[Modality] | None, output: list[Modality] | None
) -> None:
    usage.lists_media = bool(output if usage.tokens.output else prompt)
    if not (_has_media(prompt) or _has_media(output)):
        return
    set_media(usage, _modalities(prompt), _modalities(cached) if cached else None, _modalities(output, IMAGE))
    has_no_count = any(part.modality in AUDIO and part.count is None for part in (*(prompt or ()), *(output or ())))
    if has_no_count or any(part.modality in VIDEO for part in output or ()):  # Generated video has no meter here.
        usage.flags |= blocks.MEDIA_TOKENS


def _has_media(parts: list[Modality] | None) -> bool:
    return any(part.modality in MEDIA for part in parts) if parts else False


def _modalities(parts: list[Modality] | None, images: Container[object] = IMAGE | VIDEO) -> Modalities:
    return Modalities(
        *(sum(part.count or 0 for part in parts or () if part.modality in kind) for kind in (AUDIO, images))
    )

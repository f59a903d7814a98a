"""OpenAI's Chat and Responses blocks, and the many providers and gateways that imitate them."""

from decimal import Decimal
from typing import Annotated

from msgspec import Meta, Struct

from ingest import limits
from ingest.formats import blocks
from ingest.formats.blocks import Block, Count, Label, first_reported
from ingest.formats.tokens import Usage

Dollars = Annotated[float, Meta(ge=0, le=limits.CHARGE_PER_REQUEST)]
Ticks = Annotated[int, Meta(ge=0, le=limits.CHARGE_PER_REQUEST * 10**10)]


class WriteSplit(Struct, gc=False):
    ttl_5m_tokens: Count | None = None
    ttl_30m_tokens: Count | None = None
    ttl_1h_tokens: Count | None = None
    ttl_12h_tokens: Count | None = None
    ephemeral_5m_input_tokens: Count | None = None  # Qwen's Chat API and LiteLLM.
    ephemeral_30m_input_tokens: Count | None = None
    ephemeral_1h_input_tokens: Count | None = None
    ephemeral_12h_input_tokens: Count | None = None


class PromptDetails(Struct, gc=False):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None  # Qwen.
    cache_creation_tokens: Count | None = None  # LiteLLM.
    created_cache_tokens: Count | None = None  # vLLM.
    cache_write_tokens_details: WriteSplit | None = None
    cache_creation: WriteSplit | None = None
    cache_creation_token_details: WriteSplit | None = None
    audio_tokens: Count | None = None


class OutputDetails(Struct, gc=False):
    reasoning_tokens: Count | None = None
    audio_tokens: Count | None = None
    image_tokens: Count | None = None


class CostDetails(Struct, gc=False):
    upstream_inference_cost: Dollars | None = None


class ToolUse(Struct, gc=False):
    web_search_requests: Count | None = None
    web_search_calls: Count | None = None


class OpenAIBlock(Struct, gc=False):
    prompt_tokens: Count | None = None
    input_tokens: Count | None = None
    completion_tokens: Count | None = None
    output_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_tokens_details: PromptDetails | None = None
    input_tokens_details: PromptDetails | None = None
    input_token_details: PromptDetails | None = None  # Realtime.
    completion_tokens_details: OutputDetails | None = None
    prompt_cache_hit_tokens: Count | None = None  # DeepSeek.
    cached_tokens: Count | None = None  # Older Kimi.
    num_cached_tokens: Count | None = None  # Older Mistral.
    cached_prompt_text_tokens: Count | None = None  # xAI's gRPC SDK.
    reasoning_tokens: Count | None = None
    cached_input_tokens: Count | None = None  # Codex.
    cache_write_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None  # Gateways that repeat Anthropic's names.
    cache_creation_input_tokens: Count | None = None
    cost: Dollars | Block | None = None  # OpenRouter. Perplexity's is an object, which is not read.
    is_byok: bool | None = None
    cost_details: CostDetails | None = None
    cost_in_usd_ticks: Ticks | None = None  # xAI.
    server_tool_use_details: ToolUse | None = None
    server_side_tool_usage_details: ToolUse | None = None
    service_tier: Label | None = None


NO_DETAILS = PromptDetails()


def matches(block: Block) -> bool:
    return "prompt_tokens" in block or (
        "input_tokens" in block
        and (
            "input_tokens_details" in block
            or "input_token_details" in block
            or "prompt_tokens_details" in block
            or "cached_input_tokens" in block
        )
    )


def read(block: Block) -> Usage | None:
    given = blocks.parse(block, OpenAIBlock)
    details = given.prompt_tokens_details or given.input_tokens_details or given.input_token_details or NO_DETAILS
    prompt = given.prompt_tokens or first_reported(given.input_tokens, given.prompt_tokens)
    if prompt is None:
        return None
    output = given.completion_tokens or given.output_tokens or 0
    cached = details.cached_tokens or first_reported(
        details.cached_tokens,
        given.prompt_cache_hit_tokens,
        given.cached_tokens,
        given.num_cached_tokens,
        given.cached_prompt_text_tokens,
        given.cached_input_tokens,
        given.cache_read_input_tokens,
    )
    written = first_reported(
        details.cache_write_tokens,
        details.cache_creation_input_tokens,
        details.cache_creation_tokens,
        details.created_cache_tokens,
        given.cache_write_input_tokens,
        given.cache_creation_input_tokens,
    )

    produced = given.completion_tokens_details
    if given.total_tokens is None:
        output += (given.reasoning_tokens or 0) if given.cached_prompt_text_tokens is not None else 0
    elif (surplus := given.total_tokens - prompt - output) > 0:
        # Voxtral leaves audio out of the prompt count, and some gateways the cache. Any other surplus is reasoning,
        # which xAI and Gemini leave out of the completion count.
        reasoning = produced.reasoning_tokens if produced else given.reasoning_tokens
        if surplus != reasoning and surplus in (details.audio_tokens, (cached or 0) + (written or 0)):
            prompt += surplus
        else:
            output += surplus

    usage = blocks.inclusive(prompt, cached, written, output)
    if split := details.cache_write_tokens_details or details.cache_creation or details.cache_creation_token_details:
        blocks.assign_writes(usage, "12h", split.ttl_12h_tokens or split.ephemeral_12h_input_tokens)
        blocks.assign_writes(usage, "1h", split.ttl_1h_tokens or split.ephemeral_1h_input_tokens)
        blocks.assign_writes(usage, "30m", split.ttl_30m_tokens or split.ephemeral_30m_input_tokens)
        blocks.assign_writes(usage, "5m", split.ttl_5m_tokens or split.ephemeral_5m_input_tokens)
    if details.audio_tokens or (produced and (produced.audio_tokens or produced.image_tokens)):
        usage.flags |= blocks.MEDIA_TOKENS
    if tools := given.server_tool_use_details or given.server_side_tool_usage_details:
        usage.tokens.web_searches = tools.web_search_requests or tools.web_search_calls or 0
    usage.charge = _stated_charge(given)
    usage.service_tier = given.service_tier or ""
    return usage


def _stated_charge(given: OpenAIBlock) -> Decimal | None:
    if given.cost_in_usd_ticks is not None:
        return Decimal(given.cost_in_usd_ticks).scaleb(-10)
    if not isinstance(given.cost, float):
        return None
    if not given.is_byok:
        return Decimal(repr(given.cost))
    # On the caller's own provider key, `cost` is only OpenRouter's fee.
    upstream = given.cost_details.upstream_inference_cost if given.cost_details else None
    return None if upstream is None else Decimal(repr(given.cost)) + Decimal(repr(upstream))

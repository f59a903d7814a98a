"""OpenAI's Chat and Responses blocks, and the many providers and gateways that imitate them."""

from operator import attrgetter

from msgspec.structs import astuple

from ingest.formats import anthropic, blocks, charges
from ingest.formats.blocks import Block, Shape, first_reported
from ingest.formats.media import Modalities, set_media
from ingest.formats.openai_shapes import CachedDetails, OpenAIBlock, OutputDetails, PromptDetails, WriteSplit
from ingest.formats.tokens import TTL_SECONDS, Ttl, Usage

NO_DETAILS = PromptDetails()
# The names under which a block may give one count. The first that is not zero is used, and the others must agree.
READS = (
    *("prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens", "cached_prompt_text_tokens"),
    *("cached_input_tokens", "cache_read_input_tokens"),
)
WRITES = ("cache_write_input_tokens", "cache_creation_input_tokens")
WRITES_IN_DETAILS = (
    *("cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens", "created_cache_tokens"),
    "cached_creation_tokens",
)
NO_READS, NO_WRITES = (None,) * len(READS), (None,) * len(WRITES + WRITES_IN_DETAILS)
RELAYED_SPLIT = ("claude_cache_creation_5_m_tokens", "claude_cache_creation_1_h_tokens")
TTL_OF = {
    name: ttl
    for name in WriteSplit.__struct_fields__ + RELAYED_SPLIT
    for ttl in TTL_SECONDS
    if ttl in name.replace("_", "")
}
_reads, _writes, _writes_in_details = attrgetter(*READS), attrgetter(*WRITES), attrgetter(*WRITES_IN_DETAILS)


def shape_of(block: Block) -> type[Shape] | None:
    is_openai = "prompt_tokens" in block or (
        "input_tokens" in block
        and (
            "input_tokens_details" in block
            or "input_token_details" in block
            or "prompt_tokens_details" in block
            or "cached_input_tokens" in block
        )
    )
    return OpenAIBlock if is_openai else None


def read(given: OpenAIBlock, provider: str, model: str) -> Usage | None:
    details = given.prompt_tokens_details or given.input_tokens_details or given.input_token_details or NO_DETAILS
    produced = given.completion_tokens_details or given.output_tokens_details or given.output_token_details
    prompt = given.prompt_tokens or first_reported(given.input_tokens, given.prompt_tokens)
    if prompt is None:
        return None
    usage = _counts(given, prompt, details, produced, provider, model)
    if given.prompt_tokens and given.input_tokens and given.input_tokens != usage.tokens.input:
        blocks.expect(usage, "input_tokens", given.input_tokens, prompt)
    if given.completion_tokens and given.output_tokens:
        blocks.expect(usage, "output_tokens", given.output_tokens, given.completion_tokens)
    if given.prompt_cache_miss_tokens:
        missed = usage.tokens.input + usage.unassigned_write
        blocks.expect(usage, "prompt_cache_miss_tokens", given.prompt_cache_miss_tokens, missed)
    if details is given.prompt_tokens_details and (other := given.input_tokens_details):
        blocks.expect(usage, "input_tokens_details.cached_tokens", other.cached_tokens, usage.tokens.cache_read)
        blocks.expect(
            usage, "input_tokens_details.cache_write_tokens", other.cache_write_tokens, usage.unassigned_write
        )
    _split_writes(usage, given, details)
    if given.iterations:
        # LiteLLM, which passes these on, has already added compaction to the counts.
        anthropic.add_iterations(usage, [step for step in given.iterations if step.type != "compaction"])
    if details.audio_tokens or (produced and (produced.audio_tokens is not None or produced.image_tokens is not None)):
        usage.lists_media = True
    has_media = details.audio_tokens or details.image_tokens or details.video_tokens
    if has_media or (produced and (produced.audio_tokens or produced.image_tokens)):
        in_prompt = Modalities(details.audio_tokens or 0, (details.image_tokens or 0) + (details.video_tokens or 0))
        cached = details.cached_tokens_details
        set_media(usage, in_prompt, _modalities(cached) if cached else None, _modalities(produced))
    usage.tokens.web_searches = details.web_search_requests or 0
    if given.server_tool_use_details or given.server_side_tool_usage_details or given.server_tool_use:
        _count_searches(usage, given)
    if given.cost is not None or given.cost_in_usd_ticks is not None:
        charges.set_charge(usage, given.cost, given.cost_in_usd_ticks, given.is_byok, given.cost_details)
    if given.service_tier or given.speed or given.inference_geo:
        anthropic.set_tier_and_region(usage, given.service_tier, given.speed, given.inference_geo)
    return usage


def _modalities(details: CachedDetails | OutputDetails | None) -> Modalities:
    return Modalities(details.audio_tokens or 0, details.image_tokens or 0) if details else Modalities()


def _counts(
    given: OpenAIBlock, prompt: int, details: PromptDetails, produced: OutputDetails | None, provider: str, model: str
) -> Usage:
    output = given.completion_tokens or given.output_tokens or 0
    reads, writes = _reads(given), _writes_in_details(details) + _writes(given)
    has_other_reads = reads != NO_READS
    cached = first_reported(details.cached_tokens, *reads) if has_other_reads else details.cached_tokens
    written = None if writes == NO_WRITES else first_reported(*writes)
    in_cache = (cached or 0) + (written or 0)
    reasoning = produced.reasoning_tokens if produced else given.reasoning_tokens

    surplus = given.total_tokens - prompt - output if given.total_tokens else 0
    adds_up, stated_prompt = surplus >= 0, prompt
    if surplus > 0:
        # Voxtral leaves audio out of the prompt count, and some gateways the cache. Any other surplus is taken for
        # reasoning, which xAI and Gemini leave out of the completion count. Gemini does not even list it.
        if surplus != reasoning and surplus in (details.audio_tokens, in_cache):
            prompt += surplus
        else:
            output += surplus
            adds_up = surplus == reasoning or provider in ("google", "vertex") or "gemini" in model
    elif given.total_tokens is None and given.cached_prompt_text_tokens is not None:
        output += given.reasoning_tokens or 0
    elif in_cache > prompt and (
        given.cache_read_input_tokens or given.cache_creation_input_tokens or "claude" in model
    ):
        prompt += in_cache  # A relay has passed on Claude's input count, which excludes the cache, as the prompt count.

    usage = blocks.inclusive(prompt, cached, written, output)
    if not adds_up:
        blocks.leave_over(usage, "total_tokens", given.total_tokens)
    if details is NO_DETAILS and prompt == stated_prompt and given.input_tokens != usage.tokens.input:
        # Only Anthropic's names give the cache. Relays differ on whether the prompt count then includes it.
        blocks.leave_over(usage, "cache_read_input_tokens", given.cache_read_input_tokens)
        blocks.leave_over(usage, "cache_creation_input_tokens", given.cache_creation_input_tokens)
    if has_other_reads:
        _expect_all(usage, READS, reads, cached)
    if written:
        _expect_all(usage, WRITES_IN_DETAILS + WRITES, writes, written)
        usage.shows_12h_writes = bool(details.cache_write_tokens)
    return usage


def _expect_all(usage: Usage, names: tuple[str, ...], counts: tuple[int | None, ...], expected: int | None) -> None:
    if not {None, expected}.issuperset(counts):
        for name, count in zip(names, counts, strict=True):
            blocks.expect(usage, name, count, expected)


def _split_writes(usage: Usage, given: OpenAIBlock, details: PromptDetails) -> None:
    """A block may give the split under several names. The first for each lifetime is used, and the rest must agree."""
    splits = details.cache_write_tokens_details, details.cache_creation, details.cache_creation_token_details
    relayed = given.claude_cache_creation_5_m_tokens, given.claude_cache_creation_1_h_tokens
    if splits == (None, None, None) and relayed == (None, None) and not given.cache_creation:
        return
    by_ttl: dict[Ttl, int] = {}
    for split in (*splits, given.cache_creation):
        if split:
            _note_split(usage, by_ttl, WriteSplit.__struct_fields__, astuple(split))
    if relayed != (None, None):
        _note_split(usage, by_ttl, RELAYED_SPLIT, relayed)
    for ttl in reversed(TTL_SECONDS):
        if ttl in by_ttl:
            blocks.assign_writes(usage, ttl, by_ttl[ttl])
    if usage.tokens.write_5m:
        blocks.assign_writes(usage, "5m", usage.unassigned_write)  # As in Anthropic's block, the total can grow later.


def _note_split(usage: Usage, by_ttl: dict[Ttl, int], names: tuple[str, ...], counts: tuple[int | None, ...]) -> None:
    for position, count in enumerate(counts):
        if count:
            blocks.expect(usage, names[position], count, by_ttl.setdefault(TTL_OF[names[position]], count))


def _count_searches(usage: Usage, given: OpenAIBlock) -> None:
    for tools in (given.server_tool_use_details, given.server_side_tool_usage_details, given.server_tool_use):
        if tools:
            searches = usage.tokens.web_searches or tools.web_search_requests or tools.web_search_calls or 0
            blocks.expect(usage, "web_search_requests", tools.web_search_requests, searches)
            blocks.expect(usage, "web_search_calls", tools.web_search_calls, searches)
            usage.tokens.web_searches = searches

"""LangChain's `usage_metadata`. Its input count includes the cache, whatever the provider."""

from msgspec import field

from ingest.formats import blocks
from ingest.formats.blocks import Block, Count, Shape
from ingest.formats.media import Modalities, set_media
from ingest.formats.tokens import TTL_SECONDS, Usage
from ingest.formats.withheld import lost_in_summary

# On these tiers, ChatOpenAI puts the tier's name before each detail.
TIERS = ("priority", "flex")
SPLITS = {ttl: f"ephemeral_{ttl}_input_tokens" for ttl in TTL_SECONDS}
DETAILS = frozenset(
    {"cache_read", "cache_creation", "audio", *SPLITS.values(), *TIERS}
    | {f"{tier}_{detail}" for tier in TIERS for detail in ("cache_read", "cache_creation")}
)
# Parts of the input and output counts that cost the same as the rest.
INCLUDED = frozenset({"reasoning", "text", *TIERS} | {f"{tier}_reasoning" for tier in TIERS})


class LangChainBlock(Shape):
    input_tokens: Count
    input_token_details: dict[str, Count | None] = field(default_factory=dict)
    output_tokens: Count = 0
    output_token_details: dict[str, Count | None] | None = None
    total_tokens: Count | None = None


def shape_of(block: Block) -> type[Shape] | None:
    # OpenAI's Realtime block has details under the same names, which are named differently inside.
    inputs, outputs = block.get("input_token_details"), block.get("output_token_details")
    if inputs:
        return LangChainBlock if isinstance(inputs, dict) and not DETAILS.isdisjoint(inputs) else None
    return LangChainBlock if isinstance(outputs, dict) and not INCLUDED.isdisjoint(outputs) else None


def read(given: LangChainBlock, provider: str, model: str) -> Usage:
    details = given.input_token_details
    tier = next((tier for tier in TIERS if any(name.startswith(tier) for name in details)), "")
    prefix = tier and f"{tier}_"
    split = {ttl: details.get(name) or 0 for ttl, name in SPLITS.items()}
    # Where the writes are split by lifetime, their total is zeroed.
    written = blocks.first_reported(details.get(f"{prefix}cache_creation"), sum(split.values()) or None)
    usage = blocks.inclusive(given.input_tokens, details.get(f"{prefix}cache_read"), written, given.output_tokens)
    for ttl, count in split.items():
        blocks.assign_writes(usage, ttl, count)
    heard, spoken = details.get("audio") or 0, (given.output_token_details or {}).get("audio") or 0
    usage.lists_media = bool(heard) or "audio" in (given.output_token_details or ())
    if heard or spoken:
        set_media(usage, Modalities(heard), None, Modalities(spoken))
    used = {f"{prefix}cache_read", f"{prefix}cache_creation", "audio", *SPLITS.values(), *INCLUDED}
    for name in details.keys() - used:
        blocks.leave_over(usage, f"input_token_details.{name}", details[name])
    for name, produced in (given.output_token_details or {}).items():
        if name != "audio" and name not in INCLUDED:
            blocks.leave_over(usage, f"output_token_details.{name}", produced)
    blocks.expect(usage, "total_tokens", given.total_tokens, blocks.total_of(usage))
    usage.service_tier, usage.withheld = tier, lost_in_summary(provider, model)
    return usage

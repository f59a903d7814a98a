"""LangChain's `usage_metadata`. Its input count includes the cache, whatever the provider."""

from msgspec import Struct

from ingest.formats import blocks
from ingest.formats.blocks import Block, Count
from ingest.formats.tokens import TTL_SECONDS, Usage

# On these tiers, ChatOpenAI puts the tier's name before each detail.
TIERS = ("priority", "flex")
SPLITS = {ttl: f"ephemeral_{ttl}_input_tokens" for ttl in TTL_SECONDS}
DETAILS = frozenset(
    {"cache_read", "cache_creation", "audio", *SPLITS.values(), *TIERS}
    | {f"{tier}_{detail}" for tier in TIERS for detail in ("cache_read", "cache_creation")}
)


class LangChainBlock(Struct, gc=False):
    input_tokens: Count
    input_token_details: dict[str, Count | None]
    output_tokens: Count = 0
    output_token_details: dict[str, Count | None] | None = None


def matches(block: Block) -> bool:
    # OpenAI's Realtime block has details under the same name, which are named differently inside.
    details = block.get("input_token_details")
    return isinstance(details, dict) and not DETAILS.isdisjoint(details)


def read(block: Block) -> Usage:
    given = blocks.parse(block, LangChainBlock)
    details = given.input_token_details
    tier = next((tier for tier in TIERS if any(name.startswith(tier) for name in details)), "")
    prefix = tier and f"{tier}_"
    split = {ttl: details.get(name) or 0 for ttl, name in SPLITS.items()}
    # Where the writes are split by lifetime, their total is zeroed.
    written = blocks.first_reported(details.get(f"{prefix}cache_creation"), sum(split.values()) or None)
    usage = blocks.inclusive(given.input_tokens, details.get(f"{prefix}cache_read"), written, given.output_tokens)
    for ttl, count in split.items():
        blocks.assign_writes(usage, ttl, count)
    if details.get("audio") or (given.output_token_details or {}).get("audio"):
        usage.flags |= blocks.MEDIA_TOKENS
    usage.service_tier = tier
    return usage

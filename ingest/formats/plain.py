"""CacheLedger's own `tokens` object, for senders that have no provider block."""

from msgspec import Struct

from ingest.formats import blocks
from ingest.formats.blocks import Count
from ingest.formats.tokens import FormatError, Ttl, Usage


class PlainTokens(Struct, forbid_unknown_fields=True, gc=False):
    """Disjoint counts. Leave out a cache count that the provider does not report."""

    input: Count = 0
    cache_read: Count | None = None
    cache_write: Count | None = None
    cache_write_by_ttl: dict[Ttl, Count] | None = None
    output: Count = 0
    web_searches: Count = 0


NOTHING = PlainTokens()


def read(given: PlainTokens) -> Usage | None:
    if given == NOTHING:
        return None
    split = given.cache_write_by_ttl or {}
    written = sum(split.values()) if split and given.cache_write is None else given.cache_write
    if sum(split.values()) > (written or 0):
        raise FormatError("cache_write_by_ttl", "The split is part of cache_write, so it cannot be larger")
    usage = blocks.exclusive(given.input, given.cache_read, written, given.output)
    for ttl, count in split.items():
        blocks.assign_writes(usage, ttl, count)
    usage.tokens.web_searches = given.web_searches
    return usage

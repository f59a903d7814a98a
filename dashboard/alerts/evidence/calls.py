from collections.abc import Iterable

from msgspec import Struct

from ingest.formats.cache_rules import CacheRules, cache_rules


class Place(Struct, frozen=True, gc=False):
    """Where a request ran. Each place has a cache, and a usual miss rate, of its own."""

    provider: str
    model: str
    region: str = ""
    tenant_group: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.model, self.region, self.tenant_group)))


class Call(Struct, gc=False):
    """As much of a request as a verdict needs."""

    at: float  # Unix time of its start.
    version: str
    place: Place
    size: int  # Prompt tokens; 0 when the usage is missing or does not report reads.
    read: int
    written: int | None = None  # None where the provider reports no writes.
    ttl: str = ""
    seconds: float | None = None  # Until the answer began, by which time the cache is written.
    session: int | None = None
    owner: int | None = None  # The cache key, or the tenant if the prefix is its own.
    prefix: str | None = None
    prefix_tokens: int | None = None
    failed: bool = False
    quality: float | None = None
    tenant: int | None = None
    private: bool = False  # The prefix holds the tenant's own data.

    @property
    def cache(self) -> tuple[Place, int | None]:
        """Requests with different caches share nothing."""
        return self.place, self.owner

    @property
    def rules(self) -> CacheRules:
        return cache_rules(self.place.provider, self.place.model)

    @property
    def lifetime(self) -> int:
        return self.rules.lifetime(self.ttl)

    @property
    def stored(self) -> int:
        """The tokens that this request left in the cache."""
        return self.read + self.written if self.written is not None and self.read + self.written else self.size


def hit_rate(calls: Iterable[Call]) -> float | None:
    measured = [call for call in calls if call.size]
    return sum(call.read for call in measured) / sum(call.size for call in measured) if measured else None

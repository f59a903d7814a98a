"""Keyed hashes of tenants, sessions and cache keys, whose values are never stored."""

import hmac
from collections.abc import Callable
from functools import lru_cache

from ingest.usage.models import HashingKey

Hasher = Callable[[str | int], int]


@lru_cache(maxsize=1)
def identity_hasher() -> Hasher:
    keyed = hmac.new(HashingKey.current(), digestmod="sha256")

    @lru_cache(maxsize=2**16)
    def hash_identity(value: str | int) -> int:
        mac = keyed.copy()
        mac.update(str(value).encode())
        return int.from_bytes(mac.digest()[:8], signed=True)

    return hash_identity

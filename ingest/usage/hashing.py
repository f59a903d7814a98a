"""Keyed hashes of tenants, sessions and cache keys, whose values are never stored."""

import re
from collections.abc import Callable
from functools import lru_cache

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from ingest.heap import forget_when_calm
from ingest.usage.models import HashingKey

Hasher = Callable[[str | int], int]
CACHED_HASHES = 100_000


class _Hashes(dict[str | int, int]):
    """Makes a hash when it is first asked for. An lru_cache of this size spends longer on keeping its order."""

    def __init__(self, key: bytes) -> None:
        self.keyed = HMAC(key, SHA256())  # The standard library's takes nearly twice as long.

    def __missing__(self, value: str | int) -> int:
        if len(self) >= CACHED_HASHES:
            self.clear()
        mac = self.keyed.copy()
        mac.update(str(value).encode())
        found = self[value] = int.from_bytes(mac.finalize()[:8], signed=True)
        return found


@lru_cache(maxsize=1)
def identity_hasher() -> Hasher:
    return _Hashes(HashingKey.current()).__getitem__


forget_when_calm(identity_hasher.cache_clear)


def pseudonym(hashed: int | None) -> str:
    """A keyed hash as pages, the API and exports spell it. Empty for none."""
    return hashed.to_bytes(8, signed=True).hex() if hashed else ""


def hash_of_pseudonym(text: str) -> int | None:
    return int.from_bytes(bytes.fromhex(text), signed=True) if re.fullmatch("[0-9a-f]{16}", text) else None


@lru_cache(maxsize=1)
def fingerprint_key() -> str:
    """The key that clients take from their API key, so that a body gives the same chain here as in the app."""
    return HashingKey.for_fingerprints()

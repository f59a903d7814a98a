"""Keyed hashes of tenants, sessions and cache keys, whose values are never stored."""

import re
from collections.abc import Callable
from functools import lru_cache

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from ingest.usage.models import HashingKey

Hasher = Callable[[str | int], int]


@lru_cache(maxsize=1)
def identity_hasher() -> Hasher:
    keyed = HMAC(HashingKey.current(), SHA256())  # The standard library's takes nearly twice as long.

    @lru_cache(maxsize=2**16)
    def hash_identity(value: str | int) -> int:
        mac = keyed.copy()
        mac.update(str(value).encode())
        return int.from_bytes(mac.finalize()[:8], signed=True)

    return hash_identity


def pseudonym(hashed: int | None) -> str:
    """A keyed hash as pages, the API and exports spell it. Empty for none."""
    return hashed.to_bytes(8, signed=True).hex() if hashed else ""


def hash_of_pseudonym(text: str) -> int | None:
    return int.from_bytes(bytes.fromhex(text), signed=True) if re.fullmatch("[0-9a-f]{16}", text) else None


@lru_cache(maxsize=1)
def fingerprint_key() -> str:
    """The key that clients take from their API key, so that a body gives the same chain here as in the app."""
    return HashingKey.for_fingerprints()

"""The labels that an app can put on its calls."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from enum import Enum
from functools import cache
from types import MappingProxyType
from typing import Any, Literal, TypedDict, Unpack
from uuid import UUID

from cacheledger_client.environment import log

Identity = str | int | UUID

LABEL_LENGTH = 256  # The server's limit.


class Labels(TypedDict, total=False):
    """Fields of the server's event. Nothing else is sent, so that a stray argument cannot carry text out."""

    app: str
    environment: str
    provider: str
    model: str
    prompt: str
    prompt_version: str
    tenant_group: str
    region: str
    service_tier: str
    cache_ttl: str
    account: str
    cohort: str
    tenant: Identity
    session: Identity
    cache_key: Identity
    id: str
    timestamp: datetime | float | str
    prefix: str
    prefix_tokens: int
    prefix_scope: Literal["public", "private"]
    segments: dict[str, str]
    request_hash: str
    ttft_ms: float
    latency_ms: float
    status: Literal["ok", "error", "cancelled"]
    quality: float
    response_cache: dict[str, str]
    # The client's own: how many of the request's first messages belong to the prefix.
    stable_messages: int


TEXT_LABELS = frozenset(name for name, kind in Labels.__annotations__.items() if kind in (str, Identity))

_current: ContextVar[Mapping[str, Any]] = ContextVar("cacheledger_labels", default=MappingProxyType({}))


@cache
def _warn_once(name: str, reason: str) -> None:
    log.warning("The label %r is left out: %s.", name, reason)


def known_labels(given: Mapping[str, Any]) -> dict[str, Any]:
    known: dict[str, Any] = {}
    for name, value in given.items():
        if name not in Labels.__annotations__:
            _warn_once(name, "CacheLedger has none of that name")
        elif name not in TEXT_LABELS or value is None:
            known[name] = value
        elif len(text := str(value.value if isinstance(value, Enum) else value).strip()) > LABEL_LENGTH or "\n" in text:
            # Most likely prompt= was given the prompt's text. The server would reject the whole event, too.
            _warn_once(name, f"it must be a name, on one line of at most {LABEL_LENGTH} characters")
        else:
            known[name] = text
    return {name: value for name, value in known.items() if value is not None}


def current_labels() -> Mapping[str, Any]:
    return _current.get()


@contextmanager
def labels(**given: Unpack[Labels]) -> Iterator[None]:
    """Label the calls that this thread or task starts inside the block."""
    outer = _current.get()
    _current.set({**outer, **known_labels(given)})
    try:
        yield
    finally:
        _current.set(outer)  # Not reset(): a generator may leave the block in another context than it entered.

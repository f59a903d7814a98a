"""The labels that an event is stored under, from what it states, what its usage says and whose key sent it."""

from functools import lru_cache

from msgspec import msgpack
from msgspec.structs import astuple

from ingest.formats.names import billed_tier, cohort_name
from ingest.heap import forget_when_calm
from ingest.usage.identity import INFERRED_VERSION, STATES_TIER
from ingest.usage.models import DIMENSIONS, LABELS, Labels
from ingest.usage.parsing import refuse_nul
from ingest.usage.rows import Sender
from ingest.usage.schema import ResponseCache, UsageEvent

CACHED_COMBINATIONS = 10_000
STATED = UsageEvent.__struct_fields__[: len(DIMENSIONS)]  # The dimensions come first.

_pack = msgpack.Encoder().encode
_known: dict[bytes, tuple[Labels, int]] = {}  # With packed keys, twice as fast as an lru_cache.
_shared = lru_cache(maxsize=4096)(str)  # One copy of each text stays in the processor's cache, and thousands do not.
forget_when_calm(_known.clear)


def labels_and_flags(
    event: UsageEvent, tags: str, provider: str, model: str, ttl: str, tier: str, region: str, sender: Sender
) -> tuple[Labels, int]:
    """`tier` and `region` are those that the provider says it served."""
    stated = astuple(event)[: len(STATED)]
    facts = (
        stated,
        event.service_version,
        event.response_cache,
        tags,
        provider,
        model,
        ttl,
        tier,
        region,
        sender.app,
        sender.only_tenant_group,
    )
    if not (found := _known.get(key := _pack(facts))):
        if len(_known) >= CACHED_COMBINATIONS:
            _known.clear()
        found = _known[key] = _work_out(*facts)
    return found


def _work_out(
    stated: tuple[str | None, ...],
    service_version: str | None,
    response_cache: ResponseCache | None,
    tags: str,
    provider: str,
    model: str,
    ttl: str,
    served_tier: str,
    served_region: str,
    default_app: str,
    default_tenant_group: str,
) -> tuple[Labels, int]:
    labels = {name: value or "" for name, value in zip(STATED, stated, strict=True)}
    labels |= {
        "app": labels["app"] or default_app,
        "provider": provider,
        "model": model,
        "tenant_group": labels["tenant_group"] or default_tenant_group,
        "cohort": cohort_name(labels["cohort"]),
        "service_tier": billed_tier(labels["service_tier"], served_tier),
        "cache_ttl": ttl,
        "response_cache_kind": response_cache.kind if response_cache else "",
        "response_cache_result": response_cache.result if response_cache else "",
        "tags": tags,
    }
    if served_region == "us" or not labels["region"]:  # US inference costs more, whatever region the app names.
        labels["region"] = served_region
    flags = STATES_TIER if served_tier else 0
    if service_version and not labels["prompt_version"]:
        labels["prompt_version"] = service_version
        flags |= INFERRED_VERSION
    refuse_nul(labels)
    return tuple(_shared(labels[name]) for name in LABELS), flags

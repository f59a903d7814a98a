"""The labels that an event is stored under, from what it states, what its usage says and whose key sent it."""

from functools import lru_cache
from operator import attrgetter
from typing import Any

from ingest.formats.names import billed_tier, cohort_name
from ingest.usage.identity import INFERRED_VERSION, STATES_TIER
from ingest.usage.models import DIMENSIONS, LABELS, Labels

stated_by = attrgetter(*DIMENSIONS, "service_version", "response_cache")


@lru_cache(maxsize=8192)
def labels_and_flags(
    stated: tuple[Any, ...],
    tags: str,
    provider: str,
    model: str,
    ttl: str,
    served_tier: str,
    served_region: str,
    default_app: str,
    default_tenant_group: str,
) -> tuple[Labels, int]:
    """Cached, since there are far fewer combinations than events. `stated` is `stated_by(event)`."""
    *dimensions, service_version, response_cache = stated
    labels = {name: value or "" for name, value in zip(DIMENSIONS, dimensions, strict=True)}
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
    return tuple(map(labels.__getitem__, LABELS)), flags

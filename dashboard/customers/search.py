"""Finds tenants and sessions by what a person knows of them."""

import re

from django.db.models.functions import Length
from django.http import QueryDict

from dashboard.customers.identities import MODELS, Kind, Who, who_of
from dashboard.customers.ranking import rank, read_for
from dashboard.customers.weights import Order
from dashboard.reports.query import UsageQuery
from ingest.db import snapshot
from ingest.usage.access import Access
from ingest.usage.hashing import hash_of_pseudonym, identity_hasher
from ingest.usage.models import TenantName


def find_hashes(access: Access, kind: Kind, text: str) -> list[int]:
    """Those with this value as the app sends it, with a pseudonym that starts so, or with this in their name."""
    return _with_id(kind, text) + _with_name(access, kind, text)


@snapshot()
def find_identities(access: Access, kind: Kind, text: str, limit: int) -> list[Who]:
    """The best matches among those that the reader may know of."""
    hashes = _with_id(kind, text)
    if hashes and access.is_limited:
        # Only the sums say which apps served a tenant or session. Those of the default period are quick to read.
        reading = read_for(UsageQuery.from_params(access, QueryDict()), kind, {})
        by_id = [entry.who for entry in rank(reading, kind, Order(), {kind: hashes}, 0, limit).entries]
    else:
        by_id = [who_of(access, kind, hashed) for hashed in hashes[:limit]]
    by_name = [who_of(access, kind, hashed) for hashed in _with_name(access, kind, text, limit)]
    return list(dict.fromkeys(by_id + by_name))[:limit]


def _with_id(kind: Kind, text: str) -> list[int]:
    known = MODELS[kind]._default_manager.values_list("hash", flat=True)
    hashes = list(known.filter(hash=identity_hasher()(text)))
    if re.fullmatch(r"[0-9a-f]{6,16}", text):
        hashes += known.filter(hash__range=[hash_of_pseudonym(text.ljust(16, digit)) for digit in "0f"])
    return hashes


def _with_name(access: Access, kind: Kind, text: str, limit: int | None = None) -> list[int]:
    if kind != "tenant" or "\0" in text:
        return []
    named = access.limit(TenantName.objects.filter(name__icontains=text)).order_by(Length("name"), "name")
    return list(named.values_list("tenant", flat=True).distinct()[:limit])

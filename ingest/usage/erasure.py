"""Forgets who a tenant's requests belonged to. Tokens and money stay."""

import time
from collections.abc import Sequence
from functools import lru_cache

from django.db import transaction
from django.db.models import Case, Exists, F, OuterRef, When
from django.dispatch import Signal
from django.utils import timezone

from ingest.audit.models import AuditEntry
from ingest.chains.models import StoredChain
from ingest.db import array_text, compose, fetch
from ingest.locks import lock
from ingest.usage.hashing import identity_hasher
from ingest.usage.identity import key_of
from ingest.usage.models import DeletedEvent, ErasedCall, ErasedTenant, Event, TenantName
from ingest.usage.rows import ERASED, TENANT_FIELDS, EventRow
from ingest.wording import counted

ERASURES = "SELECT digest, erased_at FROM usage_erasedtenant WHERE digest = ANY({digests}::bigint[])"
NOTE_DELETED_CALLS = """
    INSERT INTO usage_erasedcall SELECT key FROM usage_deletedevent WHERE tenant = {tenant} ON CONFLICT DO NOTHING
"""

# Sent with `tenant`, the keyed hash, inside the transaction and before the events change.
# A receiver returns True if it knew the tenant, as it may after retention has dropped the events.
erasing_tenant = Signal()


@transaction.atomic
def erase_tenant(name: str, actor: object) -> int | None:
    """Returns how many events named the tenant, or None if nothing stored did."""
    tenant = identity_hasher()(name)
    # A step of a correction or of linking could copy the tenant's identities to another row.
    lock("corrections")
    lock("rollups")
    was_known = any(answer for _, answer in erasing_tenant.send(sender=None, tenant=tenant))
    names, _ = TenantName.objects.filter(tenant=tenant).delete()
    fetch(compose(NOTE_DELETED_CALLS, tenant=tenant))
    count = _forget_in(Event, tenant) + _forget_in(DeletedEvent, tenant)
    if not (count or names or was_known):
        return None
    ErasedTenant.objects.update_or_create(digest=_digest(tenant), defaults={"erased_at": timezone.now()})
    _has_erasures.cache_clear()
    AuditEntry.record(actor, "tenant.erased", counted(count, "event"))
    return count


def _forget_in(table: type[Event | DeletedEvent], tenant: int) -> int:
    events = table.objects.filter(tenant=tenant)
    StoredChain.objects.filter(Exists(events.filter(timestamp=OuterRef("timestamp"), key=OuterRef("key")))).delete()
    return events.update(
        **dict.fromkeys(TENANT_FIELDS),
        prefix=Case(When(prefix_scope="public", then=F("prefix"))),
        flags=F("flags").bitor(ERASED),
    )


def keep_erased(calls: Sequence[EventRow]) -> None:
    """Take the identities off calls that a tenant made before it was erased. Its later calls are new data."""
    named = [call for call in calls if call.tenant is not None]
    if not (named and _has_erasures(int(time.monotonic()))):
        return
    digests = {tenant: _digest(tenant) for tenant in {call.tenant for call in named}}
    erased_at = dict(fetch(compose(ERASURES, digests=array_text(digests.values()))))
    of_erased = [call for call in named if digests[call.tenant] in erased_at]
    # A call that was sent without a time is dated now, however old it is.
    deleted = ErasedCall.objects.in_bulk([call.key for call in of_erased])
    for call in of_erased:
        if call.timestamp <= erased_at[digests[call.tenant]] or call.key in deleted:
            call.forget_tenant()


@lru_cache(maxsize=1)
def _has_erasures(second: int) -> bool:
    """Asked once a second, so that intake pays nothing where nobody was ever erased."""
    return ErasedTenant.objects.exists()


def _digest(tenant: int | None) -> int:
    return key_of("erased", str(tenant))

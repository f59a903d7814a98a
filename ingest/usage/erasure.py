"""Forgets who a tenant's requests belonged to. Tokens and money stay."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Case, Exists, F, OuterRef, When
from django.dispatch import Signal
from django.utils import timezone

from ingest.audit.models import AuditEntry
from ingest.chains.models import StoredChain
from ingest.db import array_text, binary_cursor, compose, fetch
from ingest.locks import lock
from ingest.usage.hashing import identity_hasher
from ingest.usage.identity import key_of
from ingest.usage.models import DeletedEvent, ErasedCall, ErasedTenant, Event, TenantName
from ingest.usage.rows import ERASED, TENANT_FIELDS, EventRow
from ingest.wording import counted

MANY_CALLS = 100  # To ask whether anyone was ever erased costs less than to look up their tenants.
LIVE = timedelta(minutes=1)  # Newer calls are spared the query. A repeat among them meets its event's ERASED flag.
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


def keep_erased(calls: Sequence[EventRow], now: datetime) -> None:
    """Take the identities off calls that a tenant made before it was erased. Its later calls are new data."""
    live_from = now - LIVE
    # A call that was sent without a time is dated now, however old it is.
    doubtful = [it for it in calls if it.tenant is not None and (it.timestamp < live_from or not it.is_dated)]
    if len(doubtful) >= MANY_CALLS and not _has_erasures():
        return
    digests = {tenant: _digest(tenant) for tenant in {call.tenant for call in doubtful}}
    erased_at = dict(fetch(compose(ERASURES, digests=array_text(digests.values())))) if digests else {}
    if not erased_at:
        return
    of_erased = [call for call in doubtful if digests[call.tenant] in erased_at]
    deleted = ErasedCall.objects.in_bulk([call.key for call in of_erased])
    for call in of_erased:
        if call.timestamp <= erased_at[digests[call.tenant]] or call.key in deleted:
            call.forget_tenant()


def _has_erasures() -> bool:
    with binary_cursor() as cursor:
        return cursor.execute("SELECT FROM usage_erasedtenant LIMIT 1", prepare=True).rowcount == 1


def _digest(tenant: int | None) -> int:
    return key_of("erased", str(tenant))

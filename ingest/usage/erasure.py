"""Forgets who a tenant's requests belonged to. Tokens and money stay."""

from collections.abc import Sequence
from datetime import datetime, timedelta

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
from ingest.usage.models import DeletedEvent, ErasedTenant, Event, TenantName
from ingest.usage.rows import ERASED, TENANT_FIELDS, EventRow
from ingest.wording import counted

LIVE = timedelta(minutes=1)  # Newer calls are spared the query. A repeat among them meets its event's ERASED flag.
ERASURES = "SELECT digest, erased_at FROM usage_erasedtenant WHERE digest = ANY({digests}::bigint[])"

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
    if late := [call for call in calls if call.tenant is not None and call.timestamp < live_from]:
        digests = {tenant: _digest(tenant) for tenant in {call.tenant for call in late}}
        erased_at = dict(fetch(compose(ERASURES, digests=array_text(digests.values()))))
        for call in late if erased_at else ():
            if (moment := erased_at.get(digests[call.tenant])) and call.timestamp <= moment:
                call.forget_tenant()


def _digest(tenant: int | None) -> int:
    return key_of("erased", str(tenant))

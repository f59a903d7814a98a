"""Moves an erased tenant's sums to the rows without a tenant or session. It needs no events, which may be gone."""

import numpy as np

from dashboard.customers import storage
from dashboard.customers.identities import MODELS, NONE
from dashboard.customers.jobs import LOCK
from dashboard.customers.models import Session, Slice, Tenant
from dashboard.customers.packing import pack_sums, unpack_rows
from ingest.locks import lock


def forget_tenant(tenant: int, **kwargs: object) -> bool:
    """Receives `erasing_tenant`."""
    lock(LOCK)
    if not (erased := Tenant.objects.filter(hash=tenant).first()):
        return False
    slices = list(Slice.objects.filter(requests__gt=0))
    sessions: set[int] = set()
    with storage.streamed(slices, "tenant.tenant") as arrays:
        holding = [slice_ for slice_, [tenants] in zip(slices, arrays, strict=True) if erased.pk in tenants]
    for slice_ in holding:
        sessions |= _move_sums(slice_, erased.pk)

    unused = np.array(sorted(sessions))  # Another tenant may have sent the same session id.
    with storage.streamed(slices, "session.session") as arrays:
        for [numbers] in arrays:
            unused = unused[~np.isin(unused, numbers)]
    Session.objects.filter(pk__in=unused.tolist()).delete()
    erased.delete()
    return True


def _move_sums(slice_: Slice, tenant: int) -> set[int]:
    """Returns the tenant's sessions."""
    slice_.delete_merged()
    sessions = set()
    for kind in MODELS:
        [[packed, lines]] = storage.load([slice_], f"{kind}.rows", "lines")
        rows = unpack_rows(packed)
        is_erased = rows["tenant"] == tenant
        sessions.update(rows["session"][is_erased].tolist())
        rows |= {key: np.where(is_erased, NONE, rows[key]) for key in MODELS}
        storage.save(slice_, pack_sums(kind, rows, lines, slice_.pricings))
    return sessions

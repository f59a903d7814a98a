"""Takes a tenant's traces out of what diagnosis stores, in place, so that the sums stay as they were."""

import numpy as np

from dashboard.diagnosis.analysis.tables import Packed, pack
from dashboard.diagnosis.analysis.topics import without_names
from dashboard.diagnosis.blocks import rebuild_blocks
from dashboard.diagnosis.events import traces_of_tenant
from dashboard.diagnosis.jobs import LOCK
from dashboard.diagnosis.memories import MEMORY, remember, remembered
from dashboard.diagnosis.models import Memory, Slice
from dashboard.diagnosis.slices import frozen_slices
from ingest.locks import lock


def forget_tenant(tenant: int, **kwargs: object) -> None:
    """Receives `erasing_tenant`."""
    lock(LOCK)
    Memory.objects.filter(slice__in=frozen_slices()).delete()
    times, fingerprints = traces_of_tenant(tenant)
    changed = set()
    for slice_ in Slice.objects.only("starts", "ends", "sums").iterator(chunk_size=16) if len(times) else ():
        # A memory may be carried on from an earlier slice.
        if not np.any((times >= (slice_.starts - MEMORY).timestamp()) & (times < slice_.ends.timestamp())):
            continue
        remember(slice_, {name: rows[~np.isin(rows.time, times)] for name, rows in remembered(slice_).items()})
        sums = dict(Packed(slice_.sums))
        if "prefixes" in sums:
            sums["prefixes"] = without_names(sums["prefixes"], np.isin(sums["prefixes"].fingerprint, fingerprints))
        slice_.sums = pack(sums)
        slice_.save(update_fields=["sums"])
        changed.add(slice_.starts)
    rebuild_blocks(changed)

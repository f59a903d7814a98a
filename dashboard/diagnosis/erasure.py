"""Takes a tenant's traces out of what diagnosis stores, in place, so that the sums stay as they were."""

import numpy as np
from django.utils import timezone

from dashboard.diagnosis.analysis.tables import Packed, pack
from dashboard.diagnosis.analysis.topics import without_names
from dashboard.diagnosis.blocks import rebuild_blocks
from dashboard.diagnosis.events import traces_of_tenant
from dashboard.diagnosis.jobs import LOCK
from dashboard.diagnosis.models import Slice
from dashboard.diagnosis.slices import MEMORY, frozen_slices
from ingest.locks import lock


def forget_tenant(tenant: int, **kwargs: object) -> None:
    """Receives `erasing_tenant`."""
    lock(LOCK)
    frozen_slices().exclude(memory=b"").update(memory=b"", analysed_at=timezone.now())
    times, fingerprints = traces_of_tenant(tenant)
    days = set()
    for slice_ in Slice.objects.defer("misses").iterator(chunk_size=16) if len(times) else ():
        # A memory may be carried on from an earlier slice.
        if not np.any((times >= (slice_.starts - MEMORY).timestamp()) & (times < slice_.ends.timestamp())):
            continue
        slice_.memory = pack({name: rows[~np.isin(rows.time, times)] for name, rows in Packed(slice_.memory).items()})
        sums = dict(Packed(slice_.sums))
        if "prefixes" in sums:
            sums["prefixes"] = without_names(sums["prefixes"], np.isin(sums["prefixes"].fingerprint, fingerprints))
        slice_.sums, slice_.analysed_at = pack(sums), timezone.now()
        slice_.save(update_fields=["memory", "sums", "analysed_at"])
        days.add(slice_.day)
    rebuild_blocks(days)

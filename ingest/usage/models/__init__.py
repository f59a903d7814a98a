from ingest.usage.models.events import Event, KnownId, PendingBatch, Retraction
from ingest.usage.models.keys import ApiKey, HashingKey, Scope
from ingest.usage.models.series import DIMENSIONS, LABELS, Series

__all__ = [
    "DIMENSIONS",
    "LABELS",
    "ApiKey",
    "Event",
    "HashingKey",
    "KnownId",
    "PendingBatch",
    "Retraction",
    "Scope",
    "Series",
]

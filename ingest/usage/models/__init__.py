"""The stored events, their series, API keys, and the problems that intake has noticed."""

from ingest.usage.models.corrections import Correction, DeletedEvent
from ingest.usage.models.events import ErasedCall, ErasedTenant, Event, KnownId, PendingBatch, Retraction
from ingest.usage.models.frozen import FrozenMonth
from ingest.usage.models.imports import UsageImport
from ingest.usage.models.keys import ApiKey, HashingKey, KeyUse, Scope
from ingest.usage.models.label_values import LabelValue
from ingest.usage.models.problems import Problem
from ingest.usage.models.routes import MergedId, Route, RouteHour
from ingest.usage.models.series import DIMENSIONS, FOLDED, LABELS, Labels, Series
from ingest.usage.models.tenants import TenantName

__all__ = [
    "DIMENSIONS",
    "FOLDED",
    "LABELS",
    "ApiKey",
    "Correction",
    "DeletedEvent",
    "ErasedCall",
    "ErasedTenant",
    "Event",
    "FrozenMonth",
    "HashingKey",
    "KeyUse",
    "KnownId",
    "LabelValue",
    "Labels",
    "MergedId",
    "PendingBatch",
    "Problem",
    "Retraction",
    "Route",
    "RouteHour",
    "Scope",
    "Series",
    "TenantName",
    "UsageImport",
]

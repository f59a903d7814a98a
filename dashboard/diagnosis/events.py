"""Reads raw events into columns, without making a Python object for each."""

from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from psycopg.sql import Composable

from dashboard.cache.causes import PROVIDER_REASONS, Cause
from dashboard.cache.columns import Column
from dashboard.cache.misses import Results
from dashboard.cache.requests import NAME_BYTES, PROFILE_TYPE, Profile, Requests
from dashboard.diagnosis.analysis.tenants import PLACEHOLDER_TENANTS
from dashboard.links.evidence import evidence_between
from ingest import calendar
from ingest.db import binary_cursor, compose, fetch, planner_settings
from ingest.formats.tokens import METERS, Flag
from ingest.limits import EARLIEST_EVENT
from ingest.rollups.applied_rates import meter_bits
from ingest.rollups.guided_query import GuidedQuery
from ingest.rollups.models import UNPRICED
from ingest.rollups.pricing import with_rate_card
from ingest.rollups.sums import rates_of
from ingest.usage.access import FULL_ACCESS
from ingest.usage.event_query import EventQuery
from ingest.usage.hashing import identity_hasher
from ingest.usage.models import LABELS
from ingest.usage.models.events import Status
from ingest.usage.selection import END_OF_TIME, Selection

PREFIX_ORDER = ("tools", "schema", "system", "messages")  # Only the first segment that changes matters.
OUTSIDE_PREFIX = ("history", "context")
# Segments stand in for a missing fingerprint. Messages may be a growing history there, so they are left out too.
FINGERPRINT = f"""coalesce(hashtextextended(coalesce(
    prefix, nullif(segments - '{{{",".join(OUTSIDE_PREFIX)},messages}}'::text[], '{{}}')::text
), 0), 0)"""

TIME = """date_part('epoch', "timestamp")"""

# Each column's SQL and type. None may be null, so that a column's values are all of one length.
COLUMNS = {
    "time": (TIME, "float8"),
    "key": ("key", "int8"),
    "series_id": ("series_id", "int4"),
    **{meter: (meter, "int4") for meter in METERS},
    "flags": ("flags", "int2"),
    "charge_nanos": ("coalesce(charge * 1e9, 0)::int8", "int8"),
    "succeeded": (f"status = {Status.OK}", "bool"),
    **{name: (f"coalesce({name}, 'NaN')::float4", "float4") for name in ("ttft_ms", "latency_ms", "quality")},
    **{name: (f"coalesce({name}, 0)", "int8") for name in ("tenant", "session", "cache_key", "request_hash")},
    "fingerprint": (FINGERPRINT, "int8"),
    "fingerprint_text": (
        f"substr(textsend(coalesce(prefix, '')) || '\\x{'00' * NAME_BYTES}'::bytea, 1, {NAME_BYTES})",
        "bytea",
    ),
    "prefix_tokens": ("coalesce(prefix_tokens, 0)", "int4"),
    "is_public": ("(prefix_scope = 'public') IS TRUE", "bool"),
    "is_private": ("(prefix_scope = 'private') IS TRUE", "bool"),
    "reason": (f"coalesce(array_position('{{{','.join(PROVIDER_REASONS)}}}'::text[], miss_reason), 0)", "int4"),
}
TYPES = {name: kind for name, (_, kind) in COLUMNS.items()} | {"card": "int4", "used": "int4"}
DTYPES = {"int2": "i2", "int4": "i4", "int8": "i8", "float4": "f4", "float8": "f8", "bool": "?"}
DTYPES["bytea"] = f"S{NAME_BYTES}"
EVENT_COLUMNS = ", ".join(
    ('"timestamp"', "charge", "media", *(f"{sql} AS {name}" for name, (sql, _) in COLUMNS.items()))
)
# Each column arrives as one value, its binary forms end to end, since the driver's cost is by the row.
PACKED_COLUMNS = ", ".join(f"string_agg({kind}send({name}), '')" for name, kind in TYPES.items())
LOAD = f"SELECT {PACKED_COLUMNS} FROM ({{events}}) event"
# Statistics lag behind a table that is filling fast, and a plan built on them loops over the series for each event.
PLANNER = {"enable_nestloop": "off", "jit": "off", "max_parallel_workers_per_gather": "0"}

SERIES = f"SELECT {', '.join(LABELS)} FROM usage_series WHERE id = ANY(%b) ORDER BY id"
PRIVATE_FINGERPRINT = f"{FINGERPRINT} * (prefix_scope IS DISTINCT FROM 'public')::int"


def all_events(start: datetime = EARLIEST_EVENT, end: datetime = END_OF_TIME) -> EventQuery:
    return EventQuery(Selection(FULL_ACCESS, start, end, with_response_cache_hits=True))


def load_requests(start: datetime, end: datetime) -> Requests:
    """The events of part of one day. Where times are equal, a write comes before the reads that it made possible."""
    return _load(all_events(start, end).sql(EVENT_COLUMNS), start, end)


def load_latest_requests(selection: Selection, limit: int) -> Requests:
    events = GuidedQuery(selection).sql(EVENT_COLUMNS, "newest first", limit)
    return _load(events, selection.start, selection.end, are_few=True)


def _load(events: Composable, start: datetime, end: datetime, are_few: bool = False) -> Requests:
    events = with_rate_card(events, calendar.periods(start, end, "day"))
    with planner_settings(**PLANNER):
        [values] = fetch(compose(LOAD, events=events))
    raw = {
        name: np.frombuffer(value or b"", ">" + DTYPES[TYPES[name]]) for name, value in zip(TYPES, values, strict=True)
    }
    order = np.lexsort([raw["key"], raw["cache_read"], raw["time"]])
    columns = {name: column.astype(DTYPES[TYPES[name]]).take(order) for name, column in raw.items()}
    _leave_out_other_rates(columns["card"], columns.pop("used"))
    flags, series = columns.pop("flags"), columns.pop("series_id")
    return Requests(
        series=series,
        profile=_profiles(series),
        tokens=np.column_stack([columns.pop(meter) for meter in METERS]).astype(np.int64),
        has_usage=flags & Flag.HAS_USAGE != 0,
        reports_reads=flags & Flag.REPORTS_READS != 0,
        reports_writes=flags & Flag.REPORTS_WRITES != 0,
        ttl_is_assumed=flags & Flag.ASSUMED_TTL != 0,
        tenant_is_placeholder=np.isin(columns["tenant"], _placeholder_hashes()),
        chain=evidence_between(start, end, columns["key"], are_few),
        **columns,
    )


def _leave_out_other_rates(cards: Column, used: Column) -> None:
    """Diagnosis knows only tokens of text, so a request that pays a media rate or a fee counts as unpriced here."""
    for card in np.unique(cards).tolist():
        if (rates := rates_of(card)) and rates.optional:
            cards[(cards == card) & (used & meter_bits(rates.optional) != 0)] = UNPRICED


def _profiles(series: Column) -> np.recarray:
    ids, positions = np.unique(series, return_inverse=True)
    with binary_cursor() as cursor:
        labels = cursor.execute(SERIES, [ids.tolist()]).fetchall()
    profiles = np.array([*map(_profile, labels)], PROFILE_TYPE)
    return profiles.take(positions).view(np.recarray)


@lru_cache(maxsize=4_096)
def _profile(labels: tuple[str, ...]) -> Profile:
    return Profile.of(dict(zip(LABELS, labels, strict=True)))


def _placeholder_hashes() -> list[int]:
    spellings = {spell(name) for name in PLACEHOLDER_TENANTS for spell in (str.lower, str.upper, str.title)}
    return list(map(identity_hasher(), spellings))


def name_changed_segments(requests: Requests, results: Results) -> Column:
    """The results' details, with each drift's segment filled in. Segments are read for these requests only."""
    details = results.detail.copy()
    drifts = np.flatnonzero((results.cause == Cause.PREFIX_DRIFT) & (details == b""))
    if not len(drifts):
        return details
    before, after = results.earlier_fingerprint[drifts], requests.fingerprint[drifts]
    _, examples = np.unique(np.append(before, after), return_index=True)
    times = np.append(results.earlier_time[drifts], requests.time[drifts])[examples]
    moments = [datetime.fromtimestamp(time, UTC) for time in times.tolist()]
    events = all_events().where('"timestamp" = ANY({moments}) AND segments IS NOT NULL', moments=moments)
    segments: dict[int, dict[str, str]] = dict(events.rows(f"DISTINCT ON (1) {FINGERPRINT}, segments"))
    pairs = zip(before.tolist(), after.tolist(), strict=True)
    details[drifts] = [_first_changed(segments.get(old), segments.get(new)).encode() for old, new in pairs]
    return details


def traces_of_tenant(tenant: int) -> tuple[Column, Column]:
    """The times of a tenant's requests, and the fingerprints among them that are not public."""
    found = all_events().where("tenant = {tenant}", tenant=tenant).rows(f"{TIME}, {PRIVATE_FINGERPRINT}")
    rows = np.array(found, [("time", float), ("fingerprint", np.int64)])
    return rows["time"], np.setdiff1d(rows["fingerprint"], 0)


def _first_changed(old: dict[str, str] | None, new: dict[str, str] | None) -> str:
    if not old or not new:
        return ""
    names = (*PREFIX_ORDER, *sorted(old | new))
    return next((name for name in names if old.get(name) != new.get(name) and name not in OUTSIDE_PREFIX), "")

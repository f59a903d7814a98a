"""Reads raw events into columns, without making a Python object for each."""

from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from dashboard.diagnosis.analysis.classifier import Verdicts
from dashboard.diagnosis.analysis.requests import NAME_BYTES, Profile, Requests
from dashboard.diagnosis.analysis.tables import Column
from dashboard.diagnosis.analysis.tenants import PLACEHOLDER_TENANTS
from dashboard.diagnosis.causes import PROVIDER_REASONS, Cause
from ingest.db import binary_cursor
from ingest.formats.tokens import METERS, Flag
from ingest.rollups import calendar
from ingest.rollups.adding import PRICED
from ingest.usage.hashing import identity_hasher
from ingest.usage.models import LABELS, Series
from ingest.usage.models.events import Status

PREFIX_ORDER = ("tools", "schema", "system", "messages")  # Only the first segment that changes matters.
OUTSIDE_PREFIX = ("history", "context")
# Segments stand in for a missing fingerprint. Messages may be a growing history there, so they are left out too.
FINGERPRINT = f"""coalesce(hashtextextended(coalesce(
    prefix, nullif(segments - '{{{",".join(OUTSIDE_PREFIX)},messages}}'::text[], '{{}}')::text
), 0), 0)"""

# Each column's SQL and its binary form. None may be null, so that all rows have one length.
COLUMNS = {
    "time": ("""date_part('epoch', "timestamp")""", ">f8"),
    "key": ("key", ">i8"),
    "series_id": ("series_id", ">i4"),
    **{meter: (meter, ">i4") for meter in METERS},
    "flags": ("flags", ">i2"),
    "succeeded": (f"status = {Status.OK}", "?"),
    **{name: (f"coalesce({name}, 'NaN')::float4", ">f4") for name in ("ttft_ms", "latency_ms", "quality")},
    **{name: (f"coalesce({name}, 0)", ">i8") for name in ("tenant", "session", "cache_key", "request_hash")},
    "fingerprint": (FINGERPRINT, ">i8"),
    "fingerprint_text": (
        f"substr(textsend(coalesce(prefix, '')) || '\\x{'00' * NAME_BYTES}'::bytea, 1, {NAME_BYTES})",
        f"S{NAME_BYTES}",
    ),
    "prefix_tokens": ("coalesce(prefix_tokens, 0)", ">i4"),
    "is_public": ("(prefix_scope = 'public') IS TRUE", "?"),
    "is_private": ("(prefix_scope = 'private') IS TRUE", "?"),
    "reason": (f"coalesce(array_position('{{{','.join(PROVIDER_REASONS)}}}'::text[], miss_reason), 0)", ">i4"),
}
FORMS = {name: form for name, (_, form) in COLUMNS.items()} | {"card": ">i4"}
SOURCE = f"""
    SELECT "timestamp", charge, {", ".join(f"{sql} AS {name}" for name, (sql, _) in COLUMNS.items())}
    FROM usage_event WHERE "timestamp" >= %(start)s AND "timestamp" < %(end)s
"""
COPY = f"COPY (SELECT {', '.join(FORMS)} FROM ({PRICED.replace('{source}', SOURCE)}) event) TO STDOUT (FORMAT binary)"
# Statistics lag behind a table that is filling fast, and a plan built on them loops over the series for each event.
PLANNER = "SET LOCAL enable_nestloop = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0"
# In COPY's binary format a row starts with its number of columns, and each column with its length.
ROW = np.dtype([("columns", ">i2"), *(part for item in FORMS.items() for part in ((f"{item[0]} length", ">i4"), item))])
HEADER_BYTES, TRAILER_BYTES = 19, 2

SEGMENTS = f"""
    SELECT DISTINCT ON (1) {FINGERPRINT}, segments FROM usage_event
    WHERE "timestamp" = ANY(%b) AND segments IS NOT NULL
"""


def load_requests(start: datetime, end: datetime) -> Requests:
    """The events of part of one day. Where times are equal, a write comes before the reads that it made possible."""
    with binary_cursor() as cursor:
        cursor.execute(PLANNER, binary=False)
        with cursor.copy(COPY, {"start": start, "end": end, "days": [calendar.floor(start, "day")]}) as copy:
            stream = b"".join(copy)
        cursor.execute(PLANNER.replace("= off", "TO DEFAULT").replace("= 0", "TO DEFAULT"), binary=False)
    rows = np.frombuffer(stream[HEADER_BYTES:-TRAILER_BYTES], ROW)
    rows = rows.take(np.lexsort([rows["key"], rows["cache_read"], rows["time"]]))
    columns = {name: rows[name].astype(rows[name].dtype.newbyteorder("=")) for name in FORMS}
    flags, series = columns.pop("flags"), columns.pop("series_id")
    return Requests(
        series=series,
        profile=_profiles(series),
        tokens=np.column_stack([columns.pop(meter) for meter in METERS]).astype(np.int64),
        has_usage=flags & Flag.HAS_USAGE != 0,
        reports_reads=flags & Flag.REPORTS_READS != 0,
        reports_writes=flags & Flag.REPORTS_WRITES != 0,
        tenant_is_placeholder=np.isin(columns["tenant"], _placeholder_hashes()),
        **columns,
    )


def _profiles(series: Column) -> np.recarray:
    ids, positions = np.unique(series, return_inverse=True)
    labels = Series.objects.filter(pk__in=ids.tolist()).order_by("pk").values_list(*LABELS)
    profiles = np.array([*map(_profile, labels)], list(Profile.__annotations__.items()))
    return profiles.take(positions).view(np.recarray)


@lru_cache(maxsize=2**16)
def _profile(labels: tuple[str, ...]) -> Profile:
    return Profile.of(dict(zip(LABELS, labels, strict=True)))


def _placeholder_hashes() -> list[int]:
    spellings = {spell(name) for name in PLACEHOLDER_TENANTS for spell in (str.lower, str.upper, str.title)}
    return list(map(identity_hasher(), spellings))


def name_changed_segments(requests: Requests, verdicts: Verdicts) -> Column:
    """The verdicts' details, with each drift's segment filled in. Segments are read for these requests only."""
    details = verdicts.detail.copy()
    drifts = np.flatnonzero((verdicts.cause == Cause.PREFIX_DRIFT) & (details == b""))
    if not len(drifts):
        return details
    before, after = verdicts.earlier_fingerprint[drifts], requests.fingerprint[drifts]
    _, examples = np.unique(np.append(before, after), return_index=True)
    times = np.append(verdicts.earlier_time[drifts], requests.time[drifts])[examples]
    with binary_cursor() as cursor:
        segments = dict(cursor.execute(SEGMENTS, [[datetime.fromtimestamp(time, UTC) for time in times.tolist()]]))
    pairs = zip(before.tolist(), after.tolist(), strict=True)
    details[drifts] = [_first_changed(segments.get(old), segments.get(new)).encode() for old, new in pairs]
    return details


def _first_changed(old: dict[str, str] | None, new: dict[str, str] | None) -> str:
    if not old or not new:
        return ""
    names = (*PREFIX_ORDER, *sorted(old | new))
    return next((name for name in names if old.get(name) != new.get(name) and name not in OUTSIDE_PREFIX), "")

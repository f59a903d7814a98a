"""When each app last made a call, and what its latest events carried."""

from datetime import datetime
from typing import NamedTuple

from django.db import connection

SAMPLE = 200

# Events have no index by app, so each rollup narrows the search of the next: month, day, hour, events.
LATEST = f"""
    SELECT app, latest.* FROM (
        SELECT app, array_agg(DISTINCT series_id) AS ids, max(start) AS month
        FROM rollups_monthsum JOIN usage_series ON usage_series.id = series_id WHERE requests > 0 GROUP BY app
    ) apps,
    LATERAL (
        SELECT start FROM rollups_daysum
        WHERE start >= month AND start < month + interval '32 days' AND series_id = ANY(ids) AND requests > 0
        ORDER BY start DESC LIMIT 1
    ) day,
    LATERAL (
        SELECT start FROM rollups_hoursum
        WHERE start >= day.start AND start < day.start + interval '25 hours' AND series_id = ANY(ids) AND requests > 0
        ORDER BY start DESC LIMIT 1
    ) hour,
    LATERAL (
        SELECT max("timestamp"), count(*), count(*) FILTER (WHERE prefix IS NULL) FROM (
            SELECT "timestamp", prefix FROM usage_event
            WHERE "timestamp" >= hour.start AND "timestamp" < hour.start + interval '1 hour' AND series_id = ANY(ids)
            ORDER BY "timestamp" DESC LIMIT {SAMPLE}
        ) event
    ) latest
"""


class Latest(NamedTuple):
    at: datetime | None = None  # None where the events are past their retention.
    sampled: int = 0
    without_fingerprint: int = 0


def latest_by_app() -> dict[str, Latest]:
    with connection.cursor() as cursor:
        cursor.execute(LATEST)
        return {app: Latest(*latest) for app, *latest in cursor.fetchall()}

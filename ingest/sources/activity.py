"""When each app last made a call, and what its latest events carried."""

from datetime import datetime
from typing import NamedTuple

from django.db import connection

SAMPLE = 200

# Events have no index by app, so the rollups say in which day, and then in which hour, to look.
LATEST = f"""
    SELECT app, latest.* FROM (
        SELECT app, array_agg(id) AS ids, array_agg(DISTINCT outline) AS outlines, max(start) AS day
        FROM usage_series JOIN (
            SELECT outline, max(start) AS start FROM rollups_outlinedaysum WHERE requests > 0 GROUP BY outline
        ) days USING (outline)
        GROUP BY app
    ) apps,
    LATERAL (
        SELECT start FROM rollups_outlinehoursum
        WHERE start >= day AND start < day + interval '25 hours' AND outline = ANY(outlines) AND requests > 0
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

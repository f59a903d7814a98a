"""When each app last made a call, and what its latest events carried."""

from datetime import datetime
from typing import NamedTuple

from django.db import connection

from ingest.rollups.levels import SUMMARY_NUMBERS

SAMPLE = 200
SEARCHED = 3_000  # Events have no index by app, so a quiet one gets a smaller sample.

# An app can be left with no calls, since a call takes the labels of the record that brings its usage.
LATEST = f"""
    SELECT app, at, latest.* FROM rollups_lastcall
    JOIN (
        SELECT app, array_agg(id) AS ids FROM usage_series WHERE outline IN (
            SELECT key FROM rollups_summarymonthsum WHERE summary = {SUMMARY_NUMBERS["outline"]} AND requests > 0
        ) GROUP BY app
    ) series USING (app),
    LATERAL (
        SELECT count(*), count(*) FILTER (WHERE prefix IS NULL) FROM (
            SELECT prefix FROM (
                SELECT series_id, prefix FROM usage_event WHERE "timestamp" <= at
                ORDER BY "timestamp" DESC LIMIT {SEARCHED}
            ) nearby WHERE series_id = ANY(ids) LIMIT {SAMPLE}
        ) sample
    ) latest
"""


class Latest(NamedTuple):
    at: datetime | None = None  # None where no event has been rolled up.
    sampled: int = 0
    without_fingerprint: int = 0


def latest_by_app() -> dict[str, Latest]:
    with connection.cursor() as cursor:
        cursor.execute(LATEST)
        return {app: Latest(*latest) for app, *latest in cursor.fetchall()}

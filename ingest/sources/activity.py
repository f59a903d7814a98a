"""When each app last made a call, and what its latest events carried."""

from datetime import datetime
from typing import NamedTuple

from ingest.db import compose, fetch, sql_of
from ingest.rollups.levels import SUMMARY_NUMBERS
from ingest.rollups.models import SummaryMonthSum
from ingest.usage.access import Access
from ingest.usage.event_query import EventQuery
from ingest.usage.models.series import BY_PROMPT
from ingest.usage.selection import Selection

SAMPLE = 200
SEARCHED = 3_000  # Events have no index by app, so a quiet one gets a smaller sample.
OF_THE_APP = "(series_id IN (SELECT unnest(ids))) IS TRUE"  # So the ids are hashed, and the order is kept.
HAS_CHAIN = """EXISTS (SELECT FROM chains_storedchain WHERE ("timestamp", key) = (sample."timestamp", sample.key))"""

# The noted time never moves back, but a correction can take an app's last calls away.
LATEST = f"""
    SELECT app, coalesce(newest, until), sampled, without_fingerprint FROM rollups_lastcall JOIN (
        SELECT app, array_agg(id) AS ids, array_agg(DISTINCT by_prompt) AS keys FROM ({{series}}) series GROUP BY app
    ) series USING (app),
    LATERAL (
        SELECT least(at, (
            SELECT start + interval '1 hour' FROM rollups_summaryhoursum
            WHERE summary = {SUMMARY_NUMBERS[BY_PROMPT]} AND start <= at AND (key = ANY(keys)) IS TRUE AND requests > 0
            ORDER BY start DESC LIMIT 1
        )) AS until OFFSET 0
    ) bound,
    LATERAL (
        SELECT max("timestamp"), count(*), count(*) FILTER (WHERE prefix IS NULL AND NOT {HAS_CHAIN})
        FROM (SELECT * FROM ({{nearby}}) nearby WHERE {OF_THE_APP} LIMIT {SAMPLE}) sample
    ) latest (newest, sampled, without_fingerprint)
"""


class Latest(NamedTuple):
    at: datetime | None = None  # None where no event has been rolled up.
    sampled: int = 0
    without_fingerprint: int = 0  # Or a chain, which shows drift as well.


def latest_by_app(access: Access) -> dict[str, Latest]:
    # An app can be left with no calls, since a call takes the labels of the record that brings its usage.
    with_calls = SummaryMonthSum.objects.filter(summary=SUMMARY_NUMBERS[BY_PROMPT], requests__gt=0).values("key")
    series = access.series().filter(by_prompt__in=with_calls).values("id", "app", "by_prompt")
    events = EventQuery(Selection(access, with_response_cache_hits=True)).where('"timestamp" <= until')
    nearby = events.sql('"timestamp", key, series_id, prefix', "newest first", SEARCHED)
    query = compose(LATEST, series=sql_of(series), nearby=nearby)
    return {app: Latest(*latest) for app, *latest in fetch(query)}

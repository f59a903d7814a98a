"""When each app last made a call, and what its latest events carried."""

from datetime import datetime
from typing import NamedTuple

from ingest.db import array_text, compose, fetch, sql_of
from ingest.rollups.levels import SUMMARY_NUMBERS
from ingest.rollups.models import SummaryMonthSum
from ingest.usage.access import Access
from ingest.usage.event_query import EventQuery
from ingest.usage.models.series import BY_PROMPT
from ingest.usage.selection import Selection
from ingest.usage.series_sets import Groups

SAMPLE = 200
SEARCHED = 3_000  # Events have no index by app, so a quiet one gets a smaller sample.
HAS_CHAIN = """EXISTS (SELECT FROM chains_storedchain WHERE ("timestamp", key) = (sample."timestamp", sample.key))"""

# The noted time never moves back, but a correction can take an app's last calls away.
LATEST = f"""
    SELECT app, coalesce(newest, until), sampled, without_fingerprint FROM rollups_lastcall JOIN (
        SELECT app, number, array_agg(key) AS keys
        FROM unnest({{apps}}::text[], {{numbers}}::int[], {{keys}}::bigint[]) keys (app, number, key)
        WHERE key IN ({{with_calls}}) GROUP BY app, number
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
        FROM (SELECT * FROM ({{nearby}}) nearby WHERE {{number_of_app}} = number LIMIT {SAMPLE}) sample
    ) latest (newest, sampled, without_fingerprint)
"""


class Latest(NamedTuple):
    at: datetime | None = None  # None where no event has been rolled up.
    sampled: int = 0
    without_fingerprint: int = 0  # And without a chain, since either would show drift.


def latest_by_app(access: Access) -> dict[str, Latest]:
    # An app can be left with no calls, since a call takes the labels of the record that brings its usage.
    with_calls = SummaryMonthSum.objects.filter(summary=SUMMARY_NUMBERS[BY_PROMPT], requests__gt=0).values("key")
    selection = Selection(access, with_response_cache_hits=True)
    ids, [apps, keys] = selection.series_with("app", BY_PROMPT)
    by_app = Groups.of(ids, [apps])
    apps_and_keys = Groups.of(ids, [apps, keys]).labels
    numbers = {app: number for number, (app,) in enumerate(by_app.labels)}
    events = EventQuery(selection).where('"timestamp" <= until')
    query = compose(
        LATEST,
        apps=[app for app, _ in apps_and_keys],
        numbers=array_text(numbers[app] for app, _ in apps_and_keys),
        keys=array_text(int(key) for _, key in apps_and_keys),
        with_calls=sql_of(with_calls),
        number_of_app=by_app.number_sql(),
        nearby=events.sql('"timestamp", key, series_id, prefix', "newest first", SEARCHED),
    )
    return {app: Latest(*latest) for app, *latest in fetch(query)}

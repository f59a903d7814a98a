"""Before deleted events return, settles what becomes of those whose id has been used since.

The later record may be the same call with other counts, a part of it that came late, or a different call.
"""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from ingest.corrections.steps import IS_REUSED, OF_THE_STEP, POSITIONS, Step
from ingest.db import HASHING, compose, fetch, planner_settings
from ingest.formats.blocks import HAS_USAGE
from ingest.usage.bound_keys import bound_apps_and_groups
from ingest.usage.event_query import PROMPT_TOKENS
from ingest.usage.identity import REUSED_ID
from ingest.usage.models import Correction, UsageImport
from ingest.usage.models.events import MEASURED_COLUMNS
from ingest.usage.namesakes import RANDOM_ID, RETRY_WINDOW

DELETED = "usage_deletedevent WHERE correction_id = {number}"
COMPARED = f"""
    "timestamp", key, request_id, series_id, {PROMPT_TOKENS} AS size, output,
    flags & {HAS_USAGE} > 0 AS has_usage, (SELECT app FROM usage_series WHERE id = series_id) AS app
"""
# These two compare a deleted event, `old`, with the `new` one that has its key.
IS_OTHER_CALL = f"""(
    old.request_id IN (SELECT DISTINCT request_id FROM {DELETED} AND {IS_REUSED})
    OR EXISTS (SELECT FROM usage_event WHERE request_id = old.request_id AND {IS_REUSED})
    OR (old.app <> new.app AND old.size <> new.size AND new.has_usage AND (
        new.app = ANY({{bound_apps}}::text[])
        OR (old."timestamp" <> new."timestamp" AND old.request_id !~* {{random_id}})
    ))
)"""
IS_PART = "(old.has_usage AND (NOT new.has_usage OR (new.size = old.size AND new.output <= 1 AND old.output > 1)))"

DROP_DELETED_AGAIN = f"""
    DELETE FROM {DELETED} AND ("timestamp", key) IN (
        SELECT old."timestamp", key FROM (SELECT {COMPARED} FROM {DELETED}) old
        JOIN (SELECT {COMPARED} FROM usage_deletedevent WHERE correction_id > {{number}}) new USING (key)
        WHERE NOT {IS_PART} AND NOT {IS_OTHER_CALL}
    )
"""
# A deleted event has the batch of the step that deleted it.
STORED_SINCE = f"""
    usage_event WHERE "timestamp" >= {{start}} AND "timestamp" < {{end}} AND batch > (SELECT min(batch) FROM {DELETED})
"""
SHARED_IDS = f"""
    SELECT request_id FROM {DELETED} AND {IS_REUSED} UNION SELECT request_id FROM {STORED_SINCE} AND {IS_REUSED}
"""
# Each new call stands in for one deleted call of its time and labels. Those with equal counts are left to the steps.
# A call that was under way during the deletion shares a whole second with others by chance.
DROP_RECOUNTED = f"""
    WITH calls AS (
        SELECT true AS is_old, {COMPARED} FROM {DELETED} AND request_id = ANY({{ids}}::text[])
        UNION ALL SELECT false, {COMPARED} FROM {STORED_SINCE} AND request_id = ANY({{ids}}::text[])
            AND flags & {HAS_USAGE} > 0
            AND ("timestamp" < {{settled}} OR "timestamp" <> date_trunc('second', "timestamp"))
    ),
    compared AS (
        SELECT *, bool_and(is_old) OVER alike <> bool_or(is_old) OVER alike AS has_equal FROM calls
        WINDOW alike AS (PARTITION BY "timestamp", request_id, size, output)
    ),
    ranked AS (
        SELECT *, count(*) FILTER (WHERE is_old) OVER (at_once ORDER BY key) AS place,
            count(*) FILTER (WHERE NOT is_old) OVER at_once AS new_calls
        FROM compared WHERE NOT has_equal WINDOW at_once AS (PARTITION BY "timestamp", request_id, series_id)
    )
    DELETE FROM {DELETED}
        AND ("timestamp", key) IN (SELECT "timestamp", key FROM ranked WHERE is_old AND place <= new_calls)
"""

RIVALS = f"""
    WITH old AS MATERIALIZED (SELECT {COMPARED} FROM usage_deletedevent event, {{positions}} WHERE {OF_THE_STEP})
    SELECT old."timestamp", old.key, {IS_OTHER_CALL}
    FROM old, LATERAL (
        SELECT {COMPARED} FROM usage_event
        WHERE key = old.key AND "timestamp" = (SELECT "timestamp" FROM usage_knownid WHERE key = old.key) LIMIT 1
    ) new
    WHERE old.key = ANY({{taken}}::bigint[]) AND ({IS_PART} OR {IS_OTHER_CALL})
"""
ABSORB_PARTS = f"""
    WITH parts AS (
        DELETE FROM usage_event WHERE (key = ANY({{keys}}::bigint[])) IS TRUE
            AND "timestamp" = ANY(ARRAY(SELECT "timestamp" FROM usage_knownid WHERE key = ANY({{keys}}::bigint[])))
        RETURNING *
    ),
    scored AS (
        UPDATE usage_deletedevent event SET quality = coalesce(event.quality, parts.quality)
        FROM {{positions}}, parts WHERE {OF_THE_STEP} AND parts.key = event_key
    )
    INSERT INTO usage_retraction ({MEASURED_COLUMNS}) SELECT {MEASURED_COLUMNS} FROM parts RETURNING id
"""
GIVE_NEW_KEYS = f"""
    UPDATE usage_deletedevent event SET key = new_key, flags = flags | {REUSED_ID}
    FROM unnest({{times}}::timestamptz[], {{keys}}::bigint[], {{new_keys}}::bigint[]) position (at, event_key, new_key)
    WHERE {OF_THE_STEP}
"""
BOTH_POSITIONS = "(SELECT * FROM {own} UNION ALL SELECT * FROM {more}) position"


def drop_superseded(correction: Correction) -> None:
    """Drop the events whose later form a step would not recognise. It must come before any event returns."""
    values = {"number": correction.pk, "start": correction.start, "end": correction.end}
    with planner_settings(**HASHING):
        # Undoing an import deletes its calls so that those which it replaced can return.
        if not UsageImport.objects.filter(corrections__contains=[correction.pk]).exists():
            fetch(compose(DROP_DELETED_AGAIN, **values, **_signs_of_another_call()))
        if ids := [name for (name,) in fetch(compose(SHARED_IDS, **values))]:
            fetch(compose(DROP_RECOUNTED, **values, ids=ids, settled=correction.created_at - RETRY_WINDOW))


def make_way(step: Step, taken: Sequence[int]) -> tuple[Step, list[int]]:
    """Let an event return whose key is now held by a different call, or only by its own score or stream's start.

    Returns the step with its events' new positions, and the retractions.
    """
    rivals = step.fetch(RIVALS, taken=taken, **_signs_of_another_call()) if taken else []
    retractions = []
    if parts := [key for _, key, is_other_call in rivals if not is_other_call]:
        retractions = [number for (number,) in step.fetch(ABSORB_PARTS, keys=parts)]
    if displaced := [(at, key, secrets.randbits(63)) for at, key, is_other_call in rivals if is_other_call]:
        times, keys, new_keys = map(list, zip(*displaced, strict=True))
        step.fetch(GIVE_NEW_KEYS, times=times, keys=keys, new_keys=new_keys)
        more = compose(POSITIONS, times=times, keys=new_keys)
        step = replace(step, positions=compose(BOTH_POSITIONS, own=step.positions, more=more))
    return step, retractions


def _signs_of_another_call() -> dict[str, object]:
    return {"random_id": RANDOM_ID.pattern, "bound_apps": list(bound_apps_and_groups()[0])}

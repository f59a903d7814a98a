"""Moves a step's events to the table of deleted ones and frees their ids, or does the reverse."""

from ingest.corrections.relabelling import drop_undone
from ingest.corrections.sent_again import make_way
from ingest.corrections.steps import AT_POSITION, IS_REUSED, OF_THE_STEP, Changed, Step
from ingest.db import planner_settings
from ingest.usage.event_query import ALL_COLUMNS, PROMPT_TOKENS
from ingest.usage.models.events import MEASURED_COLUMNS
from ingest.usage.rows import ERASED

IN_NEW_BATCH = ALL_COLUMNS.replace('"batch"', "{batch}")
HOLDS_AN_EVENT = 'EXISTS (SELECT FROM usage_event WHERE "timestamp" = known."timestamp" AND key = known.key OFFSET 0)'

# An id stays known while other calls reuse it, because that is what makes intake compare a retry with them.
DELETE = f"""
    WITH removed AS (DELETE FROM usage_event event USING {{positions}} WHERE {AT_POSITION} RETURNING event.*),
    merges AS (DELETE FROM usage_mergedid WHERE event_key = ANY(ARRAY(SELECT key FROM removed)) RETURNING *),
    kept AS (
        INSERT INTO usage_deletedevent (correction_id, merged_ids, {ALL_COLUMNS})
        SELECT {{number}}, merged_ids, {IN_NEW_BATCH} FROM removed
        LEFT JOIN (SELECT event_key AS key, jsonb_agg(merges) AS merged_ids FROM merges GROUP BY 1) merged USING (key)
    ),
    erased AS (
        INSERT INTO usage_erasedcall SELECT key FROM removed WHERE flags & {ERASED} > 0 ON CONFLICT DO NOTHING
    ),
    freed AS (
        DELETE FROM usage_knownid WHERE key = ANY(ARRAY(
            SELECT key FROM merges UNION ALL SELECT key FROM removed
            WHERE NOT EXISTS (SELECT FROM usage_event WHERE request_id = removed.request_id AND {IS_REUSED})
        ))
    )
    INSERT INTO usage_retraction ({MEASURED_COLUMNS}) SELECT {MEASURED_COLUMNS} FROM removed RETURNING id
"""
FREE_REUSED_IDS = f"""
    DELETE FROM usage_knownid known USING unnest({{keys}}::bigint[], {{ids}}::text[]) reused (key, id)
    WHERE known.key = reused.key AND NOT {HOLDS_AN_EVENT}
        AND NOT EXISTS (SELECT FROM usage_mergedid WHERE key = known.key)
        AND NOT EXISTS (SELECT FROM usage_event WHERE request_id = reused.id AND {IS_REUSED})
"""

# Every id under which each event in `kept` was known.
IDS = f"""
    SELECT key AS event_key, key, "timestamp" FROM kept WHERE NOT {IS_REUSED}
    UNION ALL SELECT merged.event_key, merged.key, merged."timestamp"
    FROM kept, jsonb_populate_recordset(NULL::usage_mergedid, merged_ids) merged WHERE merged_ids IS NOT NULL
"""
CLAIM = f"""
    WITH kept AS (SELECT event.* FROM usage_deletedevent event, {{positions}} WHERE {OF_THE_STEP}),
    ids AS (
        SELECT DISTINCT ON (key) key, "timestamp"
        FROM (SELECT key, "timestamp" FROM ({IDS}) ids UNION ALL SELECT unnest({{reused}}::bigint[]), {{earliest}}) ids
    )
    SELECT usage_claim_ids(array_agg(key), array_agg("timestamp")) FROM ids
"""
# A call that was sent again stays as it is now. Calls that share an id are told apart by their time and counts.
RESTORE = f"""
    WITH kept AS (DELETE FROM usage_deletedevent event USING {{positions}} WHERE {OF_THE_STEP} RETURNING event.*),
    ids AS ({IDS}),
    in_use AS (
        SELECT key FROM usage_knownid known WHERE key = ANY({{taken}}::bigint[])
            AND ({HOLDS_AN_EVENT} OR EXISTS (SELECT FROM usage_mergedid WHERE key = known.key))
    ),
    contested AS (SELECT * FROM kept WHERE {IS_REUSED} OR key = ANY({{taken}}::bigint[])),
    sent_again AS (
        SELECT event_key AS key FROM ids JOIN in_use USING (key)
        UNION SELECT key FROM contested WHERE ("timestamp", request_id, {PROMPT_TOKENS}, output) IN (
            SELECT "timestamp", request_id, {PROMPT_TOKENS}, output FROM usage_event
            WHERE "timestamp" = ANY(ARRAY(SELECT DISTINCT "timestamp" FROM contested))
        )
    ),
    restored AS (SELECT * FROM kept WHERE key NOT IN (TABLE sent_again)),
    unclaimed AS (
        DELETE FROM usage_knownid WHERE key <> ALL({{taken}}::bigint[] || {{reused}}::bigint[])
            AND key = ANY(ARRAY(SELECT key FROM ids WHERE event_key IN (TABLE sent_again)))
    ),
    moved AS (
        UPDATE usage_knownid known SET "timestamp" = restored."timestamp" FROM restored
        WHERE known.key = restored.key AND known.key = ANY({{taken}}::bigint[] || {{reused}}::bigint[])
    ),
    merges AS (
        INSERT INTO usage_mergedid SELECT merged.*
        FROM restored, jsonb_populate_recordset(NULL::usage_mergedid, merged_ids) merged WHERE merged_ids IS NOT NULL
    ),
    written AS (
        INSERT INTO usage_event ({ALL_COLUMNS}) SELECT {IN_NEW_BATCH} FROM restored
    )
    SELECT count(*), bool_or(corrected IS NOT NULL) FROM restored
"""


def delete(step: Step) -> Changed:
    step.lock_ids()
    retractions = [number for (number,) in step.fetch(DELETE)]
    if step.reused_ids:
        step.fetch(FREE_REUSED_IDS, keys=list(step.reused_ids), ids=list(step.reused_ids.values()))
    return Changed(len(retractions), retractions)


def restore(step: Step) -> Changed:
    reused = list(step.reused_ids)
    # The planner expects one event of a recent correction, and would loop over all the others for each.
    with planner_settings(enable_nestloop="off"):
        taken = [key for (key,) in step.fetch(CLAIM, reused=reused)]
        step, retractions = make_way(step, taken)
        [(count, were_relabelled)] = step.fetch(RESTORE, reused=reused, taken=taken)
    # A relabelling may have been undone while they were away.
    return Changed(count, retractions + (drop_undone(step).retractions if were_relabelled else []))

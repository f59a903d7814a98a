"""Lays a correction's labels over a step's events, or takes those of undone corrections off."""

from collections.abc import Callable

import msgspec

from ingest.corrections.steps import AT_POSITION, Changed, Step
from ingest.db import planner_settings
from ingest.formats.blocks import INCOMPLETE
from ingest.formats.withheld import COUNTS, OPTIONS
from ingest.usage.corrected import INFERRED, Labelling, Layers
from ingest.usage.identity import key_of
from ingest.usage.models import LABELS, Correction, Series
from ingest.usage.models.events import MEASURED_COLUMNS
from ingest.usage.models.series import product_of
from ingest.usage.series import series_ids
from ingest.usage.withheld import left_open

INFERRED_FLAGS = sum(INFERRED.values())
EVENTS = f"SELECT event.* FROM usage_event event JOIN {{positions}} ON {AT_POSITION}"
# Events have few different labellings, so each is worked out once, in Python, and then joined.
LABELLINGS = f"SELECT DISTINCT series_id, flags & {INFERRED_FLAGS}, corrected FROM ({EVENTS}) event"
RELABEL = f"""
    WITH found AS MATERIALIZED (
        SELECT "timestamp" AS at, key AS event_key, {MEASURED_COLUMNS}, change.*
        FROM ({EVENTS}) event JOIN jsonb_to_recordset({{changes}}::jsonb) change (
            old_series int, old_inferred int, old_corrected jsonb,
            new_series int, new_inferred int, new_corrected jsonb, swaps_writes bool, open_facts int
        ) ON series_id = old_series AND flags & {INFERRED_FLAGS} = old_inferred
            AND coalesce(corrected, 'null') = coalesce(old_corrected, 'null')
    ),
    updated AS (
        UPDATE usage_event event SET series_id = new_series, corrected = new_corrected, batch = {{batch}},
            flags = found.flags & ~{INFERRED_FLAGS | INCOMPLETE} | new_inferred
                | CASE WHEN event.withheld & open_facts <> 0 THEN {INCOMPLETE} ELSE 0 END,
            write_5m = CASE WHEN swaps_writes THEN found.write_30m ELSE found.write_5m END,
            write_30m = CASE WHEN swaps_writes THEN found.write_5m ELSE found.write_30m END
        FROM found WHERE {AT_POSITION} AND event.series_id = old_series RETURNING found.*
    )
    INSERT INTO usage_retraction ({MEASURED_COLUMNS}) SELECT {MEASURED_COLUMNS} FROM updated RETURNING id
"""
PROVIDERS_SET = f"""
    SELECT key, request_id, "timestamp", corrected -> 'sent' ->> 'provider',
        jsonb_path_query_array(corrected, '$.by.*.provider')
    FROM ({EVENTS}) event WHERE corrected -> 'sent' ? 'provider'
"""
DROP_OTHER_IDS = """
    WITH dropped AS (
        DELETE FROM usage_mergedid WHERE event_key IN (SELECT event_key FROM {positions})
            AND request_id = event_request_id RETURNING key
    )
    DELETE FROM usage_knownid WHERE key IN (TABLE dropped)
"""
ADD_OTHER_IDS = """
    WITH other AS (SELECT * FROM jsonb_populate_recordset(NULL::usage_mergedid, {ids}::jsonb)),
    claimed AS (
        INSERT INTO usage_knownid (key, "timestamp") SELECT key, "timestamp" FROM other ORDER BY key
        ON CONFLICT DO NOTHING RETURNING key
    )
    INSERT INTO usage_mergedid SELECT other.* FROM other JOIN claimed USING (key)
"""


def relabel(step: Step) -> Changed:
    return _change_layers(step, lambda layers: {**layers, str(step.correction.pk): step.correction.labels})


def drop_undone(step: Step) -> Changed:
    states = (Correction.State.UNDOING, Correction.State.UNDONE)
    undone = {str(pk) for pk in Correction.objects.filter(state__in=states).values_list("pk", flat=True)}
    return _change_layers(step, lambda layers: {number: layers[number] for number in layers.keys() - undone})


def _change_layers(step: Step, change: Callable[[Layers], Layers]) -> Changed:
    step.lock_ids()
    found = step.fetch(LABELLINGS)
    series = Series.objects.filter(pk__in={pk for pk, _, _ in found}).values_list("pk", "first_seen", *LABELS)
    first_seen, labels_of = {row[0]: row[1] for row in series}, {row[0]: row[2:] for row in series}
    olds = [(pk, Labelling(labels_of[pk], flags, corrected)) for pk, flags, corrected in found]
    changes = [(pk, old, new) for pk, old in olds if (new := old.under(change(old.layers))) != old]
    ids = series_ids({new.labels: first_seen[pk] for pk, _, new in changes})
    rows = [
        {"old_series": pk, "old_inferred": old.flags, "old_corrected": old.corrected}
        | {"new_series": ids[new.labels], "new_inferred": new.flags, "new_corrected": new.corrected}
        | {"swaps_writes": old.default_ttl != new.default_ttl}
        | {"open_facts": left_open(COUNTS | OPTIONS, product_of(new.labels))}
        for pk, old, new in changes
    ]
    # The planner cannot tell how many rows the joins hold. If it loops, a step takes half a minute.
    with planner_settings(enable_nestloop="off", work_mem="128MB"):
        retractions = [number for (number,) in step.fetch(RELABEL, changes=msgspec.json.encode(rows).decode())]
    if any("provider" in labels for _, old, new in changes for labels in (old.layers | new.layers).values()):
        _note_other_ids(step)
    return Changed(len(retractions), retractions)


def _note_other_ids(step: Step) -> None:
    """A call's key is a hash of its provider and id. A retry or a bill may name the corrected provider instead."""
    step.fetch(DROP_OTHER_IDS)
    other_ids: dict[int, dict[str, object]] = {}
    for key, name, at, sent, providers in step.fetch(PROVIDERS_SET):
        # The later calls of a constant id have random keys. Intake finds them through the key of its first.
        if (known_as := key_of(sent, name)) == key or known_as in step.reused_ids:
            row = {"request_id": name, "timestamp": at, "event_key": known_as, "event_request_id": name}
            other_ids |= {key_of(provider, name): row for provider in providers}
    rows = [{"key": key, **row} for key, row in other_ids.items()]
    step.fetch(ADD_OTHER_IDS, ids=msgspec.json.encode(rows).decode())

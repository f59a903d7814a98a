"""The SQL that reads a topic's sums for a selection.

It is one statement, so that it sees the periods and their rows as they were at one moment.
"""

from collections.abc import Iterable
from datetime import datetime

from django.db import models
from psycopg.sql import SQL, Composable, Identifier

from dashboard.diagnosis.models import MissSum, Topic
from ingest.db import compose
from ingest.usage.series_sets import Groups, among_series

# `cover` is the longest periods that lie within the range and have one exchange rate.
SELECTED = """
    WITH fitting AS (
        SELECT *, width_bucket(starts, {cuts}) AS rate_number FROM diagnosis_period
        WHERE starts >= {start} AND starts < {end} AND ends <= {end}
            AND width_bucket(starts, {cuts}) = width_bucket(ends - interval '1 microsecond', {cuts})
    ), cover AS (
        SELECT coalesce(summary.id, own.id) AS id, own.starts, own.ends, own.rate_number FROM fitting own
        LEFT JOIN fitting summary ON summary.summary_of_id = own.id AND {by_summary}
        WHERE NOT EXISTS (SELECT FROM fitting parent WHERE parent.id = own.parent_id)
    ), stored AS NOT MATERIALIZED (
        SELECT series_id, {columns}, rate_number FROM {table}
        JOIN (SELECT id, rate_number FROM cover) cover ON cover.id = period_id
        WHERE period_id = ANY(ARRAY(SELECT id FROM cover)) {single_misses}
    ), selected AS NOT MATERIALIZED (
        SELECT {group} AS series_id, {columns}, rate_number FROM stored WHERE {of_series}
    )
"""
# A range may begin and end within a slice. The misses before and after the whole periods are read one by one.
SINGLE_MISSES = """
    UNION ALL SELECT series_id, {columns}, width_bucket("timestamp", {cuts}) FROM (
        SELECT * FROM diagnosis_miss
        WHERE "timestamp" >= {start} AND "timestamp" < (SELECT coalesce(min(starts), {end}) FROM cover)
        UNION ALL SELECT * FROM diagnosis_miss
        WHERE "timestamp" >= (SELECT coalesce(max(ends), {end}) FROM cover) AND "timestamp" < {end}
    ) miss, LATERAL (SELECT 1 AS requests, (tokens = 0)::int AS unsized) counts
"""


def with_selected(
    topic: type[Topic],
    groups: Groups,
    by_summary: bool,
    bounds: tuple[datetime, datetime],
    rate_changes: list[datetime],
) -> Composable:
    """A WITH clause that defines `selected`: the topic's rows for these series, between the bounds.

    There, `series_id` is the number of the series' group, and `rate_number` counts the rate changes before a row.
    """
    parts = {
        "start": bounds[0],
        "end": bounds[1],
        "cuts": compose("{cuts}::timestamptz[]", cuts=rate_changes),
        "columns": column_list(field for field in topic.value_fields() if field.name != "series"),
    }
    return compose(
        SELECTED,
        table=Identifier(topic._meta.db_table),
        by_summary=by_summary,
        group=groups.number_sql(),
        of_series=among_series(groups.ids),
        single_misses=compose(SINGLE_MISSES if topic is MissSum else "", **parts),
        **parts,
    )


def keys_sql(topic: type[Topic]) -> Composable:
    return column_list(field for field in topic.value_fields() if field.name in topic.keys)


def sums_sql(topic: type[Topic], fields: Iterable[models.Field] = ()) -> Composable:
    """Each of the topic's columns, or of these, under its own name. It is for a query that groups by the keys."""

    def merged(field: models.Field) -> str:
        column = f'"{field.column}"'
        if field.name in topic.keys:
            return column
        function = topic.extremes.get(field.name, "rollups_sum" if isinstance(field, models.BigIntegerField) else "sum")
        return f"{function}({column}) AS {column}"

    return SQL(", ".join(map(merged, fields or topic.value_fields())))


def plain_values(fields: Iterable[models.Field]) -> Composable:
    """The columns as a reader wants them: a time as Unix seconds, and a null as the zero that it stands for."""

    def plain(field: models.Field) -> str:
        if isinstance(field, models.DateTimeField):
            return f"""date_part('epoch', "{field.column}")"""
        return f'coalesce("{field.column}", 0)' if field.null else f'"{field.column}"'

    return SQL(", ".join(map(plain, fields)))


def column_list(fields: Iterable[models.Field]) -> Composable:
    return SQL(", ".join(f'"{field.column}"' for field in fields))

from typing import Any

from django.db import migrations, models

from ingest.db import binary_cursor
from ingest.rollups.histograms import compacted

DAYS = "SELECT DISTINCT summary, start FROM rollups_summarydaytiming"
LONG = """
    SELECT key, ttft_ms, latency_ms FROM rollups_summarydaytiming
    WHERE summary = %s AND start = %s AND greatest(length(ttft_ms), length(latency_ms)) > 300
"""
REPLACE = """
    UPDATE rollups_summarydaytiming timing SET ttft_ms = short.ttft_ms, latency_ms = short.latency_ms
    FROM unnest(%b::bigint[], %b::bytea[], %b::bytea[]) short (key, ttft_ms, latency_ms)
    WHERE summary = %s AND start = %s AND timing.key = short.key
"""


def compact_days(*_: Any) -> None:
    with binary_cursor() as cursor:
        for day in cursor.execute(DAYS).fetchall():
            if rows := [(key, *map(compacted, measures)) for key, *measures in cursor.execute(LONG, day)]:
                cursor.execute(REPLACE, [*map(list, zip(*rows, strict=True)), *day])


class Migration(migrations.Migration):
    dependencies = [("rollups", "0004_bigint_sum")]

    operations = [
        migrations.AddField(
            model_name="hoursum",
            name="minutes",
            field=models.BigIntegerField(
                help_text="A bit for each UTC minute that had events. Null if unknown.", null=True
            ),
        ),
        migrations.CreateModel(
            name="CompactedDay",
            fields=[
                ("start", models.DateTimeField(primary_key=True, serialize=False)),
                ("requests", models.BigIntegerField(help_text="How many it had then.")),
            ],
        ),
        migrations.RunPython(compact_days, migrations.RunPython.noop),
    ]

from django.db import migrations, models

FILL = """
    INSERT INTO rollups_representative (summary, key, series_id)
    SELECT summary, key, min(id) FROM usage_series,
        LATERAL (VALUES (1, by_model), (2, by_prompt), (3, by_region_and_account)) keys (summary, key)
    GROUP BY 1, 2
"""


class Migration(migrations.Migration):
    dependencies = [("rollups", "0004_bigint_sum"), ("usage", "0002_plain_summary_names")]

    operations = [
        migrations.CreateModel(
            name="Representative",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "summary", "key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("summary", models.SmallIntegerField()),
                ("key", models.BigIntegerField()),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=models.DO_NOTHING,
                        related_name="+",
                        to="usage.series",
                    ),
                ),
            ],
        ),
        migrations.RunSQL(FILL, migrations.RunSQL.noop),
    ]

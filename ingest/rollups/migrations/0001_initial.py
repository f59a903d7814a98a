import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("prices", "0001_initial"),
        ("usage", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="OutlineDaySum",
            fields=[
                ("start", models.DateTimeField()),
                ("outline", models.BigIntegerField()),
                ("card_id", models.IntegerField()),
                ("requests", models.BigIntegerField()),
                ("hits", models.BigIntegerField()),
                ("cold_writes", models.BigIntegerField()),
                ("errors", models.BigIntegerField()),
                ("estimated", models.BigIntegerField()),
                ("scored", models.BigIntegerField()),
                (
                    "quality_ppm",
                    models.BigIntegerField(help_text="In millionths, so that taking a score back out is exact."),
                ),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("write_5m", models.BigIntegerField()),
                ("write_30m", models.BigIntegerField()),
                ("write_1h", models.BigIntegerField()),
                ("write_12h", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("web_searches", models.BigIntegerField()),
                ("kind", models.SmallIntegerField(help_text="The requests' shared flags; see ingest.rollups.adding.")),
                ("charge", models.DecimalField(decimal_places=20, max_digits=40, null=True)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "start",
                        "outline",
                        "card_id",
                        "kind",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="OutlineDayTiming",
            fields=[
                ("start", models.DateTimeField()),
                ("outline", models.BigIntegerField()),
                ("histogram", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "start", "outline", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="OutlineHourSum",
            fields=[
                ("start", models.DateTimeField()),
                ("outline", models.BigIntegerField()),
                ("card_id", models.IntegerField()),
                ("requests", models.BigIntegerField()),
                ("hits", models.BigIntegerField()),
                ("cold_writes", models.BigIntegerField()),
                ("errors", models.BigIntegerField()),
                ("estimated", models.BigIntegerField()),
                ("scored", models.BigIntegerField()),
                (
                    "quality_ppm",
                    models.BigIntegerField(help_text="In millionths, so that taking a score back out is exact."),
                ),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("write_5m", models.BigIntegerField()),
                ("write_30m", models.BigIntegerField()),
                ("write_1h", models.BigIntegerField()),
                ("write_12h", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("web_searches", models.BigIntegerField()),
                ("kind", models.SmallIntegerField(help_text="The requests' shared flags; see ingest.rollups.adding.")),
                ("charge", models.DecimalField(decimal_places=20, max_digits=40, null=True)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "start",
                        "outline",
                        "card_id",
                        "kind",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="OutlineHourTiming",
            fields=[
                ("start", models.DateTimeField()),
                ("outline", models.BigIntegerField()),
                ("histogram", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "start", "outline", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="RollupState",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("time_zone", models.TextField(help_text="The zone in which the stored days were cut.")),
                ("ran_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="DaySum",
            fields=[
                ("start", models.DateTimeField()),
                ("card_id", models.IntegerField()),
                ("requests", models.BigIntegerField()),
                ("hits", models.BigIntegerField()),
                ("cold_writes", models.BigIntegerField()),
                ("errors", models.BigIntegerField()),
                ("estimated", models.BigIntegerField()),
                ("scored", models.BigIntegerField()),
                (
                    "quality_ppm",
                    models.BigIntegerField(help_text="In millionths, so that taking a score back out is exact."),
                ),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("write_5m", models.BigIntegerField()),
                ("write_30m", models.BigIntegerField()),
                ("write_1h", models.BigIntegerField()),
                ("write_12h", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("web_searches", models.BigIntegerField()),
                ("kind", models.SmallIntegerField(help_text="The requests' shared flags; see ingest.rollups.adding.")),
                ("charge", models.DecimalField(decimal_places=20, max_digits=40, null=True)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "start",
                        "series_id",
                        "card_id",
                        "kind",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="usage.series",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="DayTiming",
            fields=[
                ("start", models.DateTimeField()),
                ("histogram", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "start", "series_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="usage.series",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="HourSum",
            fields=[
                ("start", models.DateTimeField()),
                ("card_id", models.IntegerField()),
                ("requests", models.BigIntegerField()),
                ("hits", models.BigIntegerField()),
                ("cold_writes", models.BigIntegerField()),
                ("errors", models.BigIntegerField()),
                ("estimated", models.BigIntegerField()),
                ("scored", models.BigIntegerField()),
                (
                    "quality_ppm",
                    models.BigIntegerField(help_text="In millionths, so that taking a score back out is exact."),
                ),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("write_5m", models.BigIntegerField()),
                ("write_30m", models.BigIntegerField()),
                ("write_1h", models.BigIntegerField()),
                ("write_12h", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("web_searches", models.BigIntegerField()),
                ("kind", models.SmallIntegerField(help_text="The requests' shared flags; see ingest.rollups.adding.")),
                ("charge", models.DecimalField(decimal_places=20, max_digits=40, null=True)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "start",
                        "series_id",
                        "card_id",
                        "kind",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="usage.series",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="HourTiming",
            fields=[
                ("start", models.DateTimeField()),
                ("histogram", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "start", "series_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="usage.series",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="MonthSum",
            fields=[
                ("start", models.DateTimeField()),
                ("card_id", models.IntegerField()),
                ("requests", models.BigIntegerField()),
                ("hits", models.BigIntegerField()),
                ("cold_writes", models.BigIntegerField()),
                ("errors", models.BigIntegerField()),
                ("estimated", models.BigIntegerField()),
                ("scored", models.BigIntegerField()),
                (
                    "quality_ppm",
                    models.BigIntegerField(help_text="In millionths, so that taking a score back out is exact."),
                ),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("write_5m", models.BigIntegerField()),
                ("write_30m", models.BigIntegerField()),
                ("write_1h", models.BigIntegerField()),
                ("write_12h", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("web_searches", models.BigIntegerField()),
                ("kind", models.SmallIntegerField(help_text="The requests' shared flags; see ingest.rollups.adding.")),
                ("charge", models.DecimalField(decimal_places=20, max_digits=40, null=True)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "start",
                        "series_id",
                        "card_id",
                        "kind",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="usage.series",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="MonthTiming",
            fields=[
                ("start", models.DateTimeField()),
                ("histogram", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "start", "series_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="usage.series",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="StaleDay",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateTimeField()),
                (
                    "change",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="stale_days", to="prices.pricechange"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tariff",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateTimeField(help_text="Midnight in the reporting time zone.")),
                ("product_key", models.BigIntegerField()),
                ("starts", models.DateTimeField()),
                ("ends", models.DateTimeField()),
                ("min_tokens", models.IntegerField()),
                ("max_tokens", models.IntegerField()),
                ("card_id", models.IntegerField()),
                (
                    "missing",
                    models.IntegerField(default=0, help_text="A bit for each meter that the card has no rate for."),
                ),
                ("assumed", models.IntegerField(default=0, help_text="A bit for each meter whose rate is assumed.")),
            ],
            options={
                "indexes": [models.Index(fields=["day", "product_key"], name="tariff_by_day")],
            },
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models

# Histograms are rewritten every few seconds and read by the thousand, so they stay in their rows, uncompressed.
INLINE_HISTOGRAMS = [
    f"ALTER TABLE rollups_{prefix}{grain}timing SET (toast_tuple_target = 8160)"
    for prefix in ("", "summary")
    for grain in ("hour", "day", "month")
]


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("prices", "0001_initial"),
        ("usage", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="LastCall",
            fields=[
                ("app", models.TextField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="RollupState",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("time_zone", models.TextField(help_text="The zone in which the stored days were cut.")),
            ],
        ),
        migrations.CreateModel(
            name="SummaryDaySum",
            fields=[
                ("start", models.DateTimeField()),
                ("key", models.BigIntegerField(help_text="As in the series' field of the summary's name.")),
                ("summary", models.SmallIntegerField(help_text="See ingest.rollups.levels.SUMMARY_NUMBERS.")),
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
                ("card_id", models.IntegerField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "summary",
                        "start",
                        "key",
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
            name="SummaryDayTiming",
            fields=[
                ("start", models.DateTimeField()),
                ("key", models.BigIntegerField(help_text="As in the series' field of the summary's name.")),
                ("summary", models.SmallIntegerField(help_text="See ingest.rollups.levels.SUMMARY_NUMBERS.")),
                ("ttft_ms", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                ("latency_ms", models.BinaryField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "summary", "start", "key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="SummaryHourSum",
            fields=[
                ("start", models.DateTimeField()),
                ("key", models.BigIntegerField(help_text="As in the series' field of the summary's name.")),
                ("summary", models.SmallIntegerField(help_text="See ingest.rollups.levels.SUMMARY_NUMBERS.")),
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
                ("card_id", models.IntegerField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "summary",
                        "start",
                        "key",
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
            name="SummaryHourTiming",
            fields=[
                ("start", models.DateTimeField()),
                ("key", models.BigIntegerField(help_text="As in the series' field of the summary's name.")),
                ("summary", models.SmallIntegerField(help_text="See ingest.rollups.levels.SUMMARY_NUMBERS.")),
                ("ttft_ms", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                ("latency_ms", models.BinaryField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "summary", "start", "key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="SummaryMonthSum",
            fields=[
                ("start", models.DateTimeField()),
                ("key", models.BigIntegerField(help_text="As in the series' field of the summary's name.")),
                ("summary", models.SmallIntegerField(help_text="See ingest.rollups.levels.SUMMARY_NUMBERS.")),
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
                ("card_id", models.IntegerField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "summary",
                        "start",
                        "key",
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
            name="SummaryMonthTiming",
            fields=[
                ("start", models.DateTimeField()),
                ("key", models.BigIntegerField(help_text="As in the series' field of the summary's name.")),
                ("summary", models.SmallIntegerField(help_text="See ingest.rollups.levels.SUMMARY_NUMBERS.")),
                ("ttft_ms", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                ("latency_ms", models.BinaryField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "summary", "start", "key", blank=True, editable=False, primary_key=True, serialize=False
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
                        "tariff_id",
                        "kind",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("tariff_id", models.IntegerField()),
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
                ("ttft_ms", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                ("latency_ms", models.BinaryField()),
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
                ("card_id", models.IntegerField()),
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
                ("ttft_ms", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                ("latency_ms", models.BinaryField()),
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
                ("id", models.AutoField(primary_key=True, serialize=False)),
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
        migrations.CreateModel(
            name="DaySum",
            fields=[
                ("start", models.DateTimeField()),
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
                ("card_id", models.IntegerField()),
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
                "indexes": [models.Index(fields=["series", "start"], name="day_sum_by_series")],
            },
        ),
        migrations.CreateModel(
            name="DayTiming",
            fields=[
                ("start", models.DateTimeField()),
                ("ttft_ms", models.BinaryField(help_text="See ingest.rollups.histograms.")),
                ("latency_ms", models.BinaryField()),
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
                "indexes": [models.Index(fields=["series", "start"], name="day_timing_by_series")],
            },
        ),
        migrations.RunSQL([*INLINE_HISTOGRAMS], migrations.RunSQL.noop),
    ]

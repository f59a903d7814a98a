import secrets

import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models

import ingest.usage.models.events

# Columns are ordered by alignment, so that rows carry no padding. The last index finds the calls that reuse an id.
EVENT_TABLE = """
CREATE TABLE usage_event (
    "timestamp" timestamptz NOT NULL,
    key bigint NOT NULL,
    batch bigint NOT NULL,
    tenant bigint,
    session bigint,
    cache_key bigint,
    request_hash bigint,
    ttft_ms real,
    latency_ms real,
    quality real,
    series_id integer NOT NULL,
    input integer NOT NULL,
    cache_read integer NOT NULL,
    write_5m integer NOT NULL,
    write_30m integer NOT NULL,
    write_1h integer NOT NULL,
    write_12h integer NOT NULL,
    output integer NOT NULL,
    web_searches integer NOT NULL,
    prefix_tokens integer,
    flags smallint NOT NULL,
    status smallint NOT NULL,
    charge numeric(30, 20),
    request_id text NOT NULL,
    prefix text,
    prefix_scope text,
    miss_reason text,
    segments jsonb,
    PRIMARY KEY ("timestamp", key)
) PARTITION BY RANGE ("timestamp");
CREATE INDEX usage_event_batch ON usage_event (batch);
CREATE INDEX usage_event_reused_id ON usage_event (request_id) WHERE flags & 64 = 64;
"""
# Stores the ids that are new, and locks and returns the others. Most batches hold only new ones, for which a plain
# insert takes half the time. Sorted, so that batches with the same ids cannot deadlock.
CLAIM_IDS = """
CREATE FUNCTION usage_claim_ids(keys bigint[], times timestamptz[]) RETURNS SETOF bigint LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO usage_knownid (key, "timestamp") SELECT unnest(keys), unnest(times) ORDER BY 1;
EXCEPTION WHEN unique_violation THEN
    RETURN QUERY WITH claimed AS (
        INSERT INTO usage_knownid (key, "timestamp") SELECT unnest(keys), unnest(times) ORDER BY 1
        ON CONFLICT (key) DO UPDATE SET key = excluded.key WHERE false
        RETURNING key
    )
    SELECT unnest(keys) EXCEPT SELECT key FROM claimed;
END $$
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(help_text="Events that name no app take this name.", max_length=256)),
                (
                    "scope",
                    models.TextField(
                        choices=[
                            ("ingest", "Send usage and register releases"),
                            ("read", "Read figures"),
                            ("admin", "Everything"),
                        ]
                    ),
                ),
                ("app", models.CharField(blank=True, help_text="Accept events of this app only.", max_length=256)),
                (
                    "tenant_group",
                    models.CharField(blank=True, help_text="Accept events of this tenant group only.", max_length=256),
                ),
                ("digest", models.TextField(editable=False, unique=True)),
                ("hint", models.TextField(editable=False, help_text="The first characters, to tell keys apart.")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "expires_at",
                    models.DateTimeField(editable=False, help_text="Set by revoking or rotating the key.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FrozenMonth",
            fields=[
                ("month", models.DateField(primary_key=True, serialize=False)),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField()),
                ("frozen_at", models.DateTimeField(auto_now_add=True)),
                ("dropped_at", models.DateTimeField(null=True)),
            ],
            options={
                "ordering": ["month"],
            },
        ),
        migrations.CreateModel(
            name="HashingKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("secret", models.TextField(default=secrets.token_hex)),
            ],
        ),
        migrations.CreateModel(
            name="KnownId",
            fields=[
                ("key", models.BigIntegerField(primary_key=True, serialize=False)),
                ("timestamp", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="PendingBatch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("earliest", models.DateTimeField()),
                ("latest", models.DateTimeField()),
                ("events", models.IntegerField()),
                ("stored_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
            ],
        ),
        migrations.CreateModel(
            name="Series",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "digest",
                    models.UUIDField(help_text="Of all labels, which together are too long for an index.", unique=True),
                ),
                ("product_key", models.BigIntegerField(help_text="A hash of the labels that decide the price.")),
                ("core", models.BigIntegerField(help_text="A hash of this summary's labels.")),
                ("outline", models.BigIntegerField(help_text="A hash of this summary's labels.")),
                ("place", models.BigIntegerField(help_text="A hash of this summary's labels.")),
                ("first_seen", models.DateField(help_text="The UTC day of the first event that arrived.")),
                ("app", models.TextField()),
                ("environment", models.TextField()),
                ("provider", models.TextField()),
                ("model", models.TextField()),
                ("prompt", models.TextField()),
                ("prompt_version", models.TextField()),
                ("tenant_group", models.TextField()),
                ("region", models.TextField()),
                ("service_tier", models.TextField()),
                ("cache_ttl", models.TextField()),
                ("account", models.TextField()),
                ("cohort", models.TextField()),
                ("response_cache_kind", models.TextField()),
                ("response_cache_result", models.TextField()),
            ],
            options={
                "verbose_name_plural": "series",
            },
        ),
        migrations.CreateModel(
            name="Problem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("app", models.TextField()),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("rejected", "Rejected"),
                            ("clock_skew", "Clock Skew"),
                            ("reused_id", "Reused Id"),
                            ("folded_label", "Folded Label"),
                            ("contradictory", "Contradictory"),
                        ]
                    ),
                ),
                ("field", models.TextField(blank=True)),
                ("reason", models.TextField()),
                ("count", models.BigIntegerField()),
                ("last_at", models.DateTimeField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("app", "kind", "field"), name="one_problem_per_field")],
            },
        ),
        migrations.CreateModel(
            name="Retraction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("timestamp", models.DateTimeField(help_text="When the request started.")),
                ("batch", models.BigIntegerField(help_text="The intake transaction that wrote the row.")),
                ("input", models.IntegerField()),
                ("cache_read", models.IntegerField()),
                ("write_5m", models.IntegerField()),
                ("write_30m", models.IntegerField()),
                ("write_1h", models.IntegerField()),
                ("write_12h", models.IntegerField()),
                ("output", models.IntegerField()),
                ("web_searches", models.IntegerField()),
                ("flags", models.SmallIntegerField(help_text="Bits of ingest.formats.tokens.Flag.")),
                ("status", models.SmallIntegerField(choices=[(0, "Ok"), (1, "Error"), (2, "Cancelled")])),
                ("ttft_ms", ingest.usage.models.events.SingleFloatField(null=True)),
                ("latency_ms", ingest.usage.models.events.SingleFloatField(null=True)),
                ("quality", ingest.usage.models.events.SingleFloatField(null=True)),
                (
                    "charge",
                    models.DecimalField(
                        decimal_places=20, help_text="As stated, in US dollars.", max_digits=30, null=True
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
        migrations.RunSQL([CLAIM_IDS], "DROP FUNCTION usage_claim_ids"),
        migrations.RunSQL(
            EVENT_TABLE,
            "DROP TABLE usage_event",
            state_operations=[
                migrations.CreateModel(
                    name="Event",
                    fields=[
                        ("timestamp", models.DateTimeField(help_text="When the request started.")),
                        ("batch", models.BigIntegerField(help_text="The intake transaction that wrote the row.")),
                        ("input", models.IntegerField()),
                        ("cache_read", models.IntegerField()),
                        ("write_5m", models.IntegerField()),
                        ("write_30m", models.IntegerField()),
                        ("write_1h", models.IntegerField()),
                        ("write_12h", models.IntegerField()),
                        ("output", models.IntegerField()),
                        ("web_searches", models.IntegerField()),
                        ("flags", models.SmallIntegerField(help_text="Bits of ingest.formats.tokens.Flag.")),
                        ("status", models.SmallIntegerField(choices=[(0, "Ok"), (1, "Error"), (2, "Cancelled")])),
                        ("ttft_ms", ingest.usage.models.events.SingleFloatField(null=True)),
                        ("latency_ms", ingest.usage.models.events.SingleFloatField(null=True)),
                        ("quality", ingest.usage.models.events.SingleFloatField(null=True)),
                        (
                            "charge",
                            models.DecimalField(
                                decimal_places=20, help_text="As stated, in US dollars.", max_digits=30, null=True
                            ),
                        ),
                        (
                            "pk",
                            models.CompositePrimaryKey(
                                "timestamp", "key", blank=True, editable=False, primary_key=True, serialize=False
                            ),
                        ),
                        (
                            "key",
                            models.BigIntegerField(help_text="A hash of provider and id; see ingest.usage.identity."),
                        ),
                        ("request_id", models.TextField()),
                        ("tenant", models.BigIntegerField(help_text="Keyed hash.", null=True)),
                        ("session", models.BigIntegerField(help_text="Keyed hash.", null=True)),
                        ("cache_key", models.BigIntegerField(help_text="Keyed hash.", null=True)),
                        ("request_hash", models.BigIntegerField(null=True)),
                        ("prefix", models.TextField(null=True)),
                        ("prefix_tokens", models.IntegerField(null=True)),
                        ("prefix_scope", models.TextField(null=True)),
                        ("segments", models.JSONField(null=True)),
                        ("miss_reason", models.TextField(help_text="As the provider gave it.", null=True)),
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
            ],
        ),
    ]

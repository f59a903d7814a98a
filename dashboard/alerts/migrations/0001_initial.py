import uuid

import django.core.serializers.json
import django.db.models.deletion
import django.db.models.functions.datetime
import django.db.models.functions.text
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("releases", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Activity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("app", models.TextField()),
                ("environment", models.TextField()),
                ("prompt", models.TextField()),
                ("version", models.TextField()),
                ("first_seen", models.DateTimeField()),
                ("last_seen", models.DateTimeField()),
            ],
            options={
                "verbose_name_plural": "activity",
            },
        ),
        migrations.CreateModel(
            name="Destination",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=256, unique=True)),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("apprise", "Slack, PagerDuty, e-mail or another service"),
                            ("webhook", "Signed JSON webhook"),
                        ],
                        default="apprise",
                    ),
                ),
                ("url", models.TextField(help_text="A secret: never shown or logged.")),
                ("service", models.TextField(editable=False, help_text="What may be shown in place of the URL.")),
                ("signing_secret", models.TextField(blank=True)),
                ("pages_only", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="RuleSetting",
            fields=[
                ("kind", models.TextField(primary_key=True, serialize=False)),
                (
                    "mode",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("page", "Page for production, notice elsewhere"),
                            ("page_everywhere", "Page for every environment"),
                            ("notice", "Notice"),
                            ("off", "Off"),
                        ],
                        help_text="Empty: the default of the rule.",
                    ),
                ),
                ("thresholds", models.JSONField(default=dict, encoder=django.core.serializers.json.DjangoJSONEncoder)),
                ("evaluated_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.TextField()),
                ("key", models.TextField(help_text="A digest of the subject. A rule has one open alert for each.")),
                (
                    "group",
                    models.TextField(db_index=True, help_text="Alerts of one group are one incident, and notify once."),
                ),
                (
                    "state",
                    models.TextField(
                        choices=[("pending", "Pending"), ("firing", "Firing"), ("resolved", "Resolved")],
                        db_index=True,
                        default="pending",
                    ),
                ),
                ("severity", models.TextField(choices=[("page", "Page"), ("notice", "Notice")])),
                ("app", models.TextField(blank=True)),
                ("environment", models.TextField(blank=True)),
                ("prompt", models.TextField(blank=True)),
                ("prompt_version", models.TextField(blank=True)),
                ("title", models.TextField()),
                ("summary", models.TextField()),
                ("link", models.TextField(blank=True, help_text="The path of a page with more evidence.")),
                ("previous_version", models.TextField(blank=True)),
                ("hit_rate_before", models.FloatField(null=True)),
                ("hit_rate_after", models.FloatField(null=True)),
                ("requests", models.BigIntegerField(help_text="The sample size.", null=True)),
                ("cost_per_hour", models.DecimalField(decimal_places=10, help_text="Extra.", max_digits=30, null=True)),
                (
                    "cost",
                    models.DecimalField(
                        decimal_places=10, help_text="Extra, over the incident.", max_digits=30, null=True
                    ),
                ),
                ("currency", models.TextField(blank=True)),
                ("began_at", models.DateTimeField(db_index=True, help_text="In event time, as are the next three.")),
                ("fired_at", models.DateTimeField(null=True)),
                ("breached_at", models.DateTimeField(help_text="The latest evidence.")),
                ("resolved_at", models.DateTimeField(null=True)),
                (
                    "live",
                    models.BooleanField(
                        default=False, help_text="Decided on fresh events, rather than found in history."
                    ),
                ),
                ("notified_at", models.DateTimeField(null=True)),
                ("acknowledged_at", models.DateTimeField(null=True)),
                ("acknowledged_by", models.TextField(blank=True)),
                ("silenced_until", models.DateTimeField(null=True)),
                (
                    "release",
                    models.ForeignKey(
                        help_text="The nearest.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="alerts",
                        to="releases.release",
                    ),
                ),
            ],
            options={
                "ordering": ["-began_at", "-id"],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "uuid",
                    models.UUIDField(
                        default=uuid.uuid4, help_text="The same on every attempt, so receivers can drop repeats."
                    ),
                ),
                ("message", models.JSONField(encoder=django.core.serializers.json.DjangoJSONEncoder)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "due_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, help_text="Null once it is over.", null=True
                    ),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("sent_at", models.DateTimeField(null=True)),
                ("last_error", models.TextField(blank=True)),
                (
                    "alert",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="alerts.alert",
                    ),
                ),
                (
                    "destination",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="alerts.destination"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Judgement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("environment", models.TextField()),
                ("first_seen", models.DateTimeField()),
                ("last_seen", models.DateTimeField()),
                (
                    "previous_version",
                    models.TextField(help_text="The latest one before it that did not regress.", null=True),
                ),
                ("trials", models.IntegerField(default=0, help_text="Requests that should have hit.")),
                ("misses", models.IntegerField(default=0)),
                ("partial_misses", models.IntegerField(default=0)),
                ("baseline_trials", models.IntegerField(default=0)),
                ("baseline_misses", models.IntegerField(default=0)),
                ("healthy_at", models.DateTimeField(null=True)),
                ("regressed_at", models.DateTimeField(null=True)),
                ("reason", models.TextField(blank=True, help_text="What regressed: cache, errors or quality.")),
                (
                    "place",
                    models.TextField(blank=True, help_text="The model, region and tenant group, if only one broke."),
                ),
                (
                    "shared",
                    models.BooleanField(
                        default=False, help_text="The older versions lost their cache at the same time."
                    ),
                ),
                (
                    "recovered_at",
                    models.DateTimeField(help_text="It regressed, and was fixed under the same name.", null=True),
                ),
                ("settled_at", models.DateTimeField(help_text="Later events cannot change the verdict.", null=True)),
                ("stale", models.BooleanField(default=True)),
                ("judged_at", models.DateTimeField(null=True)),
                ("not_before", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "release",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="judgements", to="releases.release"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Stream",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("app", models.TextField()),
                ("environment", models.TextField()),
                ("prompt", models.TextField()),
                ("version", models.TextField()),
                ("first_seen", models.DateTimeField()),
                ("last_seen", models.DateTimeField()),
                ("live", models.BooleanField(default=False, help_text="Its latest events arrived as they happened.")),
                ("stale", models.BooleanField(default=True, help_text="It changed since the rules last looked.")),
                (
                    "not_before",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), help_text="When the rules may look again."
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.MD5("app"),
                        django.db.models.functions.text.MD5("environment"),
                        django.db.models.functions.text.MD5("prompt"),
                        django.db.models.functions.text.MD5("version"),
                        name="one_stream_per_labels",
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(fields=["key", "-id"], name="alert_by_key"),
        ),
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "resolved"), _negated=True), fields=("key",), name="one_open_alert"
            ),
        ),
        migrations.AddConstraint(
            model_name="judgement",
            constraint=models.UniqueConstraint(fields=("release", "environment"), name="one_judgement_per_environment"),
        ),
    ]

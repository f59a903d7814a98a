import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Release",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("prompt", models.CharField(max_length=256)),
                ("version", models.CharField(max_length=256)),
                (
                    "released_at",
                    models.DateTimeField(
                        db_index=True, help_text="As registered, or else the version's first request."
                    ),
                ),
                (
                    "fingerprint",
                    models.CharField(
                        blank=True, help_text="The prefix fingerprint that its events should carry.", max_length=256
                    ),
                ),
                ("reason", models.CharField(blank=True, help_text="What changed, and why.", max_length=1000)),
                ("approver", models.CharField(blank=True, max_length=256)),
                (
                    "url",
                    models.CharField(
                        blank=True,
                        help_text="The pull request or change record.",
                        max_length=2000,
                        validators=[django.core.validators.URLValidator(schemes=["http", "https"])],
                        verbose_name="link",
                    ),
                ),
                (
                    "registered_by",
                    models.TextField(blank=True, editable=False, help_text="Empty if only noticed in traffic."),
                ),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                ("revoked_because", models.CharField(blank=True, editable=False, max_length=1000)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("prompt", "version"), name="one_release_per_version")],
            },
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Arrivals",
            fields=[
                ("month", models.DateField(primary_key=True, serialize=False)),
                ("on_time", models.BigIntegerField(default=0)),
                ("time_zone", models.TextField(blank=True, help_text="In which those were counted.")),
                ("last_late_at", models.DateTimeField(null=True)),
            ],
            options={"verbose_name_plural": "arrivals"},
        ),
        migrations.CreateModel(
            name="Draft",
            fields=[
                ("month", models.DateField(primary_key=True, serialize=False)),
                ("version", models.BigIntegerField(default=0, help_text="Raised by whatever may change the month.")),
                (
                    "built_from",
                    models.TextField(blank=True, help_text="The version and settings that the content reflects."),
                ),
                ("content", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Close",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("month", models.DateField()),
                ("revision", models.IntegerField()),
                ("content", models.TextField(help_text="The statement as JSON.")),
                ("digest", models.TextField(help_text="SHA-256 of the content.")),
                ("closed_at", models.DateTimeField(auto_now_add=True)),
                ("closed_by", models.TextField()),
                ("note", models.TextField(blank=True)),
                ("reopened_at", models.DateTimeField(null=True)),
                ("reopened_by", models.TextField(blank=True)),
                ("reopen_reason", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["month", "revision"],
                "constraints": [
                    models.UniqueConstraint(fields=("month", "revision"), name="one_close_a_revision"),
                    models.UniqueConstraint(
                        condition=models.Q(("reopened_at", None)), fields=("month",), name="one_standing_close"
                    ),
                ],
            },
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="StaleSpan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("earliest", models.DateTimeField()),
                ("latest", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Block",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("topic", models.TextField()),
                ("days", models.SmallIntegerField()),
                ("first_day", models.DateField()),
                ("sums", models.BinaryField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("days", "first_day", "topic"), name="diagnosis_one_block")
                ],
            },
        ),
        migrations.CreateModel(
            name="Slice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField(db_index=True)),
                ("starts", models.DateTimeField(unique=True)),
                ("ends", models.DateTimeField(db_index=True)),
                ("is_stale", models.BooleanField(default=True)),
                ("analysed_at", models.DateTimeField(null=True)),
                ("misses", models.BinaryField(default=bytes, help_text="A row for each request that missed.")),
                (
                    "miss_sums",
                    models.BinaryField(default=bytes, help_text="Apart from the other sums, since pages read them."),
                ),
                ("sums", models.BinaryField(default=bytes, help_text="A table for each other topic.")),
                (
                    "subtotal",
                    models.BinaryField(
                        default=bytes, help_text="The day's sums up to here, on a few slices of a busy day."
                    ),
                ),
            ],
            options={
                "ordering": ["starts"],
                "indexes": [
                    models.Index(
                        condition=models.Q(("is_stale", True)), fields=["starts"], name="diagnosis_stale_slices"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("question", models.TextField()),
                ("keys", models.BinaryField(help_text="Unsigned 64-bit integers, ascending.")),
                ("answers", models.BinaryField(help_text="A row for each key.")),
                (
                    "slice",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to="diagnosis.slice",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("slice", "question"), name="diagnosis_one_memory")],
            },
        ),
    ]

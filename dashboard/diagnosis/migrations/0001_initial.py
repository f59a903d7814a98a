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
                ("memory", models.BinaryField(default=bytes, help_text="What later slices need to know of this one.")),
                ("misses", models.BinaryField(default=bytes, help_text="A row for each request that missed.")),
                ("sums", models.BinaryField(default=bytes, help_text="A table for each topic.")),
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
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("rollups", "0005_minutes")]

    operations = [
        migrations.CreateModel(
            name="CompactedDay",
            fields=[
                ("start", models.DateTimeField(primary_key=True, serialize=False)),
                ("requests", models.BigIntegerField(help_text="How many it had then.")),
            ],
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("diagnosis", "0005_sums_for_sound_advice"),
    ]

    operations = [
        migrations.AddField(
            model_name="period",
            name="summary_of",
            field=models.OneToOneField(
                help_text="Which is also its parent.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="summary",
                to="diagnosis.period",
            ),
        ),
        migrations.AlterField(
            model_name="period",
            name="grain",
            field=models.TextField(help_text="A Grain, or SUMMARY."),
        ),
    ]

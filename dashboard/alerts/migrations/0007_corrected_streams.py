from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0006_teams_and_budgets"),
    ]

    operations = [
        migrations.AddField(
            model_name="stream",
            name="corrected_until",
            field=models.DateTimeField(help_text="It may have lost events up to this time.", null=True),
        ),
        migrations.AddIndex(model_name="judgement", index=models.Index(fields=["app"], name="judgement_by_app")),
        migrations.AddIndex(model_name="stream", index=models.Index(fields=["app"], name="stream_by_app")),
    ]

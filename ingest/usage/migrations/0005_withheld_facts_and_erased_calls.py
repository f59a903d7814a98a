from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("usage", "0004_imports_corrections_and_tags"),
    ]

    operations = [
        migrations.CreateModel(
            name="ErasedCall",
            fields=[
                ("key", models.BigIntegerField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.AddField(
            model_name="deletedevent",
            name="withheld",
            field=models.SmallIntegerField(help_text="Bits of Withheld: what its tool left out.", null=True),
        ),
        migrations.AddField(
            model_name="event",
            name="withheld",
            field=models.SmallIntegerField(help_text="Bits of Withheld: what its tool left out.", null=True),
        ),
        migrations.AlterField(
            model_name="problem",
            name="kind",
            field=models.TextField(
                choices=[
                    ("rejected", "Rejected"),
                    ("refused", "Refused"),
                    ("clock_skew", "Clock Skew"),
                    ("reused_id", "Reused Id"),
                    ("doubled", "Doubled"),
                    ("folded_label", "Folded Label"),
                    ("contradictory", "Contradictory"),
                    ("unread_count", "Unread Count"),
                    ("withheld", "Withheld"),
                    ("bad_value", "Bad Value"),
                ]
            ),
        ),
        migrations.AddIndex(model_name="series", index=models.Index(fields=["app"], name="series_by_app")),
        migrations.AddIndex(model_name="series", index=models.Index(fields=["prompt"], name="series_by_prompt")),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("usage", "0005_erased_calls"),
    ]

    operations = [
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
    ]

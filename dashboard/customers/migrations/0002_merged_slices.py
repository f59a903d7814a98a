from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("customers", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="slice",
            name="grain",
            field=models.TextField(blank=True, help_text="Of a merged slice: hour, day, week or month."),
        ),
        migrations.AddField(
            model_name="slice",
            name="is_detailed",
            field=models.BooleanField(default=True, help_text="A very large merged slice has no series or sessions."),
        ),
        migrations.AlterField(
            model_name="slice",
            name="starts",
            field=models.DateTimeField(),
        ),
        migrations.AddConstraint(
            model_name="slice",
            constraint=models.UniqueConstraint(fields=("starts", "grain"), name="one_customer_slice_per_start"),
        ),
    ]

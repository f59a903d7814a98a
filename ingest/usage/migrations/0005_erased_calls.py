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
    ]

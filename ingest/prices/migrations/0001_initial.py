import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="PriceChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("contract", "Contract price"),
                            ("discount", "Discount"),
                            ("alias", "Alias"),
                            ("catalogue", "Catalogue"),
                        ]
                    ),
                ),
                ("provider", models.TextField(blank=True, help_text="Empty for every provider.")),
                ("effective_from", models.DateTimeField(help_text="Null for all of history.", null=True)),
                ("summary", models.TextField()),
                ("actor", models.TextField()),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("applied_at", models.DateTimeField(help_text="When the rollups had been repriced.", null=True)),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="RateCard",
            fields=[
                ("currency", models.CharField(max_length=3)),
                ("input", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("cache_read", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("write_5m", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("write_30m", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("write_1h", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("write_12h", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("output", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("web_searches", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("digest", models.UUIDField(unique=True)),
                ("source", models.TextField()),
                ("description", models.TextField()),
                ("assumed", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ExchangeRate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("base", models.CharField(max_length=3)),
                ("quote", models.CharField(max_length=3)),
                ("rate", models.DecimalField(decimal_places=12, max_digits=24)),
                ("actor", models.TextField()),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
            options={
                "ordering": ["-day", "base", "quote"],
                "constraints": [
                    models.UniqueConstraint(fields=("base", "quote", "day"), name="one_exchange_rate_a_day"),
                    models.CheckConstraint(condition=models.Q(("rate__gt", 0)), name="exchange_rate_is_positive"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Discount",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.TextField()),
                ("effective_from", models.DateTimeField(help_text="Null for all of history.", null=True)),
                ("effective_until", models.DateTimeField(help_text="Exclusive.", null=True)),
                ("percent", models.DecimalField(decimal_places=4, max_digits=7)),
                (
                    "change",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="prices.pricechange"
                    ),
                ),
                (
                    "withdrawal",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="prices.pricechange",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ContractPrice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("currency", models.CharField(max_length=3)),
                ("input", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("cache_read", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("write_5m", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("write_30m", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("write_1h", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("write_12h", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("output", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("web_searches", models.DecimalField(blank=True, decimal_places=12, max_digits=28, null=True)),
                ("provider", models.TextField()),
                ("effective_from", models.DateTimeField(help_text="Null for all of history.", null=True)),
                ("effective_until", models.DateTimeField(help_text="Exclusive.", null=True)),
                ("model", models.TextField()),
                ("region", models.TextField(blank=True, help_text="Empty for any.")),
                (
                    "service_tier",
                    models.TextField(blank=True, help_text="Empty for the standard tier, from which others follow."),
                ),
                ("above_tokens", models.IntegerField(help_text="Only for prompts longer than this.", null=True)),
                (
                    "change",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="prices.pricechange"
                    ),
                ),
                (
                    "withdrawal",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="prices.pricechange",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Alias",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.TextField()),
                ("effective_from", models.DateTimeField(help_text="Null for all of history.", null=True)),
                ("effective_until", models.DateTimeField(help_text="Exclusive.", null=True)),
                ("name", models.TextField()),
                ("model", models.TextField()),
                (
                    "change",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="prices.pricechange"
                    ),
                ),
                (
                    "withdrawal",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="prices.pricechange",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "aliases",
            },
        ),
    ]

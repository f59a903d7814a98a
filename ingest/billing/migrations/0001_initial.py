import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Bill",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("file_name", models.TextField()),
                ("digest", models.TextField(db_index=True, help_text="SHA-256 of the file.")),
                ("account", models.TextField(blank=True, help_text="Tells apart a provider's organisations.")),
                (
                    "stated",
                    models.JSONField(default=dict, help_text="Provider, currency, date order or time zone, as given."),
                ),
                (
                    "replace",
                    models.BooleanField(default=False, help_text="Import it even if it drops workspaces or keys."),
                ),
                ("wants_preview", models.BooleanField(default=False)),
                ("uploaded_by", models.TextField()),
                ("uploaded_at", models.DateTimeField(auto_now_add=True)),
                ("imported_at", models.DateTimeField(null=True)),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("reading", "Reading"),
                            ("preview", "Not imported yet"),
                            ("imported", "Imported"),
                            ("undone", "Undone"),
                            ("failed", "Failed"),
                        ],
                        default="reading",
                    ),
                ),
                ("progress", models.FloatField(default=0, help_text="The share of the file that has been read.")),
                ("error", models.TextField(blank=True)),
                ("format", models.TextField(blank=True)),
                ("title", models.TextField(blank=True)),
                (
                    "provider",
                    models.TextField(blank=True, help_text="Separated by commas, if a cloud bill has several."),
                ),
                ("currency", models.TextField(blank=True)),
                ("first_day", models.DateField(null=True)),
                ("last_day", models.DateField(null=True)),
                ("rows", models.IntegerField(default=0)),
                (
                    "total",
                    models.DecimalField(decimal_places=20, help_text="Of the whole file.", max_digits=50, null=True),
                ),
                (
                    "other_services",
                    models.DecimalField(decimal_places=20, default=0, help_text="Not for LLMs.", max_digits=50),
                ),
                ("tokens", models.JSONField(null=True)),
                ("notes", models.JSONField(default=list)),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="AccountMapping",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.CharField(max_length=256)),
                ("billed_as", models.CharField(help_text="The bill's account or workspace.", max_length=256)),
                ("account", models.CharField(help_text="The account label of the events.", max_length=256)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("provider", "billed_as"), name="one_account_per_bill_name")
                ],
            },
        ),
        migrations.CreateModel(
            name="BillChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data", models.BinaryField()),
                (
                    "bill",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="chunks", to="billing.bill"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="BillItem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("basis", models.TextField(choices=[("cost", "Cost"), ("tokens", "Tokens")])),
                ("provider", models.TextField()),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("tokens", "Tokens"),
                            ("search", "Web search"),
                            ("fee", "Other charge"),
                            ("storage", "Cache storage"),
                            ("credit", "Credit or discount"),
                            ("tax", "Tax"),
                            ("unknown", "Not understood"),
                        ]
                    ),
                ),
                ("description", models.TextField()),
                ("model", models.TextField()),
                ("meter", models.TextField()),
                ("tier", models.TextField()),
                ("special_rate", models.BooleanField()),
                ("workspace", models.TextField()),
                ("key", models.TextField()),
                (
                    "bill",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="items", to="billing.bill"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="BillLine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("first_row", models.IntegerField(help_text="Its line number in the file.")),
                ("rows", models.IntegerField()),
                ("amount", models.DecimalField(decimal_places=20, max_digits=50, null=True)),
                (
                    "list_amount",
                    models.DecimalField(decimal_places=20, help_text="Before any discount.", max_digits=50, null=True),
                ),
                ("requests", models.BigIntegerField(null=True)),
                ("counted", models.BooleanField(help_text="Whether the bill gives the counts below.")),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("write_5m", models.BigIntegerField()),
                ("write_30m", models.BigIntegerField()),
                ("write_1h", models.BigIntegerField()),
                ("write_12h", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("web_searches", models.BigIntegerField()),
                ("at", models.DateTimeField(null=True)),
                ("request_key", models.BigIntegerField(help_text="See ingest.usage.identity.", null=True)),
                ("request_id", models.TextField(null=True)),
                (
                    "item",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="lines",
                        to="billing.billitem",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Coverage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.TextField()),
                ("basis", models.TextField(choices=[("cost", "Cost"), ("tokens", "Tokens")])),
                ("grain", models.TextField(choices=[("request", "Request"), ("day", "Day"), ("month", "Month")])),
                ("zone", models.TextField(help_text="Where the provider's days begin.")),
                ("start", models.DateField()),
                ("end", models.DateField(help_text="Exclusive.")),
                (
                    "settled_start",
                    models.DateField(help_text="Days outside this narrower range are partial or still open."),
                ),
                ("settled_end", models.DateField()),
                ("first_at", models.DateTimeField()),
                ("last_at", models.DateTimeField()),
                (
                    "rounding",
                    models.DecimalField(
                        decimal_places=20, help_text="How far one row's amount may be off.", max_digits=30
                    ),
                ),
                (
                    "bill",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="coverage", to="billing.bill"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LineMapping",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.CharField(max_length=256)),
                ("billed_as", models.CharField(help_text="A line's description, or a model.", max_length=512)),
                ("model", models.CharField(help_text="As the events name it.", max_length=256)),
                (
                    "meter",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("input", "Input"),
                            ("cache_read", "Cache read"),
                            ("write_5m", "Cache write 5m"),
                            ("write_30m", "Cache write 30m"),
                            ("write_1h", "Cache write 1h"),
                            ("write_12h", "Cache write 12h"),
                            ("output", "Output"),
                            ("web_searches", "Web searches"),
                        ],
                        help_text="If the line is for one class and does not say which.",
                        max_length=20,
                        verbose_name="token class",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("provider", "billed_as"), name="one_model_per_bill_name")
                ],
            },
        ),
    ]

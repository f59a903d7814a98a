# ruff: noqa: DJ001 - most lines have no request id, and there are millions.
from datetime import time

from django.db import models

from ingest.billing.models.bills import Bill
from ingest.billing.periods import zone_named
from ingest.billing.readers.lines import Basis, Kind
from ingest.formats.tokens import Tokens, tokens_of


class Grain(models.TextChoices):
    REQUEST = "request"
    DAY = "day"
    MONTH = "month"


class Coverage(models.Model):
    """The days for which a bill lists all of an account's charges. A covered day with no line cost nothing."""

    bill = models.ForeignKey(Bill, models.CASCADE, related_name="coverage")
    provider = models.TextField()
    basis = models.TextField(choices=Basis.choices)
    grain = models.TextField(choices=Grain.choices)
    zone = models.TextField(help_text="Where the provider's days begin.")
    start = models.DateField()
    end = models.DateField(help_text="Exclusive.")
    settled_start = models.DateField(help_text="Days outside this narrower range are partial or still open.")
    settled_end = models.DateField()
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    rounding = models.DecimalField(max_digits=30, decimal_places=20, help_text="How far one row's amount may be off.")

    def __str__(self) -> str:
        return f"{self.provider} {self.basis} from {self.start} until {self.end}"

    @property
    def has_times(self) -> bool:
        """False where requests are listed with their day alone."""
        return any(
            moment.astimezone(zone_named(self.zone)).time() != time() for moment in (self.first_at, self.last_at)
        )


class BillItem(models.Model):
    """The labels that many lines of a bill share: what was charged for, and to whom."""

    bill = models.ForeignKey(Bill, models.CASCADE, related_name="items")
    basis = models.TextField(choices=Basis.choices)
    provider = models.TextField()
    kind = models.TextField(choices=Kind.choices)
    description = models.TextField()
    model = models.TextField()
    meter = models.TextField()
    tier = models.TextField()
    special_rate = models.BooleanField()
    workspace = models.TextField()
    key = models.TextField()

    def __str__(self) -> str:
        return self.description


class BillLine(models.Model):
    """The sum of an item's rows on one day, or one request."""

    item = models.ForeignKey(BillItem, models.CASCADE, db_constraint=False, related_name="lines")
    day = models.DateField()
    first_row = models.IntegerField(help_text="Its line number in the file.")
    rows = models.IntegerField()
    amount = models.DecimalField(max_digits=50, decimal_places=20, null=True)
    list_amount = models.DecimalField(max_digits=50, decimal_places=20, null=True, help_text="Before any discount.")
    requests = models.BigIntegerField(null=True)
    counted = models.BooleanField(help_text="Whether the bill gives the counts below.")
    input = models.BigIntegerField()
    cache_read = models.BigIntegerField()
    write_5m = models.BigIntegerField()
    write_30m = models.BigIntegerField()
    write_1h = models.BigIntegerField()
    write_12h = models.BigIntegerField()
    output = models.BigIntegerField()
    web_searches = models.BigIntegerField()
    at = models.DateTimeField(null=True)
    request_key = models.BigIntegerField(null=True, help_text="See ingest.usage.identity.")
    request_id = models.TextField(null=True)

    def __str__(self) -> str:
        return f"line {self.first_row}"

    @property
    def tokens(self) -> Tokens | None:
        return tokens_of(self) if self.counted else None

from django.db import models

from ingest import limits
from ingest.billing.readers.lines import meter_name
from ingest.formats.tokens import METERS

METER_CHOICES = [(meter, meter_name(meter)) for meter in METERS]


class AccountMapping(models.Model):
    """Says which events a bill's account or workspace pays for, so that it is compared on its own."""

    provider = models.CharField(max_length=limits.LABEL_LENGTH)
    billed_as = models.CharField(max_length=limits.LABEL_LENGTH, help_text="The bill's account or workspace.")
    account = models.CharField(max_length=limits.LABEL_LENGTH, help_text="The account label of the events.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["provider", "billed_as"], name="one_account_per_bill_name")]

    def __str__(self) -> str:
        return f"{self.provider} {self.billed_as} is account {self.account}"


class LineMapping(models.Model):
    """Names the model behind a bill's line or model name, in every bill of the provider."""

    provider = models.CharField(max_length=limits.LABEL_LENGTH)
    billed_as = models.CharField(max_length=limits.BILL_TEXT_LENGTH, help_text="A line's description, or a model.")
    model = models.CharField(max_length=limits.LABEL_LENGTH, help_text="As the events name it.")
    meter = models.CharField(
        "token class",
        choices=METER_CHOICES,
        blank=True,
        max_length=20,
        help_text="If the line is for one class and does not say which.",
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["provider", "billed_as"], name="one_model_per_bill_name")]

    def __str__(self) -> str:
        return f"{self.provider} {self.billed_as} is model {self.model}"

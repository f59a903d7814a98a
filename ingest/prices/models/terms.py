"""What an organisation has agreed with its providers. Terms are added and withdrawn, never edited."""

import math
from datetime import UTC, datetime
from decimal import Decimal
from typing import ClassVar

from django.db import models
from django.forms import model_to_dict

from ingest.formats.tokens import TTL_SECONDS
from ingest.prices.models.cards import UnitPrices
from ingest.prices.models.changes import PriceChange
from ingest.prices.overlay import ALWAYS, NEVER
from ingest.prices.rate_builder import default_write


class TermQuerySet(models.QuerySet):
    def standing(self) -> "TermQuerySet":
        return self.filter(withdrawal=None).select_related("change").order_by("-id")


class Term(models.Model):
    kind: ClassVar[PriceChange.Kind]
    subject_fields: ClassVar[tuple[str, ...]] = ()
    reason = ""  # Carried from the form to the PriceChange, which stores it.

    provider = models.TextField()
    effective_from = models.DateTimeField(null=True, help_text="Null for all of history.")
    effective_until = models.DateTimeField(null=True, help_text="Exclusive.")
    change = models.ForeignKey(PriceChange, models.PROTECT, related_name="+")
    withdrawal = models.ForeignKey(PriceChange, models.PROTECT, null=True, related_name="+")

    objects = TermQuerySet.as_manager()

    class Meta:
        abstract = True

    @property
    def starts(self) -> datetime:
        return self.effective_from or ALWAYS

    @property
    def ends(self) -> datetime:
        return self.effective_until or NEVER

    @property
    def entered(self) -> float:
        """Orders terms that start together. One that is only being previewed counts as the latest."""
        return self.pk or math.inf

    def holds(self, when: datetime) -> bool:
        return self.starts <= when < self.ends

    @property
    def subject(self) -> tuple[object, ...]:
        """Of the terms that agree in this, the one entered last wins."""
        return self.kind, self.provider, self.effective_from, *(getattr(self, name) for name in self.subject_fields)

    def says_the_same_as(self, other: "Term") -> bool:
        return model_to_dict(self, exclude=["id", "change"]) == model_to_dict(other, exclude=["id", "change"])


class ContractPrice(Term, UnitPrices):
    kind = PriceChange.Kind.CONTRACT
    subject_fields = ("model", "region", "service_tier", "above_tokens")

    model = models.TextField()
    region = models.TextField(blank=True, help_text="Empty for any.")
    service_tier = models.TextField(blank=True, help_text="Empty for the standard tier, from which others follow.")
    above_tokens = models.IntegerField(null=True, help_text="Only for prompts longer than this.")

    def __str__(self) -> str:
        return f"{self.provider} {self.scope}: {self.price_list}"

    @property
    def price_list(self) -> str:
        prices = ", ".join(f"{meter.replace('_', ' ')} {price:f}" for meter, price in self.prices.items())
        return f"{prices} ({self.currency})"

    @property
    def cache_write(self) -> Decimal | None:
        return self.prices.get(default_write(self.model))

    @property
    def cache_write_by_ttl(self) -> dict[str, Decimal]:
        return {ttl: self.prices[f"write_{ttl}"] for ttl in TTL_SECONDS if f"write_{ttl}" in self.prices}

    @property
    def min_tokens(self) -> int:
        return self.above_tokens + 1 if self.above_tokens else 0

    @property
    def scope(self) -> str:
        size = self.above_tokens and f"above {self.above_tokens:,} tokens"
        return ", ".join(filter(None, [self.model, self.region, self.service_tier, size or ""]))

    @property
    def description(self) -> str:
        since = f"{self.starts.astimezone(UTC):%Y-%m-%d %H:%M} UTC".replace(" 00:00 UTC", "")
        return f"Contract price of {self.scope}" + (f" from {since}" if self.effective_from else "")


class Discount(Term):
    kind = PriceChange.Kind.DISCOUNT

    percent = models.DecimalField(max_digits=7, decimal_places=4)

    def __str__(self) -> str:
        return f"{self.provider}: {self.description}"

    @property
    def description(self) -> str:
        return f"{self.percent.normalize():f}% off list prices"


class Alias(Term):
    """Another name for a model, such as an Azure deployment or a Bedrock application profile."""

    kind = PriceChange.Kind.ALIAS
    subject_fields = ("name",)

    name = models.TextField()
    model = models.TextField()

    class Meta:
        verbose_name_plural = "aliases"

    def __str__(self) -> str:
        return f"{self.provider} {self.name} is {self.model}"


TERM_MODELS = (ContractPrice, Discount, Alias)

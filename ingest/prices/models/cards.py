import hashlib
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db import models

from ingest.prices.rate_builder import RATE_PLACES, tidy
from ingest.prices.rates import ALL_METERS, Rates


class UnitPrices(models.Model):
    """A price per million tokens for each meter, and per thousand searches. Null is unknown."""

    currency = models.CharField(max_length=3)
    input = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    cache_read = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    write_5m = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    write_30m = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    write_1h = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    write_12h = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    output = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    web_searches = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)

    class Meta:
        abstract = True

    @cached_property
    def prices(self) -> dict[str, Decimal]:
        return known_prices(self)


def known_prices(holder: UnitPrices | Rates) -> dict[str, Decimal]:
    return {meter: tidy(price) for meter in ALL_METERS if (price := getattr(holder, meter, None)) is not None}


def _card_fields(rates: Rates) -> dict[str, Any]:
    content = {
        "currency": rates.currency,
        "source": rates.source,
        "description": rates.description,
        "assumed": sorted(rates.assumed),
        **known_prices(rates),
    }
    return content | {"digest": UUID(bytes=hashlib.blake2b(repr(content).encode(), digest_size=16).digest())}


class RateCardManager(models.Manager["RateCard"]):
    def intern(self, wanted: Iterable[Rates]) -> dict[Rates, int]:
        """The id of the one card with each of these rates. An id sent as a tier brings thousands at once."""
        cards = {rates: _card_fields(rates) for rates in dict.fromkeys(wanted)}
        stored = self.filter(digest__in=[card["digest"] for card in cards.values()]).values_list("digest", "pk")
        ids = dict(stored)
        if new := [RateCard(**card) for card in cards.values() if card["digest"] not in ids]:
            self.bulk_create(new, ignore_conflicts=True)
            ids = dict(stored.all())
        return {rates: ids[card["digest"]] for rates, card in cards.items()}


class RateCard(UnitPrices):
    """Rates that some request was priced at. A card never changes, so sums can refer to it for good."""

    id = models.AutoField(primary_key=True)
    digest = models.UUIDField(unique=True)
    source = models.TextField()
    description = models.TextField()
    assumed = ArrayField(models.TextField())
    audio_input = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    image_input = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    audio_cache_read = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    image_cache_read = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    audio_output = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    image_output = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)
    request_fee = models.DecimalField(max_digits=28, decimal_places=RATE_PLACES, null=True, blank=True)

    objects = RateCardManager()

    def __str__(self) -> str:
        return self.description

    @cached_property
    def rates(self) -> Rates:
        return Rates(self.currency, self.source, self.description, assumed=frozenset(self.assumed), **self.prices)  # type: ignore[arg-type]

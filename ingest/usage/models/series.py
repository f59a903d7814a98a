"""The labels of an event, each declared once as a field of `Series`."""

from typing import Any

from django.db import models

from ingest.prices.rates import Product

FOLDED = "(other)"  # Stands for the values of a label that has too many.

# A summary is a second set of rollups that keeps only some labels, and so has far fewer rows. Smallest first.
BY_MODEL, BY_PROMPT, BY_REGION_AND_ACCOUNT = EVERY_SUMMARY = ("by_model", "by_prompt", "by_region_and_account")

Labels = tuple[str, ...]  # In the order of LABELS.


class LabelField(models.TextField):
    """`summaries` names those that keep the label. Reading by a label that none keeps is right, but slower."""

    def __init__(self, verbose_name: str | None = None, *summaries: str, help_text: str = "") -> None:
        super().__init__(verbose_name, blank=True, help_text=help_text)
        self.summaries = summaries

    def deconstruct(self) -> Any:
        """To migrations it is a plain text column."""
        return self.name, "django.db.models.TextField", [], {"blank": True}

    def clone(self) -> Any:
        return models.TextField(blank=True)


class DimensionField(LabelField):
    """A label that events send under its own name, and that pages, the API and commands filter and group by."""


class Series(models.Model):
    """One combination of labels, shared by all its events. A label that was not sent is the empty string."""

    id = models.AutoField(primary_key=True)
    digest = models.UUIDField(unique=True, help_text="Of all labels, which together are too long for an index.")
    product_key = models.BigIntegerField(help_text="A hash of the labels that decide the price.")
    by_model = models.BigIntegerField(help_text="A hash of this summary's labels.")
    by_prompt = models.BigIntegerField(help_text="A hash of this summary's labels.")
    by_region_and_account = models.BigIntegerField(help_text="A hash of this summary's labels.")
    first_seen = models.DateField(help_text="The UTC day of the first event that arrived.")

    app = DimensionField("App", BY_PROMPT, help_text="Default: the name of the API key.")
    environment = DimensionField("Environment", *EVERY_SUMMARY)
    provider = DimensionField("Provider", *EVERY_SUMMARY)
    model = DimensionField("Model", *EVERY_SUMMARY, help_text="Default: the response's.")
    prompt = DimensionField("Prompt", BY_PROMPT, help_text="The prompt's name, never its text.")
    prompt_version = DimensionField("Prompt version", BY_PROMPT)
    tenant_group = DimensionField("Tenant group", BY_REGION_AND_ACCOUNT)
    region = DimensionField("Region", BY_REGION_AND_ACCOUNT)
    service_tier = DimensionField("Service tier", BY_REGION_AND_ACCOUNT)
    cache_ttl = DimensionField("Cache TTL", BY_REGION_AND_ACCOUNT, help_text="The lifetime that the request asked for.")
    account = DimensionField("Account", BY_REGION_AND_ACCOUNT)
    cohort = DimensionField("Cohort", *EVERY_SUMMARY, help_text="`control` marks calls made with caching off.")
    response_cache_kind = LabelField("Response cache kind", *EVERY_SUMMARY)
    response_cache_result = LabelField("Response cache result", *EVERY_SUMMARY)
    tags = LabelField("Tags", help_text="See ingest.usage.tags.")
    # A new dimension goes here, last, because stored digests depend on the order of the labels above.

    class Meta:
        verbose_name_plural = "series"
        # Or one sender's thousands of series would slow the search for every other's.
        indexes = [models.Index(fields=[label], name=f"series_by_{label}") for label in ("app", "prompt")]

    def __str__(self) -> str:
        return " ".join(filter(None, self.labels))

    @property
    def labels(self) -> Labels:
        return tuple(getattr(self, label) for label in LABELS)

    @property
    def product(self) -> Product:
        return Product(self.provider, self.model, self.region, self.service_tier)


class TagKey(models.Model):
    """A key that some series of the app has. Menus read it, which is far quicker than searching the series."""

    app = models.TextField()
    key = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["app", "key"], name="one_tag_key_per_app")]

    def __str__(self) -> str:
        return self.key


_LABEL_FIELDS = [field for field in Series._meta.fields if isinstance(field, LabelField)]
LABELS = tuple(field.name for field in _LABEL_FIELDS)
DIMENSION_FIELDS = {field.name: field for field in _LABEL_FIELDS if isinstance(field, DimensionField)}
DIMENSIONS = tuple(DIMENSION_FIELDS)
ORIGINAL_LABELS = 14  # How many the first release had. Later ones must not change the hashes that it stored.
# Stored summary keys hash the labels in this order: first those that most summaries keep.
_MOST_KEPT_FIRST = sorted(_LABEL_FIELDS, key=lambda field: -len(field.summaries))
SUMMARIES = {name: [field.name for field in _MOST_KEPT_FIRST if name in field.summaries] for name in EVERY_SUMMARY}


def product_of(labels: Labels) -> Product:
    return Product(*(labels[LABELS.index(label)] for label in Product._fields))

from django.db import models

from ingest.prices.rates import Product

DIMENSIONS = (
    "app",
    "environment",
    "provider",
    "model",
    "prompt",
    "prompt_version",
    "tenant_group",
    "region",
    "service_tier",
    "cache_ttl",
    "account",
    "cohort",
)
LABELS = (*DIMENSIONS, "response_cache_kind", "response_cache_result")
# Far fewer combinations exist of some of the labels than of all, so these get rollups of their own. Smallest first.
CORE = ("environment", "provider", "model", "cohort", "response_cache_kind", "response_cache_result")
SUMMARIES = {
    "core": CORE,
    "outline": (*CORE, "app", "prompt", "prompt_version"),  # What was called.
    "place": (*CORE, "tenant_group", "region", "service_tier", "cache_ttl", "account"),  # Where, and for whom.
}
FOLDED = "(other)"  # Stands for the values of a label that has too many.

Labels = tuple[str, ...]  # In the order of LABELS.


class Series(models.Model):
    """One combination of labels, shared by all its events. A label that was not sent is the empty string."""

    id = models.AutoField(primary_key=True)
    digest = models.UUIDField(unique=True, help_text="Of all labels, which together are too long for an index.")
    product_key = models.BigIntegerField(help_text="A hash of the labels that decide the price.")
    core = models.BigIntegerField(help_text="A hash of this summary's labels.")
    outline = models.BigIntegerField(help_text="A hash of this summary's labels.")
    place = models.BigIntegerField(help_text="A hash of this summary's labels.")
    first_seen = models.DateField(help_text="The UTC day of the first event that arrived.")
    app = models.TextField()
    environment = models.TextField()
    provider = models.TextField()
    model = models.TextField()
    prompt = models.TextField()
    prompt_version = models.TextField()
    tenant_group = models.TextField()
    region = models.TextField()
    service_tier = models.TextField()
    cache_ttl = models.TextField()
    account = models.TextField()
    cohort = models.TextField()
    response_cache_kind = models.TextField()
    response_cache_result = models.TextField()

    class Meta:
        verbose_name_plural = "series"

    def __str__(self) -> str:
        return " ".join(filter(None, self.labels))

    @property
    def labels(self) -> Labels:
        return tuple(getattr(self, label) for label in LABELS)

    @property
    def product(self) -> Product:
        return Product(self.provider, self.model, self.region, self.service_tier)

from django.db import models


class ExchangeRateQuerySet(models.QuerySet["ExchangeRate"]):
    def version(self) -> tuple[object, ...]:
        """Differs once any of these rates has been added, replaced or removed."""
        return tuple(self.aggregate(models.Count("pk"), models.Max("updated_at")).values())


class ExchangeRate(models.Model):
    """On `day`, one unit of `base` bought `rate` units of `quote`."""

    day = models.DateField()
    base = models.CharField(max_length=3)
    quote = models.CharField(max_length=3)
    rate = models.DecimalField(max_digits=24, decimal_places=12)
    actor = models.TextField()
    updated_at = models.DateTimeField(auto_now=True)

    objects = ExchangeRateQuerySet.as_manager()

    class Meta:
        ordering = ["-day", "base", "quote"]
        constraints = [
            models.UniqueConstraint(fields=["base", "quote", "day"], name="one_exchange_rate_a_day"),
            models.CheckConstraint(condition=models.Q(rate__gt=0), name="exchange_rate_is_positive"),
        ]

    def __str__(self) -> str:
        return f"1 {self.base} = {self.rate.normalize():f} {self.quote} on {self.day}"

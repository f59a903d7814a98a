from datetime import datetime

from django.db import models


class FrozenMonth(models.Model):
    """A month past the retention period. Its sums are final, and its raw events are dropped."""

    month = models.DateField(primary_key=True)
    start = models.DateTimeField()
    end = models.DateTimeField()
    frozen_at = models.DateTimeField(auto_now_add=True)
    dropped_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["month"]

    def __str__(self) -> str:
        return f"{self.month:%B %Y}"

    def __contains__(self, moment: datetime) -> bool:
        return self.start <= moment < self.end

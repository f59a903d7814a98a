"""What diagnosis stores. Its tables of numbers are packed, since a row each would outweigh the events."""

from django.db import models


class StaleSpan(models.Model):
    """Events in this span changed. Rollups only ever add such notes, so they never wait for diagnosis."""

    earliest = models.DateTimeField()
    latest = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.earliest} to {self.latest}"


class Slice(models.Model):
    """The requests that are analysed together: one day of the reporting zone, or part of a busy one."""

    day = models.DateField(db_index=True)
    starts = models.DateTimeField(unique=True)
    ends = models.DateTimeField(db_index=True)
    is_stale = models.BooleanField(default=True)
    analysed_at = models.DateTimeField(null=True)
    memory = models.BinaryField(default=bytes, help_text="What later slices need to know of this one.")
    misses = models.BinaryField(default=bytes, help_text="A row for each request that missed.")
    sums = models.BinaryField(default=bytes, help_text="A table for each topic.")

    class Meta:
        ordering = ["starts"]
        indexes = [models.Index(fields=["starts"], condition=models.Q(is_stale=True), name="diagnosis_stale_slices")]

    def __str__(self) -> str:
        return f"{self.starts} to {self.ends}"


class Block(models.Model):
    """One topic's sums over a run of days. Long ranges are read from a few long blocks."""

    topic = models.TextField()
    days = models.SmallIntegerField()
    first_day = models.DateField()
    sums = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["days", "first_day", "topic"], name="diagnosis_one_block")]

    def __str__(self) -> str:
        return f"{self.topic} for {self.days} days from {self.first_day}"

"""The spans of time that diagnosis works in, and the misses that it finds."""

from django.db import models

from ingest.usage.models import Series


class Slice(models.Model):
    """The requests that are analysed together: one day of the reporting zone, or part of a busy one."""

    day = models.DateField(db_index=True)
    starts = models.DateTimeField(unique=True)
    ends = models.DateTimeField(db_index=True)
    is_stale = models.BooleanField(default=True)
    analysed_at = models.DateTimeField(null=True)
    indexed_at = models.DateTimeField(null=True, db_index=True, help_text="When its memories were indexed by key.")

    class Meta:
        ordering = ["starts"]
        indexes = [models.Index(fields=["starts"], condition=models.Q(is_stale=True), name="diagnosis_stale_slices")]

    def __str__(self) -> str:
        return f"{self.starts} to {self.ends}"


class Grain(models.TextChoices):
    """From the shortest to the longest. Each lies within one of the next."""

    SLICE = "slice"
    FIVE_MINUTES = "five_minutes"
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"  # Weeks begin on the 1st, 8th, 15th and 22nd of a month.
    MONTH = "month"


SUMMARY = "summary"  # The `grain` of a period that is another's summary.


class Period(models.Model):
    """What a row of sums covers: one slice, or several shorter periods added up so that long ranges read quickly.

    The periods without a parent hold each request exactly once, and so do those whose grain is a slice.
    A summary repeats a period's sums, with one series in place of all that share the labels of BY_PROMPT.
    """

    id = models.AutoField(primary_key=True)
    grain = models.TextField(help_text="A Grain, or SUMMARY.")
    starts = models.DateTimeField(db_index=True)
    ends = models.DateTimeField()
    requests = models.IntegerField()
    slice = models.OneToOneField(Slice, models.CASCADE, null=True, related_name="+")
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="parts")
    summary_of = models.OneToOneField(
        "self", models.CASCADE, null=True, related_name="summary", help_text="Which is also its parent."
    )

    def __str__(self) -> str:
        return f"{self.grain} from {self.starts} to {self.ends}"


class Miss(models.Model):
    """A request that read less from the cache than it could have."""

    pk = models.CompositePrimaryKey("timestamp", "key")
    timestamp = models.DateTimeField()
    key = models.BigIntegerField(help_text="As in the events table.")
    series = models.ForeignKey(Series, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    card = models.IntegerField(db_column="card_id")
    tokens = models.IntegerField(help_text="How many were missed, or 0 if the event does not say.")
    written = models.IntegerField(help_text="How many of them were paid for as a write.")
    cause = models.SmallIntegerField(help_text="See dashboard.cache.causes.Cause.")
    ttl = models.SmallIntegerField(help_text="Counts from 1 through dashboard.cache.requests.TTLS.")
    detail = models.TextField(help_text="The block that changed, or the field that would explain the miss.")

    def __str__(self) -> str:
        return f"miss at {self.timestamp}"

from django.db import models


class Problem(models.Model):
    """A fault in what an app sends: how often it happened, and its latest reason. Never the event's content."""

    class Kind(models.TextChoices):
        REJECTED = "rejected"
        REFUSED = "refused"  # A whole batch.
        CLOCK_SKEW = "clock_skew"
        REUSED_ID = "reused_id"
        DOUBLED = "doubled"
        FOLDED_LABEL = "folded_label"
        CONTRADICTORY = "contradictory"
        UNREAD_COUNT = "unread_count"
        WITHHELD = "withheld"
        BAD_VALUE = "bad_value"

    app = models.TextField()
    kind = models.TextField(choices=Kind.choices)
    field = models.TextField(blank=True)
    reason = models.TextField()
    count = models.BigIntegerField()
    last_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["app", "kind", "field"], name="one_problem_per_field")]

    def __str__(self) -> str:
        return f"{self.app}: {self.reason}"

    @property
    def is_unread(self) -> bool:
        """What was sent could not be read, so its app is unknown, and `app` is only the name of the key."""
        return self.kind == self.Kind.REFUSED or (self.kind == self.Kind.REJECTED and not self.field)

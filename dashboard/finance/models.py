from datetime import date
from functools import cached_property

import msgspec
from django.db import models

from dashboard.finance.daily_usage import DayUsage
from dashboard.finance.statement import Statement


class CloseQuerySet(models.QuerySet["Close"]):
    def standing(self) -> "CloseQuerySet":
        return self.filter(reopened_at=None)


class Close(models.Model):
    """One signed revision of a month's statement. Reopening the month sets it aside, and never alters it."""

    month = models.DateField()
    revision = models.IntegerField()
    content = models.TextField(help_text="The statement as JSON.")
    digest = models.TextField(help_text="SHA-256 of the content.")
    closed_at = models.DateTimeField(auto_now_add=True)
    closed_by = models.TextField()
    note = models.TextField(blank=True)
    reopened_at = models.DateTimeField(null=True)
    reopened_by = models.TextField(blank=True)
    reopen_reason = models.TextField(blank=True)

    objects = CloseQuerySet.as_manager()

    class Meta:
        ordering = ["month", "revision"]
        constraints = [
            models.UniqueConstraint(fields=["month", "revision"], name="one_close_a_revision"),
            models.UniqueConstraint(fields=["month"], condition=models.Q(reopened_at=None), name="one_standing_close"),
        ]

    def __str__(self) -> str:
        return f"{self.month:%B %Y}, revision {self.revision}"

    @cached_property
    def statement(self) -> Statement:
        return Statement.from_json(self.content)


class MonthUsage(models.Model):
    month = models.DateField()
    content = models.TextField(help_text="The sums by day, model and rate card, as JSON.")

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"usage of {self.month:%B %Y}"

    @property
    def days(self) -> list[DayUsage]:
        return msgspec.json.decode(self.content, type=list[DayUsage])


class BookedUsage(MonthUsage):
    """The usage behind what a close booked for a month: its own, or one that it adjusted. It is not signed."""

    close = models.ForeignKey(Close, models.CASCADE, related_name="+")
    time_zone = models.TextField()


class CorrectedUsage(MonthUsage):
    """What one step of a correction, or of its undoing, added to a closed month or took from it."""

    noted_at = models.DateTimeField(auto_now_add=True)


def closed_months() -> list[date]:
    """The first day of each closed month, in order. There are no gaps, and only the last can be reopened."""
    return list(Close.objects.standing().values_list("month", flat=True))


class Draft(models.Model):
    """A month's live figures, kept so that a page need not reconcile every closed month."""

    month = models.DateField(primary_key=True)
    version = models.BigIntegerField(default=0, help_text="Raised by whatever may change the month.")
    built_from = models.TextField(blank=True, help_text="The version and settings that the content reflects.")
    content = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"draft of {self.month:%B %Y}"


class ExpiringMonth(models.Model):
    """An open month that is past the retention period, and will be frozen after a notice."""

    month = models.DateField(primary_key=True)
    freezes_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.month:%B %Y}"


class Arrivals(models.Model):
    """How many of a month's requests came after it had ended, and when the last late event did."""

    month = models.DateField(primary_key=True)
    late = models.BigIntegerField(default=0)
    time_zone = models.TextField(blank=True, help_text="The reporting zone in which the month ended.")
    last_late_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "arrivals"

    def __str__(self) -> str:
        return f"arrivals of {self.month:%B %Y}"

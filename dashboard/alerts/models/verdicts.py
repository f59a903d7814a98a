from datetime import timedelta

from django.db import models
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone

from dashboard.reports.figures import ratio
from ingest.releases.models import Release

WARM_UP = timedelta(hours=1)  # A version that is undecided for longer has too little traffic.
SHARED_FAULT = (
    "Other versions or prompts missed at the same time, or the text that missed was still cached. "
    "Suspect the gateway or the provider."
)


class Verdict(models.TextChoices):
    """Worst first."""

    REGRESSED = "regressed"
    WARMING = "warming"
    INSUFFICIENT_DATA = "insufficient_data", "Insufficient data"
    HEALTHY = "healthy"


class Judgement(models.Model):
    """What the evidence says of one release in one app and environment. All times but the last two are event times."""

    release = models.ForeignKey(Release, models.CASCADE, related_name="judgements")
    app = models.TextField()
    environment = models.TextField()
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    previous_version = models.TextField(null=True, help_text="The latest one before it that did not regress.")  # noqa: DJ001

    trials = models.IntegerField(default=0, help_text="Requests that should have hit.")
    misses = models.IntegerField(default=0)
    partial_misses = models.IntegerField(default=0)
    baseline_trials = models.IntegerField(default=0)
    baseline_misses = models.IntegerField(default=0)
    healthy_at = models.DateTimeField(null=True)
    regressed_at = models.DateTimeField(null=True)
    reason = models.TextField(blank=True, help_text="What regressed: cache, errors or quality.")
    place = models.TextField(blank=True, help_text="The model, region and tenant group, if only one broke.")
    shared = models.BooleanField(default=False, help_text="The older versions lost their cache at the same time.")
    recovered_at = models.DateTimeField(null=True, help_text="It regressed, and was fixed under the same name.")
    settled_at = models.DateTimeField(null=True, help_text="Later events cannot change the verdict.")

    stale = models.BooleanField(default=True)
    judged_at = models.DateTimeField(null=True)
    not_before = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["app"], name="judgement_by_app")]
        constraints = [models.UniqueConstraint(fields=["release", "app", "environment"], name="one_judgement_per_app")]

    def __str__(self) -> str:
        return " ".join(filter(None, (self.app, self.environment, str(self.release))))

    def get_absolute_url(self) -> str:
        return reverse("release", args=[self.release_id], query={"environment": self.environment, "app": self.app})

    @property
    def verdict(self) -> Verdict:
        if self.regressed_at:
            return Verdict.REGRESSED
        if self.healthy_at:
            return Verdict.HEALTHY
        return Verdict.WARMING if timezone.now() - self.first_seen < WARM_UP else Verdict.INSUFFICIENT_DATA

    @property
    def roll_back_to(self) -> str | None:
        """For a regressed release: the previous version, or if that is revoked, the last healthy one before it."""
        if not (self.regressed_at and self.previous_version):
            return None
        earlier = Judgement.objects.filter(
            models.Q(release__version=self.previous_version) | models.Q(healthy_at__isnull=False),
            release__prompt=self.release.prompt,
            release__revoked_at=None,
            app=self.app,
            environment=self.environment,
            first_seen__lt=self.first_seen,
            regressed_at=None,
        )
        versions = list(earlier.order_by("-first_seen").values_list("release__version", flat=True))
        return self.previous_version if self.previous_version in versions else next(iter(versions), None)

    @property
    def miss_rate(self) -> float | None:
        return ratio(self.misses, self.trials)

    @property
    def baseline_miss_rate(self) -> float | None:
        return ratio(self.baseline_misses, self.baseline_trials)

    @property
    def summary(self) -> str:
        if self.judged_at is None:
            return "Its requests have yet to be judged."
        if self.reason in ("errors", "quality"):
            change = "The error rate rose" if self.reason == "errors" else "Quality fell"
            return f"{change} by more than chance explains. That is a regression even if the release saves money."
        if not self.trials:
            return "There is nothing to judge yet: no request with usage came soon enough after another to hit."
        kind = "missed all or part of the cache" if self.partial_misses else "missed the cache"
        counted = f"Of its first {self.trials:,} requests that should have hit, {self.misses:,} {kind}"
        if self.previous_version is None:
            return f"{counted}. There is no earlier version to compare with."
        if not self.baseline_trials:
            return f"{counted}. The earlier version had no such requests to compare with."
        compared = f"{counted}, against {self.baseline_miss_rate:.0%} before the release."
        if self.shared:
            return f"{compared} {SHARED_FAULT}"
        return f"{compared} The misses are in {self.place}." if self.place else compared

from django.db import models
from django.db.models.functions import MD5, Now


class Stream(models.Model):
    """All the traffic of one prompt version from one app and environment."""

    app = models.TextField()
    environment = models.TextField()
    prompt = models.TextField()
    version = models.TextField()
    first_seen = models.DateTimeField()
    last_seen = models.DateTimeField()
    live = models.BooleanField(default=False, help_text="Its latest events arrived as they happened.")
    stale = models.BooleanField(default=True, help_text="It changed since the rules last looked.")
    corrected_until = models.DateTimeField(null=True, help_text="It may have lost events up to this time.")
    not_before = models.DateTimeField(db_default=Now(), help_text="When the rules may look again.")

    class Meta:
        indexes = [models.Index(fields=["app"], name="stream_by_app")]
        constraints = [
            # By digest, since four long labels can exceed an index entry.
            models.UniqueConstraint(
                *(MD5(label) for label in ("app", "environment", "prompt", "version")),
                name="one_stream_per_labels",
            )
        ]

    def __str__(self) -> str:
        return " ".join(filter(None, (self.app, self.environment, self.prompt, self.version)))

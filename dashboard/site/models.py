from django.contrib.auth.models import AbstractUser
from django.db import models

from dashboard.site.access import Role


class User(AbstractUser):
    role = models.TextField(choices=Role.choices, blank=True, help_text="Without a role, a user can open nothing.")
    # NULL, because many users have none and the column is unique.
    oidc_identity = models.TextField(null=True, unique=True, editable=False, help_text="Issuer and subject.")  # noqa: DJ001


class SignInAttempt(models.Model):
    """An attempt that has not succeeded."""

    at = models.DateTimeField(auto_now_add=True, db_index=True)
    username = models.TextField()
    address = models.TextField()

    def __str__(self) -> str:
        return f"{self.username} from {self.address}"


class Job(models.Model):
    """The heartbeat of one periodic task."""

    name = models.TextField(primary_key=True)
    succeeded_at = models.DateTimeField(null=True)
    stalled_at = models.DateTimeField(help_text="When it counts as stalled, unless it succeeds before.")

    def __str__(self) -> str:
        return self.name

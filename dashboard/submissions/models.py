from datetime import timedelta

from django.db import models
from django.utils import timezone

KEPT_FOR = timedelta(days=30)  # Longer than a sign-in, whose end spoils the forms that are still open.


class Receipt(models.Model):
    """A form that is being handled, or that has changed something."""

    digest = models.TextField(primary_key=True)
    at = models.DateTimeField(default=timezone.now)
    answer = models.TextField(help_text="Encrypted under the form's contents. Empty until the view has answered.")

    def __str__(self) -> str:
        return f"form sent at {self.at}"

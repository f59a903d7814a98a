from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models


class AuditEntry(models.Model):
    at = models.DateTimeField(auto_now_add=True, db_index=True)
    actor = models.TextField()
    action = models.TextField(help_text="A noun and a past participle, such as price.added.")
    subject = models.TextField()
    details = models.JSONField(default=dict, encoder=DjangoJSONEncoder)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.subject}"

    @classmethod
    def record(cls, actor: object, action: str, subject: object, **details: Any) -> "AuditEntry":
        """Call this inside the transaction that makes the change. The actor is a user, a key or a job's name."""
        return cls.objects.create(actor=str(actor), action=action, subject=str(subject), details=details)

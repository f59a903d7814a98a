import hashlib
import secrets

from django.db import models, transaction

from ingest import limits
from ingest.audit.models import AuditEntry

KEY_PREFIX = "cl_"


class Scope(models.TextChoices):
    INGEST = "ingest", "Send usage and register releases"
    READ = "read", "Read figures"
    ADMIN = "admin", "Everything"


def key_digest(secret: str) -> str:
    # Keys are 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


class ApiKey(models.Model):
    name = models.CharField(max_length=limits.LABEL_LENGTH, help_text="Events that name no app take this name.")
    scope = models.TextField(choices=Scope.choices)
    app = models.CharField(max_length=limits.LABEL_LENGTH, blank=True, help_text="Accept events of this app only.")
    tenant_group = models.CharField(
        max_length=limits.LABEL_LENGTH, blank=True, help_text="Accept events of this tenant group only."
    )
    digest = models.TextField(unique=True, editable=False)
    hint = models.TextField(editable=False, help_text="The first characters, to tell keys apart.")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, editable=False, help_text="Set by revoking or rotating the key.")

    def __str__(self) -> str:
        return f"key {self.name} ({self.hint}…)"

    @transaction.atomic
    def issue(self, actor: object) -> str:
        """Save a new key and return its secret, which is never stored."""
        secret = KEY_PREFIX + secrets.token_urlsafe(32)
        self.digest, self.hint = key_digest(secret), secret[:8]
        self.full_clean()
        self.save()
        AuditEntry.record(actor, "key.created", self, scope=self.scope, app=self.app, tenant_group=self.tenant_group)
        return secret


class HashingKey(models.Model):
    """The one key under which identities are hashed. It lives with the data, so a backup restores both."""

    secret = models.TextField(default=secrets.token_hex)

    def __str__(self) -> str:
        return "hashing key"

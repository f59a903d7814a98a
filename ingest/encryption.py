"""A model field for secrets. It is encrypted under a key from SECRET_KEY, which no database or backup holds."""

import base64
from dataclasses import dataclass
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.apps import apps
from django.db import models
from django.utils.crypto import salted_hmac


@dataclass(frozen=True)
class UnreadableSecret:
    """A secret that was encrypted under another key. Saving it changes nothing, so that key still opens it."""

    token: str


def _cipher(second_key: str) -> Fernet:
    key = salted_hmac("cacheledger stored secrets", second_key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def encrypt(secret: str, second_key: str = "") -> str:
    """With a second key, SECRET_KEY alone does not open it."""
    return secret and _cipher(second_key).encrypt(secret.encode()).decode()


def decrypt(token: str, second_key: str = "") -> str | UnreadableSecret:
    try:
        return token and _cipher(second_key).decrypt(token).decode()
    except InvalidToken:
        return UnreadableSecret(token)


class EncryptedField(models.TextField):
    """Reads as text, or as an `UnreadableSecret`. It cannot be null, and rows cannot be looked up by it."""

    def from_db_value(self, value: str, *args: Any) -> str | UnreadableSecret:
        return decrypt(value)

    def to_python(self, value: Any) -> Any:
        return value if isinstance(value, UnreadableSecret) else super().to_python(value)

    def get_prep_value(self, value: Any) -> str:
        return value.token if isinstance(value, UnreadableSecret) else encrypt(value)


def _secret_fields(model: type[models.Model]) -> list[EncryptedField]:
    return [field for field in model._meta.fields if isinstance(field, EncryptedField)]


def unreadable_secrets(row: models.Model) -> list[str]:
    """The row's secrets that this machine's key does not open, as people call them."""
    fields = _secret_fields(type(row))
    return [str(field.verbose_name) for field in fields if isinstance(getattr(row, field.name), UnreadableSecret)]


def unreadable_secrets_warning() -> str:
    """Names every stored secret that this machine's key does not open. It is empty if there is none."""
    lines = [
        f"  the {' and '.join(names)} of {row}"
        for model in apps.get_models()
        if _secret_fields(model)
        for row in model._default_manager.all()
        if (names := unreadable_secrets(row))
    ]
    advice = (
        "These secrets were encrypted under another CACHELEDGER_SECRET_KEY, and cannot be used. "
        "Set that key on every machine, or enter them again in the browser:"
    )
    return "\n".join([advice, *lines]) if lines else ""

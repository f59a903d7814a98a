"""Typed readers for settings. A bad value stops the start, with the remedy in the message."""

import hashlib
import re
import zoneinfo
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

import environ
from babel.numbers import is_currency
from django.core.exceptions import ImproperlyConfigured

_variables = environ.FileAwareMapping(cache=False)


def refuse(name: str, expected: str) -> NoReturn:
    raise ImproperlyConfigured(f"{name} must be {expected}.")


def text(name: str, needed: bool = False) -> str:
    """The variable, or the content of the file that NAME_FILE names."""
    try:
        value = _variables.get(name, "").strip()
    except OSError as error:
        refuse(f"{name}_FILE", f"a readable file ({error.strerror})")
    if needed and not value:
        refuse(name, "set")
    return value


def choice(name: str, default: str, *others: str) -> str:
    value = text(name).lower() or default
    return value if value in (default, *others) else refuse(name, " or ".join((default, *others)))


def positive_number(name: str) -> int | None:
    if not (value := text(name)):
        return None
    return int(value) if value.isdecimal() and int(value) else refuse(name, "a whole number above zero")


def time_zone(name: str) -> str:
    value = text(name) or "UTC"
    try:
        return zoneinfo.ZoneInfo(value).key
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        refuse(name, f"a time zone such as Europe/Paris, not {value}")


def currency(name: str) -> str:
    value = text(name).upper()
    return "USD" if not value else value if is_currency(value) else refuse(name, f"a code such as EUR, not {value}")


def is_url(value: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(value)
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0  # A malformed port raises.
    except ValueError:
        return False


def url(name: str) -> str:
    value = text(name)
    if value and not is_url(value, "http", "https"):
        refuse(name, "a URL that starts with https:// or http://")
    return value


def origin(name: str) -> str:
    value = url(name).rstrip("/")
    parts = urlsplit(value)
    if parts.path or parts.query or parts.fragment:
        refuse(name, "an address with no path, such as https://cache.example.com")
    return value


def broker(name: str) -> str:
    value = text(name)
    if value and not re.match(r"(rediss?|redis\+socket|sentinel|amqps?|pyamqp)://", value):
        refuse(name, "a URL that starts with redis://, rediss:// (for Valkey too), amqp:// or amqps://")
    return value


def database(address: str) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    if address.startswith(("postgres://", "postgresql://")):
        with suppress(ValueError):  # Its message would quote part of a password that is not percent-encoded.
            parsed = environ.Env.db_url_config(address)
    if not (parsed.get("NAME") or "service" in parsed.get("OPTIONS", ())):
        example = "postgresql://user:password@host/database"
        refuse("DATABASE_URL", f"a PostgreSQL URL such as {example}, with the password percent-encoded")
    options = {"connect_timeout": 5, "application_name": "cacheledger", **parsed.get("OPTIONS", {})}
    # Django's dbshell does not look among the options for these.
    parsed |= {name.upper(): options.pop(name) for name in ("host", "port") if name in options}
    return {**parsed, "OPTIONS": options, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}


def fingerprint(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:10]

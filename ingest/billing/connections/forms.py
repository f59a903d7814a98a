"""Adds and changes connections, for the pages and the API alike."""

from copy import deepcopy
from datetime import date
from typing import Any
from urllib.parse import urlsplit

import httpx
from django import forms
from django.core.validators import MaxLengthValidator
from django.db import transaction

from ingest import limits
from ingest.audit.models import AuditEntry
from ingest.billing.connections import organisations
from ingest.billing.connections.connector import BillConnector, utc_today
from ingest.billing.connections.kinds import KINDS
from ingest.billing.connections.models import Connection
from ingest.billing.forms import BillOptions, DayField
from ingest.billing.periods import DAY
from ingest.encryption import unreadable_secrets


def start_of_last_month() -> date:
    return (utc_today().replace(day=1) - DAY).replace(day=1)


class ConnectionForm(forms.ModelForm):
    """The instance must have a kind. The secret is not among the model fields, so the form never shows it."""

    since = DayField(
        label="First day",
        required=False,
        widget=forms.DateInput({"type": "date"}),
        help_text="Default: the first of last month.",
    )
    account = BillOptions.base_fields["account"]
    base_url = forms.CharField(
        label="Address", required=False, max_length=limits.URL_LENGTH, help_text="Only for a proxy or another endpoint."
    )

    class Meta:
        model = Connection
        fields = ["name", "since", "account", "base_url"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.connector = connector = KINDS[self.instance.kind]
        self.before = deepcopy(self.instance)
        self.fields |= deepcopy(connector.setting_fields) | {"secret": self._secret_field()}
        self.initial = {**self.initial, **self.instance.settings}
        if not issubclass(connector, BillConnector):
            del self.fields["since"], self.fields["account"]
        self.order_fields(["name", *connector.setting_fields, "secret"])

    def _secret_field(self) -> forms.CharField:
        field = deepcopy(self.connector.secret_field)
        field.validators.append(MaxLengthValidator(limits.SECRET_LENGTH))
        field.widget = forms.PasswordInput({"autocomplete": "off"})  # It is empty even after a mistake in the form.
        field.help_text = f"{field.help_text} It is never shown again."
        if self.instance.secret and not unreadable_secrets(self.instance):
            field.required, field.help_text = False, "Leave it empty to keep the present one."
        return field

    def clean_since(self) -> date:
        since = self.cleaned_data["since"] or start_of_last_month()
        if since > utc_today() + DAY:
            raise forms.ValidationError("This day is in the future.")
        return since

    def clean_base_url(self) -> str:
        if not (address := self.cleaned_data["base_url"].rstrip("/")):
            return ""
        try:
            parts = urlsplit(address)
            is_plain = httpx.URL(address).host and parts.port != 0 and not {"@", "?", "#", " "} & set(address)
        except (httpx.InvalidURL, ValueError):
            is_plain = False
        if not is_plain or parts.scheme not in ("http", "https"):
            raise forms.ValidationError("Give an http or https address without a password or a query.")
        return address

    def clean(self) -> None:
        super().clean()
        if self.errors:
            return
        given, before = self.cleaned_data, self.before
        self.instance.settings = {name: given[name] for name in self.connector.setting_fields}
        has_moved = (given["base_url"], self.instance.settings) != (before.base_url, before.settings)
        if given["secret"] or unreadable_secrets(before):
            self.instance.secret = given["secret"]
        elif before.secret and has_moved:
            # Otherwise whoever may change a connection could have the secret sent to them.
            self.add_error("secret", "Enter it again, since the stored one is only sent to where it was entered for.")

    @transaction.atomic
    def store(self, actor: object) -> Connection | None:
        """Save it, and have it pulled if that could bring anything new. None means that the form has errors."""
        if not self.is_valid():
            return None
        connection, before = self.instance, self.before
        names = [*self.Meta.fields, "settings"]
        changes = {name: getattr(connection, name) for name in names}
        if connection.pk is None:
            connection.save()
            AuditEntry.record(actor, "connection.added", connection, kind=connection.kind, **changes)
            return connection
        changes = {name: value for name, value in changes.items() if value != getattr(before, name)}
        if connection.set_up != before.set_up:
            organisations.move_bills(connection, actor)
            connection.make_due()
            if connection.source != before.source:
                connection.source_changed = True
                names.append("source_changed")
            connection.save(update_fields=[*names, "secret", *Connection.DUE_FIELDS])
        elif changes:
            connection.save(update_fields=["name"])
        if changes or connection.secret != before.secret:
            AuditEntry.record(
                actor, "connection.changed", connection, secret_replaced=connection.secret != before.secret, **changes
            )
        return connection

"""Adds, changes, tests and removes destinations, for the pages and the API alike."""

import secrets
from typing import Any

from django import forms
from django.db import transaction

from dashboard.alerts.delivery import outbox
from dashboard.alerts.delivery.transports import service_name
from dashboard.alerts.models import Delivery, Destination
from ingest import limits
from ingest.audit.models import AuditEntry
from ingest.encryption import UnreadableSecret
from ingest.teams.forms import AppsField, TeamLimitForm

URL_HELP = (
    "A Slack webhook's URL, pagerduty://KEY@TOKEN, opsgenie://KEY, mailtos://USER:PASSWORD@HOST?to=ADDRESS, "
    "feishu://TOKEN, dingtalk://TOKEN or any other Apprise URL; or your own receiver's. It is never shown again."
)


class DestinationForm(TeamLimitForm):
    """The secrets are not among the model fields of the form, so that it never holds the stored ones."""

    url = forms.CharField(
        label="URL",
        max_length=limits.URL_LENGTH,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text=URL_HELP,
    )
    signing_secret = forms.CharField(
        required=False,
        max_length=limits.LABEL_LENGTH,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="The one that your receiver checks. Leave it empty to get a new one.",
    )
    apps = AppsField(
        label="Only these apps",
        required=False,
        help_text="One name to a line. With no app or team it gets every alert, even about a bill.",
    )
    field_order = ["name", "kind", "url", "signing_secret", "teams"]

    class Meta:
        model = Destination
        fields = ["name", "kind", "apps", "pages_only", "digest"]
        labels = {"pages_only": "Send pages only, without notices", "digest": "Send the weekly digest"}
        help_texts = {"digest": "It covers this destination's apps. A paging service may treat it as an alert."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.new_signing_secret: str | None = None
        if not isinstance(self.instance.signing_secret, UnreadableSecret):
            del self.fields["signing_secret"]
        if self.instance.pk:
            self.fields["url"].required = False
            if not self.instance.needs_secrets:
                self.fields["url"].help_text = f"Leave it empty to keep the present one. {URL_HELP}"

    def clean(self) -> None:
        super().clean()
        kind, url = self.cleaned_data.get("kind"), self.cleaned_data.get("url")
        if not kind or url is None:
            return
        if not url:
            if kind != self.instance.kind or self.cleaned_data.get("signing_secret"):
                self.add_error("url", "This change needs the URL too.")
        elif service := service_name(kind, url):
            self.instance.service = service
        else:
            is_webhook = kind == Destination.Kind.WEBHOOK
            hint = "Give an http or https URL." if is_webhook else "For a receiver of your own, choose the webhook."
            self.add_error("url", f"This URL is not understood. {hint}")

    def describes(self, destination: Destination) -> bool:
        return destination.url == self.cleaned_data["url"] and all(
            getattr(destination, name) == getattr(self.instance, name) for name in (*self.Meta.fields, "team_ids")
        )

    @transaction.atomic
    def store(self, actor: object) -> Destination:
        destination, is_new = self.instance, self.instance.pk is None
        has_new_url = self.cleaned_data["url"] not in ("", destination.url)
        if self.cleaned_data["url"]:
            destination.url = self.cleaned_data["url"]
            destination.signing_secret = self._signing_secret()
        self.save()
        settings = {name: getattr(destination, name) for name in self.Meta.fields}
        settings["teams"] = self.cleaned_data["teams"]
        changes = {name: value for name, value in settings.items() if is_new or value != self.initial[name]}
        if is_new:
            AuditEntry.record(actor, "destination.added", destination, service=destination.service, **changes)
        elif changes or has_new_url:
            AuditEntry.record(actor, "destination.changed", destination, url_replaced=has_new_url, **changes)
        return destination

    def _signing_secret(self) -> str:
        """A webhook keeps the secret that it has, so that its receiver needs no change."""
        if self.instance.kind != Destination.Kind.WEBHOOK:
            return ""
        known = self.cleaned_data.get("signing_secret", self.instance.signing_secret)
        if not known:
            known = self.new_signing_secret = secrets.token_urlsafe(32)
        return known


def send_test(actor: object, destination: Destination) -> Delivery:
    AuditEntry.record(actor, "destination.tested", destination)
    return outbox.send_test(destination)


@transaction.atomic
def remove(actor: object, destination: Destination) -> None:
    AuditEntry.record(actor, "destination.removed", destination)
    destination.delete()

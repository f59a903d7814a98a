import secrets
from datetime import timedelta
from typing import Any

from django import forms
from django.db import transaction

from dashboard.alerts.delivery.transports import service_name
from dashboard.alerts.models import Destination, RuleSetting
from dashboard.alerts.rules.base import Rule
from ingest import limits
from ingest.audit.models import AuditEntry
from ingest.releases.models import RELEASE_TIME, WEB_LINK, Release

SILENCES = {1: "1 hour", 4: "4 hours", 12: "12 hours", 24: "1 day", 168: "1 week"}


class ReleaseForm(forms.Form):
    """Not a model form, because registering a version again is allowed and the registry decides what may change."""

    released_at = forms.DateTimeField(
        required=False,
        validators=RELEASE_TIME,
        help_text="Default: now.",
        widget=forms.DateTimeInput({"type": "datetime-local"}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        named = forms.fields_for_model(Release, ["prompt", "version", "fingerprint", "reason", "approver", "url"])
        named["url"].validators.append(WEB_LINK)
        self.fields = named | self.fields


class RevocationForm(forms.Form):
    reason = forms.CharField(max_length=limits.REASON_LENGTH, required=False)


class SilenceForm(forms.Form):
    hours = forms.TypedChoiceField(choices={0: "", **SILENCES}, coerce=lambda hours: timedelta(hours=int(hours)))


class RuleForm(forms.Form):
    mode = forms.ChoiceField(label="When it fires", choices=RuleSetting.Mode.choices)

    def __init__(self, rule: Rule, setting: RuleSetting, data: Any = None) -> None:
        super().__init__(data, initial={"mode": setting.mode} | {n: f"{v:.12g}" for n, v in setting.thresholds.items()})
        for name, threshold in rule.all_thresholds.items():
            self.fields[name] = forms.FloatField(
                label=threshold.label,
                min_value=threshold.least,
                max_value=threshold.most,
                help_text=f"Default: {threshold.default:,.12g}.",
            )


class DestinationForm(forms.ModelForm):
    url = forms.CharField(
        label="URL",
        max_length=limits.URL_LENGTH,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="A Slack webhook's URL, pagerduty://KEY@TOKEN, mailtos://USER:PASSWORD@HOST?to=ADDRESS, "
        "feishu://TOKEN, dingtalk://TOKEN or any other Apprise URL; or your own receiver's. It is never shown again.",
    )

    class Meta:
        model = Destination
        fields = ["name", "kind", "url", "pages_only"]
        labels = {"pages_only": "Send pages only, without notices"}

    def clean(self) -> None:
        kind, url = self.cleaned_data.get("kind"), self.cleaned_data.get("url")
        if not (kind and url):
            return
        self.instance.service = service_name(kind, url) or ""
        if not self.instance.service:
            is_webhook = kind == Destination.Kind.WEBHOOK
            hint = "Give an http or https URL." if is_webhook else "For a receiver of your own, choose the webhook."
            self.add_error("url", f"This URL is not understood. {hint}")

    @transaction.atomic
    def create(self, actor: object) -> Destination:
        if self.instance.kind == Destination.Kind.WEBHOOK:
            self.instance.signing_secret = secrets.token_urlsafe(32)
        destination = self.save()
        AuditEntry.record(actor, "destination.added", destination, service=destination.service)
        return destination

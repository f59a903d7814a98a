from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django import forms
from django.utils import timezone
from django.utils.dateparse import parse_datetime

from ingest import limits
from ingest.forms import EncodingField
from ingest.sources.files.options import ADD, REPLACE, Options
from ingest.teams.forms import TeamLimitForm
from ingest.usage.models import DIMENSIONS, ApiKey, Scope

EXAMPLES = {"provider": "anthropic", "model": "claude-sonnet-4-6", "service_tier": "batch", "cache_ttl": "1h"}
MARKS = {"": "", "dot": ".", "comma": ","}


class OptionsForm(forms.Form):
    """The options of an import, on the command line and in the browser. Each applies where a row does not say."""

    time = forms.CharField(required=False, help_text="When the calls were made, such as 2026-12-01T09:30Z, or now.")
    zone = forms.CharField(required=False, help_text="For times that name none, such as UTC or Europe/Berlin.")
    date_order = forms.ChoiceField(
        required=False,
        choices=[("", "As the file shows"), ("dmy", "Day first"), ("mdy", "Month first")],
        help_text="For dates such as 01/02/2026: dmy or mdy.",
    )
    decimal_mark = forms.ChoiceField(
        required=False,
        choices=[("", "As the file shows"), ("dot", "Dot: 1,200.5"), ("comma", "Comma: 1.200,5")],
        help_text="For numbers such as 1.200: dot, or comma if that means 1200.",
    )
    encoding = EncodingField()
    if_similar = forms.ChoiceField(
        label="If it was imported before",
        required=False,
        choices=[("", "Ask when in doubt"), (REPLACE, "Replace the earlier file"), (ADD, "Keep both")],
        help_text="For a file without ids that resembles an earlier one: replace that, or add to it.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for label in DIMENSIONS:
            hint = f"Such as {EXAMPLES[label]}." if label in EXAMPLES else ""
            self.fields[label] = forms.CharField(required=False, max_length=limits.LABEL_LENGTH, help_text=hint)
        self.fields["cache_ttl"].label = "Cache TTL"

    def clean_zone(self) -> ZoneInfo | None:
        try:
            return ZoneInfo(name) if (name := self.cleaned_data["zone"]) else None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise forms.ValidationError("This is not a time zone. Write it like UTC or Europe/Berlin.") from None

    def clean(self) -> None:
        text = self.cleaned_data.get("time", "")
        self.cleaned_data |= {"time": None, "dates_now": text.lower() == "now"}
        if not text or self.cleaned_data["dates_now"]:
            return
        try:
            time = parse_datetime(text)
        except ValueError:
            time = None
        if time is None:
            raise forms.ValidationError({"time": "This is not a time. Write it like 2026-12-01T09:30Z."})
        zone = time.tzinfo or self.cleaned_data.get("zone") or timezone.get_default_timezone()
        self.cleaned_data["time"] = time.replace(tzinfo=zone)

    @property
    def options(self) -> Options:
        given = self.cleaned_data
        labels = {label: given[label] for label in DIMENSIONS if given[label]}
        as_given = {name: given[name] for name in ("time", "dates_now", "zone", "date_order", "encoding", "if_similar")}
        return Options(labels, decimal_mark=MARKS[given["decimal_mark"]], **as_given)


class KeyForm(TeamLimitForm):
    teams_help = "The key then sends and reads only the usage of these teams' apps."
    scope = forms.ChoiceField(
        choices=[(scope.value, scope.value) for scope in Scope],
        help_text="Ingest sends usage and releases; read gets figures; admin does everything.",
    )

    class Meta:
        model = ApiKey
        fields = ["name", "scope", "app", "tenant_group"]
        help_texts = {"name": "An event without an app is listed under this name."}

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        if given.get("scope") != Scope.INGEST and (given.get("app") or given.get("tenant_group")):
            self.add_error("scope", "Only an ingest key can be bound. Limit another key to a team instead.")

"""The two halves of an order. The API's serializers check the values."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.safestring import SafeString
from rest_framework.serializers import Serializer

from dashboard.corrections.serializers import SelectSerializer, SetSerializer, first_fault
from dashboard.pages.components import NOT_SET
from dashboard.pages.forms import ReasonForm
from ingest.usage.access import FULL_ACCESS
from ingest.usage.dimensions import DERIVED, is_dimension, offered, title_of
from ingest.usage.models import Correction

USUAL_FIELDS = ("from", "to", "app", "environment", "prompt", "prompt_version", "provider", "model")


class TextInputs(forms.TextInput):
    """One box for each value that a link has filled in, and at least one."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        first, *others = value or [""]
        boxes = [(first, attrs), *((text, {"aria-label": f"Another {name}"}) for text in others)]
        return SafeString("".join(forms.TextInput().render(name, text, own, renderer) for text, own in boxes))

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return data.getlist(name)


class LabelValues(forms.Field):
    widget = TextInputs

    def to_python(self, value: Any) -> list[str]:
        return ["" if text == NOT_SET else text for text in value or () if text]


def _checked(form: forms.Form, serializer: Serializer, field: str = "") -> Any:
    """The serializer's values. If it has an error instead, the form gets that."""
    if serializer.is_valid():
        return serializer.validated_data
    name, message = first_fault(serializer.errors)
    form.add_error(field or (name if name in form.fields else None), message)
    return None


class SelectForm(forms.Form):
    ids = forms.CharField(label="Request ids", required=False, widget=forms.Textarea, help_text="One on each line.")
    import_id = forms.CharField(label="Import number", required=False)

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data)
        times = {
            "from": forms.CharField(required=False, help_text="A date, or 2026-12-01 09:30."),
            "to": forms.CharField(required=False, help_text="Requests before this time."),
        }
        names = [*offered(FULL_ACCESS), *filter(is_dimension, data or ())]
        labels = {name: LabelValues(label=title_of(name), required=False) for name in names}
        self.fields = times | labels | self.fields
        self.order_fields(list(USUAL_FIELDS))

    @classmethod
    def from_link(cls, params: QueryDict) -> "SelectForm":
        """In a link, as on the other pages, an empty label selects the requests that did not send it."""
        data = params.copy()
        for name in filter(is_dimension, params):
            data.setlist(name, [text or NOT_SET for text in params.getlist(name)])
        return cls(data or None)

    def clean(self) -> None:
        given = self.cleaned_data | {"ids": [line.strip() for line in self.cleaned_data.get("ids", "").splitlines()]}
        given["ids"] = list(filter(None, given["ids"]))
        self.criteria = _checked(self, SelectSerializer(data={name: value for name, value in given.items() if value}))

    def usual_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in USUAL_FIELDS]

    def other_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in USUAL_FIELDS]

    def uses_other_fields(self) -> bool:
        return any(self.cleaned_data.get(field.name) or field.errors for field in self.other_fields())

    def entries(self) -> list[tuple[str, str]]:
        """What was entered, for the form that confirms it."""
        return [(name, text) for name in self.fields for text in self.data.getlist(name) if text]  # type: ignore[attr-defined]


class ChangeForm(ReasonForm):
    action = forms.ChoiceField(
        label="Change",
        choices=[(Correction.Action.RELABEL, "Give them another label"), (Correction.Action.DELETE, "Delete them")],
        widget=forms.RadioSelect,
    )
    label = forms.ChoiceField(
        choices=lambda: [(name, title_of(name)) for name in offered(FULL_ACCESS) if name not in DERIVED]
    )
    value = forms.CharField(label="New value", required=False, help_text=f"{NOT_SET} takes the label off.")
    previewed_at = forms.DateTimeField(widget=forms.HiddenInput)

    field_order = ["action", "label", "value", "reason"]

    def clean(self) -> None:
        given, self.labels = self.cleaned_data, {}
        if given.get("action") != Correction.Action.RELABEL or self.errors.keys() & {"label", "value"}:
            return
        if not given["value"]:
            self.add_error("value", "Enter the new value.")
        else:
            labels = {given["label"]: "" if given["value"] == NOT_SET else given["value"]}
            self.labels = _checked(self, SetSerializer(data=labels), "value")

from copy import deepcopy
from typing import Any

from django.conf import settings
from django.http import QueryDict
from rest_framework import serializers

from dashboard.reports.query import SPELLINGS, UsageQuery
from ingest import limits
from ingest.api import StrictSerializer
from ingest.corrections.criteria import Criteria
from ingest.corrections.preview import Preview
from ingest.formats.names import cohort_name
from ingest.usage import tags
from ingest.usage.access import FULL_ACCESS
from ingest.usage.dimensions import TITLES
from ingest.usage.models import DIMENSIONS, FOLDED, Correction

NEVER_EMPTY = ("app", "provider", "model")


def _label(allow_blank: bool = True, **options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=limits.LABEL_LENGTH, allow_blank=allow_blank, **options)


def _money() -> serializers.DecimalField:
    return serializers.DecimalField(None, None, coerce_to_string=False, allow_null=True, help_text="Null if unknown.")


class OneOrMore(serializers.ListField):
    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value([data] if isinstance(data, str) else data)


class DimensionsSerializer(StrictSerializer):
    """Also takes any `tag.KEY`, and reads it as it reads `prompt`."""

    def to_internal_value(self, data: Any) -> Any:
        tagged = list(filter(tags.key_in, data if isinstance(data, dict) else ()))
        if len(tagged) > limits.TAGS:
            raise serializers.ValidationError({"detail": f"Name at most {limits.TAGS} tags."})
        for name in tagged:
            self.fields[name] = deepcopy(self.fields["prompt"])
            self.fields[name].source_attrs = [name]  # A dot would otherwise nest the value.
        return super().to_internal_value(data)


class SelectSerializer(DimensionsSerializer):
    """A request is selected if it meets all of these. A label takes one value or a list, and "" means not sent."""

    def get_fields(self) -> dict[str, serializers.Field]:
        # An empty list is refused, since leaving its condition out would select more than was meant.
        optional_list: dict[str, Any] = {"required": False, "allow_empty": False, "max_length": limits.CORRECTED_IDS}
        return {
            "from": serializers.CharField(required=False, help_text="A date or an instant."),
            "to": serializers.CharField(required=False, help_text="A date or an instant, not included."),
            "ids": OneOrMore(child=_label(allow_blank=False, trim_whitespace=False), **optional_list),
            "import_id": serializers.IntegerField(required=False, min_value=1, max_value=2**31 - 1),
            **{name: OneOrMore(child=_label(trim_whitespace=False), **optional_list) for name in TITLES},
        }

    def validate(self, given: dict[str, Any]) -> Criteria:
        params = QueryDict(mutable=True)
        for name in given.keys() - {"ids", "import_id"}:
            params.setlist(name, [given[name]] if name in ("from", "to") else given[name])
        query = UsageQuery.from_params(FULL_ACCESS, params)
        start, end = query.start if "from" in given else None, query.end if "to" in given else None
        return Criteria(start, end, query.filters, given.get("ids", ()), given.get("import_id"))


class SetSerializer(DimensionsSerializer):
    """The new labels. "" takes a label off."""

    def get_fields(self) -> dict[str, serializers.Field]:
        return {name: _label(name not in NEVER_EMPTY, required=False) for name in DIMENSIONS}

    def validate(self, given: dict[str, str]) -> dict[str, str]:
        if folded := [name for name, value in given.items() if value == FOLDED]:
            reason = f"{FOLDED} stands for the values of a label that has too many. Choose another value."
            raise serializers.ValidationError({folded[0]: reason})
        spellings = SPELLINGS | {"cohort": cohort_name}
        return {name: spellings.get(name, str)(value) for name, value in given.items()}


class OrderSerializer(StrictSerializer):
    """Its validated data are the arguments of `orders.submit`. With `dry_run` in the context, it needs no reason."""

    action = serializers.ChoiceField(Correction.Action.choices)
    select = SelectSerializer(source="criteria")
    set = SetSerializer(source="labels", required=False, allow_null=True)
    reason = serializers.CharField(max_length=limits.REASON_LENGTH, required=False, allow_blank=True)

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if given["action"] == Correction.Action.RELABEL and not given.get("labels"):
            raise serializers.ValidationError({"set": "Name at least one label and its new value."})
        if given["action"] == Correction.Action.DELETE and given.get("labels"):
            raise serializers.ValidationError({"set": "Deleting sets no labels. Leave this out, or relabel."})
        if not (given.get("reason") or self.context.get("dry_run")):
            raise serializers.ValidationError({"reason": "Say why. It is kept for the auditor."})
        return given


def first_fault(errors: Any) -> tuple[str, str]:
    """The innermost field of a serializer's first error, and its message."""
    name = ""
    while isinstance(errors, dict | list):
        key = next(iter(errors)) if isinstance(errors, dict) else 0
        name, errors = key if isinstance(key, str) else name, errors[key]
    return name, str(errors)


class PreviewSerializer(serializers.Serializer):
    requests = serializers.IntegerField(source="total.requests")
    cost = _money()
    savings = _money()
    currency = serializers.SerializerMethodField()
    unpriced_requests = serializers.IntegerField(source="total.unpriced", help_text="Their cost is not included.")
    response_cache_hits = serializers.IntegerField(help_text="Selected too, and not among `requests`.")

    def get_currency(self, preview: Preview) -> str:
        return settings.REPORTING_CURRENCY


class CorrectionSerializer(serializers.ModelSerializer):
    set = serializers.JSONField(source="labels")
    cost = _money()
    undo_until = serializers.DateTimeField(allow_null=True, help_text="Null once it cannot be undone.")

    class Meta:
        model = Correction
        fields = [
            *("id", "action", "select", "set", "reason", "state", "requests", "cost", "currency", "changed"),
            *("created_by", "created_at", "finished_at", "undo_until", "undone_by", "undone_at", "restored"),
        ]

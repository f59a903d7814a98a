"""The API's shapes. Requests are validated by the forms, which the browser and files use too."""

from typing import Any

from rest_framework import serializers

from ingest.prices.models import Alias, ContractPrice, Discount, ExchangeRate

TERM_FIELDS = ["id", "provider", "effective_from", "effective_until", "reason", "entered_by", "entered_at"]


def exact(**options: Any) -> serializers.DecimalField:
    return serializers.DecimalField(None, None, normalize_output=True, **options)


def rate(help_text: str = "Per million tokens.") -> serializers.DecimalField:
    return exact(required=False, allow_null=True, help_text=help_text)


class TermSerializer(serializers.ModelSerializer):
    reason = serializers.CharField(source="change.reason", required=False)
    entered_by = serializers.CharField(source="change.actor", read_only=True)
    entered_at = serializers.DateTimeField(source="change.created_at", read_only=True)


class ContractPriceSerializer(TermSerializer):
    effective_from = serializers.DateTimeField(help_text="An instant, or a date in the reporting time zone.")
    input = rate()
    cache_read = rate()
    cache_write = rate("A write of the model's default lifetime: 5 minutes, or 30 on GPT models.")
    cache_write_by_ttl = serializers.DictField(child=exact(), required=False, help_text="By 5m, 30m, 1h or 12h.")
    output = rate()
    web_searches = rate("Per thousand searches.")

    class Meta:
        model = ContractPrice
        fields = [
            *TERM_FIELDS,
            *("model", "region", "service_tier", "above_tokens", "currency"),
            *("input", "cache_read", "cache_write", "cache_write_by_ttl", "output", "web_searches"),
        ]


class DiscountSerializer(TermSerializer):
    effective_from = serializers.DateTimeField()
    percent = exact(help_text="Off list prices.")

    class Meta:
        model = Discount
        fields = [*TERM_FIELDS, "percent"]


class AliasSerializer(TermSerializer):
    class Meta:
        model = Alias
        fields = [*TERM_FIELDS, "name", "model"]


class ExchangeRateSerializer(serializers.ModelSerializer):
    date = serializers.DateField(source="day")
    rate = exact(help_text="Units of quote for one unit of base.")

    class Meta:
        model = ExchangeRate
        fields = ["date", "base", "quote", "rate"]

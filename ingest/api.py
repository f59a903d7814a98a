"""What every API call shares: exact JSON, and one mapping from failures to status codes."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec
from django import forms
from django.db import InterfaceError, OperationalError
from rest_framework import exceptions, negotiation, pagination, renderers, serializers
from rest_framework.response import Response

RETRY_AFTER_SECONDS = 5
STORED_PLACES = 20


class TooLarge(exceptions.APIException):
    status_code = 413
    default_code = "too_large"


class Pages(pagination.PageNumberPagination):
    page_size = 100


def plain_decimal(amount: Decimal) -> str:
    """Every digit that is stored, with no exponent and no trailing zeros."""
    digits = str(amount)  # Quicker than a format, but it may have an exponent.
    whole, _, places = (f"{amount:f}" if "E" in digits else digits).partition(".")
    if len(places) > STORED_PLACES:  # Only a division leaves more, and its last digits are noise.
        return plain_decimal(Decimal(f"{amount:.{STORED_PLACES}f}"))
    if places := places.rstrip("0"):
        return f"{whole}.{places}"
    return whole if amount else "0"


# JSON in which money is a string, so that no reader rounds it to a float.
to_json = msgspec.json.Encoder(enc_hook=str, decimal_format=plain_decimal).encode


class JSONRenderer(renderers.JSONRenderer):
    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        return b"" if data is None else to_json(data)


class ContentNegotiation(negotiation.DefaultContentNegotiation):
    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> Any:
        """The usual Accept headers are not parsed, which would be a noticeable part of a small POST."""
        first = renderers[0]
        is_usual = request.META.get("HTTP_ACCEPT", "*/*") in ("*/*", first.media_type)
        if is_usual and not format_suffix and "format" not in request.query_params:
            return first, first.media_type
        return super().select_renderer(request, renderers, format_suffix)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, OperationalError | InterfaceError):
        detail = "The database is unavailable. Send the request again; repeats are counted once."
        return Response({"detail": detail}, status=503, headers={"Retry-After": str(RETRY_AFTER_SECONDS)})
    if isinstance(error, RecursionError):  # Django REST framework's JSON parser lets it through.
        error = exceptions.ParseError("JSON is nested too deeply.")
    from rest_framework.views import exception_handler  # That module loads this one, through the settings.

    return exception_handler(error, context)


class StrictSerializer(serializers.Serializer):
    """Refuses an unknown field, since a misspelt setting would otherwise be dropped without a word."""

    def to_internal_value(self, data: Any) -> Any:
        values = super().to_internal_value(data)
        if unknown := data.keys() - self.fields.keys():
            raise exceptions.ValidationError({"detail": f"The field {min(unknown)!a} is not known."})
        return values


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    """A form's values, or its errors as a 400 answer."""
    if not form.is_valid():
        raise exceptions.ValidationError(
            {name: [str(error) for error in errors] for name, errors in form.errors.items()}
        )
    return form.cleaned_data

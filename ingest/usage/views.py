from contextlib import suppress
from typing import cast

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest
from django.urls import Resolver404, resolve
from django.utils.encoding import escape_uri_path
from django.utils.text import Truncator
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, extend_schema
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.openapi import schema_of
from ingest.usage.auth import BadKey
from ingest.usage.bodies import read_body, split_events
from ingest.usage.dry_run import DryRun, dry_run
from ingest.usage.intake import Receipt, take_in
from ingest.usage.models import ApiKey, Route, Scope
from ingest.usage.problems import note_refusal
from ingest.usage.rows import Sender
from ingest.usage.schema import UsageEvent

SHOWN_PATH_LENGTH = 40  # Of a wrong address. It has no spaces, and must fit a phone's screen.
ANSWER = {"anyOf": [schema_of(Receipt), schema_of(DryRun)]}
EXAMPLE = {
    "id": "msg_01",
    "provider": "anthropic",
    "model": "claude-sonnet-4-5",
    "prompt": "support",
    "prompt_version": "v3",
    "usage": {
        "input_tokens": 50,
        "cache_read_input_tokens": 2100,
        "cache_creation_input_tokens": 0,
        "output_tokens": 300,
    },
}


class IntakeView(APIView):
    """An endpoint that is posted to in the background. No one reads its answers, so the Apps page lists refusals."""

    write_scope = Scope.INGEST
    route = Route.EVENTS

    @property
    def sender(self) -> Sender:
        return Sender.of(cast(ApiKey, self.request.auth), self.route)

    @property
    def stores(self) -> bool:
        """Whether the sender means it to."""
        return self.request.method in ("POST", "PUT", "PATCH")

    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, exceptions.APIException) and self.stores:
            with suppress(DatabaseError, InterfaceError):  # The answer to the sender matters more than the note.
                self._note(error)
        return super().handle_exception(error)

    def _note(self, error: exceptions.APIException) -> None:
        if isinstance(error, BadKey) and error.revoked:
            note_refusal(Sender.of(error.revoked), "key", f"The {error.revoked} is revoked")
        elif isinstance(error, exceptions.PermissionDenied):
            note_refusal(self.sender, "scope", str(error))
        elif isinstance(error, exceptions.MethodNotAllowed):
            note_refusal(self.sender, "method", f"{error} Use POST.")
        elif isinstance(error.detail, dict):
            for name, reasons in error.detail.items():
                note_refusal(self.sender, str(name), " ".join(map(str, reasons)))
        elif error.status_code != 401 and self.request.auth:
            note_refusal(self.sender, "body", str(error))


def note_unfinished_body(request: HttpRequest, reason: str) -> None:
    """For a request that the web server turned away before any view could read it."""
    _note_for_route(request, request.path_info, "body", reason)


def note_wrong_address(request: HttpRequest) -> None:
    """A slash too many, or a base URL that is too long or too short, loses every batch of a sender."""
    name = request.path_info.rstrip("/").rpartition("/")[2]
    used = Truncator(escape_uri_path(request.path_info)).chars(SHOWN_PATH_LENGTH)
    for path in (f"/api/v1/{name}", f"/v1/{name}"):
        _note_for_route(request, path, "address", f"There is nothing at {used}. Use {path}.")


def _note_for_route(request: HttpRequest, path: str, part: str, reason: str) -> None:
    """Does nothing unless the path takes events and the request has a working key."""
    with suppress(Resolver404, exceptions.APIException, DatabaseError, InterfaceError):
        view_class = getattr(resolve(path).func, "cls", object)
        if issubclass(view_class, IntakeView):
            view = cast(IntakeView, view_class())
            view.request = view.initialize_request(request)
            if view.stores and view.request.auth:
                note_refusal(view.sender, part, reason)


class EventsView(IntakeView):
    @property
    def stores(self) -> bool:
        return super().stores and _dry_run_value(self.request) not in serializers.BooleanField.TRUE_VALUES

    @extend_schema(
        summary="Send usage events",
        description="One event, a JSON array or NDJSON, plain or gzip. 200 means that the valid events are committed.",
        parameters=[OpenApiParameter("dry_run", bool, description="Price the events and store nothing.")],
        request={
            "application/json": schema_of(UsageEvent | list[UsageEvent]),
            "application/x-ndjson": schema_of(UsageEvent),
        },
        examples=[OpenApiExample("One call", EXAMPLE, request_only=True)],
        responses={200: ANSWER, 400: {"type": "object"}},
    )
    def post(self, request: Request) -> Response:
        events, sender = split_events(read_body(request)), self.sender
        answer = dry_run(events, sender) if is_dry_run(request) else take_in(events, sender)
        return Response(answer, status=200 if len(answer.rejected) < len(events) else 400)


def _dry_run_value(request: Request) -> str:
    return request.query_params.get("dry_run", "false").lower()


def is_dry_run(request: Request) -> bool:
    given = _dry_run_value(request)
    if given not in serializers.BooleanField.TRUE_VALUES | serializers.BooleanField.FALSE_VALUES:
        raise exceptions.ValidationError({"dry_run": ["Must be true or false."]})
    return given in serializers.BooleanField.TRUE_VALUES

from typing import Any

from django.forms import model_to_dict
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from ingest.api import StrictSerializer, cleaned
from ingest.billing.connections import actions
from ingest.billing.connections.forms import ConnectionForm
from ingest.billing.connections.kinds import KINDS
from ingest.billing.connections.models import Connection
from ingest.viewsets import EditedCollection

KIND_NAMES = list(KINDS)


class ConnectionSerializer(StrictSerializer):
    """The types of the fields. `ConnectionForm` checks their values."""

    id = serializers.IntegerField(read_only=True)
    kind = serializers.ChoiceField(KIND_NAMES)
    name = serializers.CharField()
    secret = serializers.CharField(
        write_only=True,
        required=False,
        allow_blank=True,
        help_text="It is never shown again. A change of `base_url` or `settings` needs it again.",
    )
    since = serializers.CharField(
        required=False,
        allow_null=True,
        help_text="The first day, such as 2026-12-01. Default: the first of last month.",
    )
    base_url = serializers.CharField(required=False, allow_blank=True, help_text="Empty: the provider's own.")
    account = serializers.CharField(required=False, allow_blank=True, help_text="As for an uploaded bill.")
    settings = serializers.DictField(
        child=serializers.CharField(allow_blank=True), required=False, help_text="What else the kind needs."
    )
    state = serializers.CharField(read_only=True, help_text="`syncing`, `ok` or `failed`.")
    progress = serializers.FloatField(read_only=True, help_text="The share of the running pull that is done.")
    error = serializers.SerializerMethodField(help_text="Why the last pull failed.")
    synced_through = serializers.DateField(read_only=True, allow_null=True, help_text="The last day that is complete.")
    succeeded_at = serializers.DateTimeField(read_only=True, allow_null=True)
    due_at = serializers.DateTimeField(read_only=True, help_text="When the next pull starts.")

    def get_error(self, connection: Connection) -> str | None:
        return connection.error or None


class ConnectionTestSerializer(serializers.Serializer):
    ok = serializers.BooleanField()
    error = serializers.CharField(allow_null=True)


@extend_schema(tags=["bills"])
@extend_schema_view(
    list=extend_schema(summary="List connections"),
    retrieve=extend_schema(summary="Get a connection and the state of its pull"),
    create=extend_schema(
        summary="Add a connection and start its first pull",
        description="A repeat of the call is answered with 200.",
        responses={200: ConnectionSerializer, 201: ConnectionSerializer},
    ),
    partial_update=extend_schema(summary="Change a connection"),
    destroy=extend_schema(summary="Remove a connection and keep its bills"),
)
class Connections(EditedCollection, viewsets.ReadOnlyModelViewSet):
    """Where bills and prices are pulled from."""

    queryset = Connection.objects.all()
    serializer_class = ConnectionSerializer

    @extend_schema(summary="Pull again from the first day", request=None, responses={202: ConnectionSerializer})
    @action(detail=True, methods=["post"])
    def sync(self, request: Request, pk: str) -> Response:
        actions.request_pull(connection := self.get_object(), request.auth)
        return Response(ConnectionSerializer(connection).data, status=202)

    @extend_schema(summary="Check that the provider can be read", request=None, responses=ConnectionTestSerializer)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        error = actions.try_out(self.get_object(), request.auth)
        return Response({"ok": not error, "error": error or None})

    def perform_destroy(self, instance: Connection) -> None:
        actions.remove(instance, self.request.auth)

    def store(self, connection: Connection, given: dict[str, Any]) -> dict[str, Any]:
        connection.kind = connection.kind or given["kind"]
        if given.get("kind", connection.kind) != connection.kind:
            raise serializers.ValidationError({"kind": ["It cannot be changed. Add another connection."]})
        fields = KINDS[connection.kind].setting_fields
        if unknown := given.get("settings", {}).keys() - fields.keys():
            known = ", ".join(fields) or "none"
            raise serializers.ValidationError({"settings": [f"{min(unknown)!a} is not known. This kind has: {known}."]})
        defaults = {name: field.initial for name, field in fields.items()}
        stored = model_to_dict(connection, ["name", "account", "base_url"]) | {"since": str(connection.since or "")}
        form = ConnectionForm(
            defaults | stored | connection.settings | given | given.get("settings", {}), instance=connection
        )
        if (earlier := self.namesake(form)) and (earlier.kind, earlier.set_up) == (connection.kind, connection.set_up):
            return ConnectionSerializer(earlier).data
        form.store(self.request.auth)
        cleaned(form)
        return ConnectionSerializer(connection).data

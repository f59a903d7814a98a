from typing import Any

from django.forms import model_to_dict
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.alerts.delivery import destinations
from dashboard.alerts.delivery.destinations import DestinationForm
from dashboard.alerts.models import Destination
from ingest.api import StrictSerializer, cleaned
from ingest.viewsets import EditedCollection


class DestinationSerializer(StrictSerializer):
    """The types of the fields. `DestinationForm` checks their values."""

    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField()
    kind = serializers.ChoiceField(Destination.Kind.choices)
    url = serializers.CharField(write_only=True, help_text="It is never shown again.")
    service = serializers.CharField(read_only=True)
    notices = serializers.BooleanField(required=False, help_text="Whether it takes notices too. Default: true.")
    digest = serializers.BooleanField(required=False, help_text="Whether it takes the weekly digest. Default: false.")
    apps = serializers.ListField(child=serializers.CharField(), required=False, help_text="Empty: every app.")
    teams = serializers.ListField(
        source="team_names", child=serializers.CharField(), required=False, help_text="It also takes these teams' apps."
    )
    needs_secrets = serializers.BooleanField(read_only=True, help_text="Nothing is sent until `url` is given again.")

    def to_representation(self, instance: Destination) -> dict[str, Any]:
        return super().to_representation(instance) | {"notices": not instance.pages_only}


class SavedDestinationSerializer(DestinationSerializer):
    signing_secret = serializers.SerializerMethodField(help_text="A webhook's new secret, shown this once; else null.")

    def get_signing_secret(self, destination: Destination) -> str | None:
        return self.context["new_signing_secret"]


class TestOutcomeSerializer(serializers.Serializer):
    sent = serializers.BooleanField()
    error = serializers.CharField(allow_null=True)


@extend_schema(tags=["alerts"])
@extend_schema_view(
    list=extend_schema(summary="List destinations"),
    retrieve=extend_schema(summary="Get a destination"),
    create=extend_schema(
        summary="Add a destination",
        description="A repeat of the call is answered with 200, and without the signing secret.",
        responses={200: SavedDestinationSerializer, 201: SavedDestinationSerializer},
    ),
    partial_update=extend_schema(summary="Change a destination", responses=SavedDestinationSerializer),
    destroy=extend_schema(summary="Remove a destination and its deliveries"),
)
class Destinations(EditedCollection, viewsets.ReadOnlyModelViewSet):
    """Where alerts are sent."""

    queryset = Destination.objects.all()
    serializer_class = DestinationSerializer

    @extend_schema(summary="Send a test message", request=None, responses=TestOutcomeSerializer)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        error = destinations.send_test(request.auth, self.get_object()).last_error
        return Response({"sent": not error, "error": error or None})

    def perform_destroy(self, instance: Destination) -> None:
        destinations.remove(self.request.auth, instance)

    def store(self, destination: Destination, given: dict[str, Any]) -> dict[str, Any]:
        values = model_to_dict(destination, DestinationForm.Meta.fields) | given
        values["teams"] = values.pop("team_names", destination.team_names)
        if "notices" in values:
            values["pages_only"] = not values.pop("notices")
        form = DestinationForm(values, instance=destination)
        if (earlier := self.namesake(form)) and form.describes(earlier):
            return SavedDestinationSerializer(earlier, context={"new_signing_secret": None}).data
        cleaned(form)
        form.store(self.request.auth)
        return SavedDestinationSerializer(destination, context={"new_signing_secret": form.new_signing_secret}).data

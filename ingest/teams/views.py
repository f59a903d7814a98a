from typing import Any

from django.core.exceptions import ValidationError
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import exceptions, serializers, viewsets

from ingest.api import StrictSerializer, cleaned
from ingest.teams import ownership
from ingest.teams.forms import TeamForm
from ingest.teams.models import Team
from ingest.viewsets import EditedCollection


class TeamSerializer(StrictSerializer):
    """The types of the fields. `TeamForm` checks their values."""

    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField()
    apps = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="An app of another team moves to this one."
    )


@extend_schema_view(
    list=extend_schema(summary="List teams"),
    retrieve=extend_schema(summary="Get a team"),
    create=extend_schema(
        summary="Add a team",
        description="A repeat of the call is answered with 200.",
        responses={200: TeamSerializer, 201: TeamSerializer},
    ),
    partial_update=extend_schema(summary="Rename a team or set its apps"),
    destroy=extend_schema(summary="Remove a team"),
)
class Teams(EditedCollection, viewsets.ReadOnlyModelViewSet):
    """A team owns apps, with their whole history."""

    queryset = Team.objects.prefetch_related("owned_apps")
    serializer_class = TeamSerializer

    def store(self, team: Team, given: dict[str, Any]) -> dict[str, Any]:
        form = TeamForm({**TeamForm(instance=team).initial, **given}, instance=team)
        if (earlier := self.namesake(form)) and earlier.apps == form.cleaned_data["apps"]:
            return TeamSerializer(earlier).data
        cleaned(form)
        ownership.save_team(self.request.auth, form)
        return TeamSerializer(self.get_queryset().get(pk=team.pk)).data

    def perform_destroy(self, instance: Team) -> None:
        try:
            ownership.remove_team(self.request.auth, instance)
        except ValidationError as error:
            raise exceptions.ValidationError({"detail": error.message}) from error

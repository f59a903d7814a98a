from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, serializers, status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from dashboard.accounts.access import access_of
from dashboard.alerts import incidents
from dashboard.alerts.models import Alert, Severity, State
from dashboard.alerts.serializers import AlertSerializer, ListedVerdictSerializer, VerdictSerializer
from dashboard.alerts.verdicts.listing import releases_by_app, visible_releases, with_verdicts
from dashboard.alerts.verdicts.status import describe
from ingest.api import Pages
from ingest.releases.serializers import ReleaseSerializer, as_seen_by
from ingest.releases.views import RegistrationView, release_or_404


class ReleaseFilters(serializers.Serializer):
    app = serializers.CharField(required=False)
    prompt = serializers.CharField(required=False)


class ListedReleaseSerializer(ListedVerdictSerializer, ReleaseSerializer):
    class Meta(ReleaseSerializer.Meta):
        fields = [*ReleaseSerializer.Meta.fields, *ListedVerdictSerializer().fields]


class ReleasesView(RegistrationView, generics.GenericAPIView):
    pagination_class = Pages

    def get_queryset(self) -> QuerySet[Any]:
        filters = ReleaseFilters(data=self.request.query_params)
        filters.is_valid(raise_exception=True)
        return releases_by_app(access_of(self.request), **filters.validated_data)

    @extend_schema(
        summary="List releases with their verdicts, newest first",
        parameters=[ReleaseFilters],
        responses=ListedReleaseSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        page = with_verdicts(access_of(request), self.paginate_queryset(self.get_queryset()) or [])
        verdict = ListedVerdictSerializer().to_representation
        return self.get_paginated_response([as_seen_by(row.app, row.release) | verdict(row) for row in page])


class ReleaseVerdictSerializer(VerdictSerializer, ReleaseSerializer):
    class Meta(ReleaseSerializer.Meta):
        fields = [*ReleaseSerializer.Meta.fields, *VerdictSerializer().fields]


class VerdictView(APIView):
    @extend_schema(
        summary="Get a release's verdict",
        parameters=[
            OpenApiParameter("environment", str),
            OpenApiParameter("app", str, description="Default: the worst."),
        ],
        responses=ReleaseVerdictSerializer,
    )
    def get(self, request: Request, prompt: str, version: str) -> Response:
        release = release_or_404(prompt, version, visible_releases(access_of(request)))
        params = request.query_params
        verdict = describe(access_of(request), release, params.get("environment"), params.get("app"))
        answer = VerdictSerializer(verdict).data
        return Response({**as_seen_by(answer["app"], release), **answer})


class AlertFilters(serializers.Serializer):
    state = serializers.ChoiceField(State.choices, required=False)
    severity = serializers.ChoiceField(Severity.choices, required=False)
    kind = serializers.CharField(required=False)
    app = serializers.CharField(required=False)
    environment = serializers.CharField(required=False)
    prompt = serializers.CharField(required=False)
    prompt_version = serializers.CharField(required=False)


@extend_schema(summary="List alerts, newest first", parameters=[AlertFilters])
class AlertsView(generics.ListAPIView):
    serializer_class = AlertSerializer
    pagination_class = Pages

    def get_queryset(self) -> QuerySet[Alert]:
        filters = AlertFilters(data=self.request.query_params)
        filters.is_valid(raise_exception=True)
        return Alert.objects.seen_by(access_of(self.request)).filter(**filters.validated_data).select_related("release")


class ResolutionView(APIView):
    @extend_schema(summary="Resolve an alert", request=None, responses={200: AlertSerializer, 204: None})
    def post(self, request: Request, pk: int) -> Response:
        """This ends the alert's whole incident. An alert that was only pending is removed, and the answer is 204."""
        incidents.resolve(request.auth, get_object_or_404(Alert.objects.seen_by(access_of(request)), pk=pk))
        alert = Alert.objects.filter(pk=pk).first()
        return Response(AlertSerializer(alert).data) if alert else Response(status=status.HTTP_204_NO_CONTENT)

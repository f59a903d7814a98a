from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema, extend_schema_view
from rest_framework import status, viewsets
from rest_framework.exceptions import ParseError
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.corrections.serializers import CorrectionSerializer, OrderSerializer, PreviewSerializer
from ingest.corrections import orders
from ingest.usage.models import Correction
from ingest.usage.views import is_dry_run
from ingest.viewsets import Collection


@extend_schema(tags=["corrections"])
@extend_schema_view(list=extend_schema(summary="List corrections"), retrieve=extend_schema(summary="Get a correction"))
class Corrections(Collection, viewsets.ReadOnlyModelViewSet):
    """Usage that was deleted or relabelled."""

    queryset = Correction.objects.all()
    serializer_class = CorrectionSerializer

    @extend_schema(
        summary="Delete or relabel usage",
        request=OrderSerializer,
        parameters=[OpenApiParameter("dry_run", bool, description="Show what is selected, and change nothing.")],
        responses={
            200: OpenApiResponse(PreviewSerializer, "The answer to a dry run."),
            201: CorrectionSerializer,
            400: OpenApiResponse(description="It is not understood, selects nothing, or reaches into a frozen month."),
        },
    )
    def create(self, request: Request) -> Response:
        """A worker carries it out, and `pending` is true meanwhile. A repeat answers the same correction."""
        order = OrderSerializer(data=request.data, context={"dry_run": is_dry_run(request)})
        order.is_valid(raise_exception=True)
        if order.context["dry_run"]:
            return Response(PreviewSerializer(orders.checked_preview(order.validated_data["criteria"])).data)
        correction = orders.submit(request.auth, **order.validated_data)
        return Response(CorrectionSerializer(correction).data, status.HTTP_201_CREATED)

    @extend_schema(summary="Undo a correction", responses={200: CorrectionSerializer})
    def destroy(self, request: Request, pk: str) -> Response:
        """This is possible for 30 days. A repeat does nothing."""
        orders.undo(request.auth, correction := self.get_object())
        return Response(CorrectionSerializer(correction).data)

    def handle_exception(self, error: Exception) -> Response:
        return super().handle_exception(ParseError(str(error)) if isinstance(error, orders.Refused) else error)

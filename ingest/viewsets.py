"""What the API's collections share, such as its teams and its destinations."""

from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS
from django.db import transaction
from django.db.models import Model
from django.forms import ModelForm
from rest_framework import mixins, viewsets
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response

from ingest.api import Pages
from ingest.locks import lock


class Collection(viewsets.GenericViewSet):
    parser_classes = [JSONParser]
    pagination_class = Pages
    lookup_value_regex = r"\d{1,18}"


class EditedCollection(mixins.DestroyModelMixin, Collection):
    """Its rows are added and changed through their page's form. The serializer checks only the types of the fields."""

    def create(self, request: Request) -> Response:
        row = self.get_queryset().model()
        answer = self._checked_and_stored(row)
        return Response(answer, status=201 if row.pk else 200)

    def partial_update(self, request: Request, pk: str) -> Response:
        return Response(self._checked_and_stored(self.get_object()))

    def store(self, row: Any, given: dict[str, Any], /) -> dict[str, Any]:
        """Gives the answer. If the call repeats an earlier one, it leaves a new row unsaved."""
        raise NotImplementedError

    def namesake(self, form: ModelForm) -> Any:
        """The stored row whose name is all that keeps the form for a new one from being valid, or None."""
        if form.instance.pk or not form.errors or form.errors.keys() - {"name", NON_FIELD_ERRORS}:
            return None
        return self.get_queryset().filter(name=form.instance.name).first()

    def _checked_and_stored(self, row: Model) -> dict[str, Any]:
        given = self.get_serializer(data=self.request.data, partial=row.pk is not None)
        given.is_valid(raise_exception=True)
        with transaction.atomic():
            lock(row._meta.label)  # So that the second of two calls with one name finds the first one's row.
            return self.store(row, given.validated_data)

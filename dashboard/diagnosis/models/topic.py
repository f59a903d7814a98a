"""What the tables of sums have in common."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from django.db import models

from dashboard.diagnosis.models.slices import Period
from ingest.usage.models import Series

Fields = dict[str, models.Field | list[models.Field]]


class Topic(models.Model):
    """Sums of a period's requests, with a row for each combination of the `keys`."""

    keys: ClassVar[tuple[str, ...]] = ("series",)
    extremes: ClassVar[Mapping[str, str]] = {}  # The columns that keep their "min" or "max". All others are added up.
    groups: ClassVar[Mapping[str, list[models.Field]]] = {}  # Filled in by `Group`.

    pk = models.CompositePrimaryKey("period_id", "position")
    period = models.ForeignKey(Period, models.CASCADE, db_constraint=False, db_index=False, related_name="+")
    position = models.IntegerField(help_text="Numbers the period's rows, which keeps the index narrow.")
    series = models.ForeignKey(Series, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")

    class Meta:
        abstract = True

    @classmethod
    def value_fields(cls) -> list[models.Field]:
        return [field for field in cls._meta.concrete_fields if field.name not in ("period", "position")]

    @classmethod
    def fields_by_name(cls) -> Fields:
        """The fields under the names that the analysis and the findings use, where a group has one name."""
        grouped = {field for fields in cls.groups.values() for field in fields}
        return {**{field.name: field for field in cls.value_fields() if field not in grouped}, **cls.groups}


class Group:
    """Declares a column `ATTRIBUTE_PART` for each part. They are written as one matrix, and read as one tuple.

    Many are zero, such as the writes at a TTL that is not in use. A zero is stored as null, which takes no space.
    """

    def __init__(self, parts: Iterable[str], kind: type[models.Field] = models.BigIntegerField, name: str = "") -> None:
        self.parts, self.kind, self.name = parts, kind, name

    def contribute_to_class(self, topic: type[Topic], attribute: str) -> None:
        fields = {f"{attribute}_{part}": self.kind(null=True) for part in self.parts}
        for name, field in fields.items():
            field.contribute_to_class(topic, name)
        topic.groups = {**topic.groups, self.name or attribute: list(fields.values())}

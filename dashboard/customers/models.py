from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import reduce
from operator import or_

from django.db import models

from dashboard.cache.columns import Column
from ingest.calendar import INSTANT

PARTS = 60  # A row of sums has a bit for each part of its slice, set if it has a request there.


class Identity(models.Model):
    """Gives a keyed hash a small number, so that a ranking can add up in an array."""

    id = models.AutoField(primary_key=True)
    hash = models.BigIntegerField(unique=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self.pk)


class Tenant(Identity):
    pass


class Session(Identity):
    pass


class UnmergedSlices(models.Manager["Slice"]):
    def get_queryset(self) -> models.QuerySet["Slice"]:
        return super().get_queryset().filter(grain="")

    def outside(self, merged: Iterable["Slice"]) -> models.QuerySet["Slice"]:
        within = (models.Q(starts__gte=it.starts, ends__lte=it.ends) for it in merged)
        return self.exclude(reduce(or_, within, models.Q()))


class MergedSlices(models.Manager["Slice"]):
    def get_queryset(self) -> models.QuerySet["Slice"]:
        return super().get_queryset().exclude(grain="")


class Slice(models.Model):
    """The requests that are summed together: a day, an hour of a recent day, or part of a busy one.

    `objects` hold each request exactly once. The `merged` ones repeat their sums; see `merging`.
    """

    day = models.DateField(db_index=True)
    time_zone = models.TextField(help_text="The zone in which the day was cut.")
    grain = models.TextField(blank=True, help_text="Of a merged slice: hour, day, week or month.")
    is_detailed = models.BooleanField(default=True, help_text="A very large merged slice has no series or sessions.")
    starts = models.DateTimeField()
    ends = models.DateTimeField()
    requests = models.IntegerField(default=0)
    pricings = models.JSONField(default=list, help_text="Each pair of a rate card and a kind of sum that occurs.")
    is_stale = models.BooleanField(default=True)
    rests_until = models.DateTimeField(null=True, help_text="It is not summed again before this time.")

    arrays: dict[str, Column]  # Only of a slice that was summed for one read, and is not stored.

    objects = UnmergedSlices()
    merged = MergedSlices()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["starts", "grain"], name="one_customer_slice_per_start")]

    def __str__(self) -> str:
        return f"{self.starts} to {self.ends}"

    @property
    def part_length(self) -> timedelta:
        return (self.ends - self.starts) // PARTS + INSTANT

    def span_of_part(self, part: int) -> tuple[datetime, datetime]:
        start = self.starts + part * self.part_length
        return start, min(start + self.part_length, self.ends)

    def last_day_of(self, parts: int) -> date:
        """The parts of a merged slice are its days."""
        return self.day + timedelta(parts.bit_length() - 1) if self.grain else self.day

    def delete_merged(self) -> None:
        """Call it whenever the slice's sums change. Until they are merged again, their parts are read."""
        Slice.merged.filter(starts__lt=self.ends, ends__gt=self.starts).delete()


class StoredArray(models.Model):
    """One NumPy array of a slice. `dashboard.customers.packing` lists them."""

    pk = models.CompositePrimaryKey("slice_id", "name")
    slice = models.ForeignKey(Slice, models.CASCADE, db_index=False, related_name="+")
    name = models.TextField()
    dtype = models.TextField()
    item_bytes = models.SmallIntegerField()
    data = models.BinaryField()

    def __str__(self) -> str:
        return self.name

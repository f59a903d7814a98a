"""Sums by day, and by longer blocks of days that are made from the shorter ones."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from functools import reduce
from itertools import pairwise
from operator import or_

from django.db.models import Q

from dashboard.diagnosis.analysis.tables import Packed, Table, pack
from dashboard.diagnosis.analysis.topics import merge
from dashboard.diagnosis.models import Block, Slice

BLOCK_DAYS = (1, 4, 16, 64)  # Each divides the next, so a year is at most two dozen blocks.


def rebuild_blocks(days: set[date]) -> None:
    for day in days:
        _replace(day, 1, Slice.objects.filter(day=day).values_list("sums", flat=True))
    for shorter, length in pairwise(BLOCK_DAYS):
        for first in {day - timedelta(day.toordinal() % length) for day in days}:
            parts = Block.objects.filter(days=shorter, first_day__gte=first, first_day__lt=first + timedelta(length))
            _replace(first, length, parts.values_list("sums", flat=True))


def _replace(first_day: date, days: int, parts: Iterable[bytes | memoryview]) -> None:
    by_topic = defaultdict(list)
    for part in parts:
        for topic, rows in Packed(part).items():
            by_topic[topic].append(rows)
    Block.objects.filter(days=days, first_day=first_day).delete()
    Block.objects.bulk_create(
        Block(topic=topic, days=days, first_day=first_day, sums=pack({topic: merge(topic, tables)}))
        for topic, tables in by_topic.items()
    )


def read_blocks(topic: str, first_day: date, end_day: date, cuts: Iterable[date]) -> list[tuple[date, Table]]:
    """The tables from `first_day` up to `end_day`, which is left out, each with its first day. None spans a cut."""
    wanted, day = defaultdict(list), first_day.toordinal()
    for end in map(date.toordinal, [*(cut for cut in cuts if cut < end_day), end_day]):
        while day < end:
            length = max(length for length in BLOCK_DAYS if day % length == 0 and day + length <= end)
            wanted[length].append(date.fromordinal(day))
            day += length
    cover = reduce(or_, (Q(days=length, first_day__in=days) for length, days in wanted.items()), Q(pk=None))
    blocks = Block.objects.filter(cover, topic=topic).values_list("first_day", "sums")
    return [(first, Packed(sums)[topic]) for first, sums in blocks]

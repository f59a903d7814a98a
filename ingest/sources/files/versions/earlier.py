"""The earlier imports that a file may be a new version of."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import Count, Max, Min, Q, QuerySet

from ingest.sources.files.versions.outlines import Outline, outline_stored
from ingest.usage.models import Event, UsageImport

NEAR = timedelta(days=1)
LATEST_FILES = 20  # Where times cannot tell, a file is compared with so many others, and with its namesakes.
FULL_BATCH = 1_000  # Version 0.1.0 stored 2,000 rows at a time, less those that were rejected.
HAS_MADE_ID = Q(request_id__startswith="row-")  # The call's id was made from its row.


@dataclass
class EarlierFile:
    """All versions of one file, since each stored only the rows that were new in it."""

    earliest: datetime
    latest: datetime
    imports: list[UsageImport] = field(default_factory=list)  # Oldest first.
    batches: list[int] = field(default_factory=list)  # In their place, if it is from before imports were recorded.

    def __str__(self) -> str:
        return str(self.imports[-1]) if self.imports else "a file that version 0.1.0 imported"

    @property
    def name(self) -> str:
        return self.imports[-1].name if self.imports else ""

    @property
    def has_ids(self) -> bool:
        return bool(self.imports) and not self.imports[0].lacks_ids

    @property
    def events(self) -> QuerySet[Event]:
        return Event.objects.filter(self.own_calls)

    @property
    def own_calls(self) -> Q:
        own = (
            Q(import_id__in=[each.pk for each in self.imports])
            if self.imports
            else Q(import_id=None, batch__in=self.batches)
        )
        return own & Q(timestamp__range=(self.earliest, self.latest)) & (Q() if self.has_ids else HAS_MADE_ID)

    @property
    def is_undated(self) -> bool:
        return any(0 < each.stored == each.undated for each in self.imports)

    def is_near(self, earliest: datetime, latest: datetime) -> bool:
        return self.earliest - NEAR <= latest and earliest <= self.latest + NEAR

    def outline(self) -> Outline:
        return Outline(*outline_stored(self.events), self.name, self.is_undated)


def imports_with_ids(earliest: datetime, latest: datetime) -> list[EarlierFile]:
    """Only their calls near this time, since one import may hold years of logs."""
    start, end = earliest - NEAR, latest + NEAR
    records = UsageImport.objects.filter(lacks_ids=False, earliest__lte=end, latest__gte=start)
    return [EarlierFile(start, end, [record]) for record in records]


class EarlierFiles:
    """Those without ids."""

    def __iter__(self) -> Iterator[EarlierFile]:
        """The latest first."""
        versions: dict[int, list[UsageImport]] = {}
        for record in UsageImport.objects.filter(lacks_ids=True).exclude(earliest=None):
            versions.setdefault(record.first_version_id or record.pk, []).insert(0, record)
        for imports in versions.values():
            times = [time for record in imports for time in (record.earliest, record.latest) if time]
            yield EarlierFile(min(times), max(times), imports)
        yield from reversed(self._unrecorded)

    def to_compare_with(self, spans: list[tuple[datetime, datetime]], name: str, is_undated: bool) -> list[EarlierFile]:
        return [
            file
            for place, file in enumerate(self)
            if any(file.is_near(*span) for span in spans)
            or (
                (place < LATEST_FILES or file.name == name)
                and (is_undated or file.is_undated or file.earliest == file.latest)
            )
        ]

    @cached_property
    def _unrecorded(self) -> list[EarlierFile]:
        """Only their batches tell such files apart: one that is not full was the last of its import."""
        rows = Event.objects.filter(HAS_MADE_ID, import_id=None, request_id__regex=r"^row-[0-9a-f]{32}-")
        batches = rows.values_list("batch").annotate(Count("key"), Min("timestamp"), Max("timestamp")).order_by("batch")
        files: list[EarlierFile] = []
        goes_on = False
        for batch, size, earliest, latest in batches:
            if not goes_on:
                files.append(EarlierFile(earliest, latest))
            file, goes_on = files[-1], size >= FULL_BATCH
            file.earliest, file.latest = min(file.earliest, earliest), max(file.latest, latest)
            file.batches.append(batch)
        return files

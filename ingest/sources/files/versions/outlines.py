"""What is compared of a file's rows and of the calls that earlier imports stored."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from ingest.db import compose, fetch, sql_of
from ingest.iterables import batched
from ingest.sources.files.options import SENDER
from ingest.sources.files.reading import Reading
from ingest.sources.records import Record
from ingest.tables import TableError
from ingest.usage.decoding import EventDecoder
from ingest.usage.event_query import PROMPT_TOKENS
from ingest.usage.intake import decode_all
from ingest.usage.models import LABELS, DeletedEvent, Event, Labels, Series
from ingest.usage.providers import follow_stored_providers

# Each column's size in bytes, and its SQL. Files have millions of rows, so they are fetched as one packed value.
COLUMNS = {
    "key": (8, "key"),
    "time": (8, 'extract(epoch FROM "timestamp") * 1000000'),
    "owner": (8, "coalesce(session, tenant, 0)"),
    "labels": (4, "series_id"),
    "input": (4, "input"),
    "cache_read": (4, "cache_read"),
    "prompt": (4, PROMPT_TOKENS),
    "output": (4, "output"),
}
ROW = np.dtype([(name, f">i{size}") for name, (size, _) in COLUMNS.items()])
PACKED = " || ".join(f"int{size}send(({sql})::int{size})" for size, sql in COLUMNS.values())
DECODED_AT_ONCE = 2_000


@dataclass(frozen=True)
class Outline:
    rows: NDArray[np.void]  # Of ROW. Times are in microseconds.
    labels: dict[int, Labels]  # By the number in a row's `labels`.
    name: str
    is_undated: bool  # Its times are not the file's own.
    is_complete: bool = True  # It could be read to its end.


def outline_file(reading: Reading) -> Outline:
    """Of the rows that the intake would accept."""
    faults: list[TableError] = []

    def events() -> Iterator[Record]:
        try:
            yield from (event for _, _, event in reading)
        except TableError as error:
            faults.append(error)

    decoder, packed = EventDecoder(SENDER), bytearray()
    numbers: dict[Labels, int] = {}
    for batch in batched(events(), DECODED_AT_ONCE):
        calls = decode_all(batch, decoder).calls
        follow_stored_providers(calls)
        rows = [
            (
                call.key,
                round(call.timestamp.timestamp() * 1e6),
                call.session or call.tenant or 0,
                numbers.setdefault(call.labels, len(numbers)),
                *(call.input, call.cache_read, call.tokens.prompt, call.output),
            )
            for call in calls
        ]
        packed += np.array(rows, ROW).tobytes()
    is_undated = not reading.completion.has_times
    return Outline(np.frombuffer(packed, ROW), dict(enumerate(numbers)), reading.name, is_undated, not faults)


def outline_stored(events: QuerySet[Event] | QuerySet[DeletedEvent]) -> tuple[NDArray[np.void], dict[int, Labels]]:
    [(packed,)] = fetch(compose(f"SELECT string_agg({PACKED}, '') FROM ({{events}}) event", events=sql_of(events)))
    rows = np.frombuffer(packed or b"", ROW)
    series = Series.objects.filter(pk__in=np.unique(rows["labels"]).tolist()).values_list("pk", *LABELS)
    return rows, {row[0]: tuple(row[1:]) for row in series}

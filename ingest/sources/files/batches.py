"""Hands an import's events to the intake, and traces each rejection back to its line."""

from collections import deque
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing import get_context

import django
import msgspec

from ingest.sources.files.summary import Source, Summary
from ingest.sources.records import Record
from ingest.usage.calls import Sender
from ingest.usage.intake import Receipt, take_in

SENDER = Sender(app="import")
BATCH_EVENTS = 2_000
BATCH_BYTES = 8 * 1024 * 1024  # Saved responses carry their text.
SMALL_IMPORT = 25  # Batches. By then, helper processes are worth the second that they take to start.

Places = list[tuple[Source, int]]


class Batches:
    def __init__(self, summary: Summary, helpers: int) -> None:
        self.summary = summary
        self.helpers = helpers
        self.pool = ProcessPoolExecutor(helpers, get_context("spawn"), django.setup) if helpers else None
        self.running: deque[tuple[Future[Receipt], Places]] = deque()
        self.events: list[bytes] = []
        self.places: Places = []
        self.size = self.sent = 0

    def add(self, source: Source, line: int, event: Record) -> None:
        self.events.append(text := msgspec.json.encode(event))
        self.places.append((source, line))
        self.size += len(text)
        if len(self.events) >= BATCH_EVENTS or self.size >= BATCH_BYTES:
            self._send()

    def finish(self) -> None:
        self._send()
        self._wait_until_running(0)
        if self.pool:
            self.pool.shutdown()

    def _send(self) -> None:
        events, places = self.events, self.places
        self.events, self.places, self.size = [], [], 0
        self.sent += 1
        if self.pool and self.sent > SMALL_IMPORT:
            self._wait_until_running(self.helpers)
            self.running.append((self.pool.submit(take_in, events, SENDER), places))
        else:
            self._count(take_in(events, SENDER), places)

    def _wait_until_running(self, at_most: int) -> None:
        while len(self.running) > at_most:
            future, places = self.running.popleft()
            self._count(future.result(), places)

    def _count(self, receipt: Receipt, places: Places) -> None:
        self.summary.stored += receipt.accepted
        self.summary.updated += receipt.updated
        self.summary.repeated += receipt.duplicates
        self.summary.warnings.update(receipt.warnings)
        for rejection in receipt.rejected:
            reason = f"{rejection.field}: {rejection.reason}" if rejection.field else rejection.reason
            self.summary.reject(*places[rejection.index], reason)

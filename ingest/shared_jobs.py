"""Periodic tasks whose backlog several workers can share."""

from contextlib import suppress
from math import inf
from threading import Lock
from time import monotonic
from typing import Any

from celery import Task
from django.dispatch import Signal
from kombu.exceptions import OperationalError

SECONDS_BETWEEN_CALLS = 1
COPIES = 2  # Of each call for help. The broker deals messages out in turn, so one may well come back to the caller.
SKIPPED = "skipped"  # The result of a run that found the job running in another thread.

# Sent by a job that has finished a step of a backlog, and goes on with the next.
progressed = Signal()


class SharedJob(Task):
    """A worker runs it in one thread at a time, so a backlog takes at most one core of each worker."""

    def __init__(self) -> None:
        self._running, self._called_at = Lock(), -inf

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._running.acquire(blocking=False):
            return SKIPPED
        try:
            return super().__call__(*args, **kwargs)
        finally:
            self._running.release()

    def note_progress(self) -> None:
        """Call it between steps, or a run that outlasts the job's allowance looks hung."""
        progressed.send(sender=self)

    def call_for_help(self) -> None:
        """Wake any idle worker now. Without the broker, this one carries on alone."""
        if monotonic() < self._called_at + SECONDS_BETWEEN_CALLS:
            return
        # The pooled connections would keep trying for six seconds.
        broker = self.app.connection_for_write(connect_timeout=1, transport_options={"max_retries": 0})
        with suppress(OperationalError, *broker.connection_errors, *broker.channel_errors), broker:
            for _ in range(COPIES):
                self.apply_async(connection=broker, expires=5, retry=False)
        self._called_at = monotonic()

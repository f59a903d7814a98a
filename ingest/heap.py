"""Returning memory to the system after heavy work."""

import ctypes
import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
from django.db import connection

M_ARENA_MAX = -8  # From glibc's malloc.h.
LOOK_SECONDS = 5
GROWTH_BYTES = 8_000_000
LONG_SECONDS = 0.5

_libc = ctypes.CDLL(None)
_forgetters: list[Callable[[], object]] = []


def release_free_memory() -> None:
    """Without this, a process and its database backend stay at the size of the largest thing that they ever did."""
    if not connection.in_atomic_block:
        connection.close()  # Its buffers never shrink, at either end. The next query opens another.
    _trim()


@contextmanager
def releasing_if_long() -> Iterator[None]:
    """A short job leaves little behind, and a new connection would cost more than the job did."""
    started = time.monotonic()
    yield
    if time.monotonic() > started + LONG_SECONDS:
        release_free_memory()


def use_one_arena() -> None:
    """glibc gives each thread a heap of its own, and never trims the end of those. Call this before threads start."""
    if hasattr(_libc, "gnu_get_libc_version"):
        _libc.mallopt(M_ARENA_MAX, 1)


def forget_when_calm(forget: Callable[[], object]) -> None:
    """Register what empties a table that only saves time. It may be called at any moment, from another thread."""
    _forgetters.append(forget)


class Shrinker:
    """Gives back what a burst has left in this process, once it uses less than `calm_share` of a core."""

    def __init__(self, calm_share: float) -> None:
        self.calm_share = calm_share
        self.size, self.cpu_seconds = _size(), time.process_time()

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def look(self) -> None:
        is_calm = time.process_time() - self.cpu_seconds < self.calm_share * LOOK_SECONDS
        self.size = min(self.size, size := _size())
        if is_calm and size > self.size + GROWTH_BYTES:
            for forget in _forgetters:
                forget()
            gc.collect()
            _trim()
            self.size = _size()
        self.cpu_seconds = time.process_time()

    def _watch(self) -> None:
        while True:
            time.sleep(LOOK_SECONDS)
            self.look()


def _size() -> int:
    return psutil.Process().memory_info().rss


def _trim() -> None:
    # glibc can be set to give memory back by itself, but diagnosis then takes twice the processor time.
    if trim := getattr(_libc, "malloc_trim", None):
        trim(0)

"""Returning memory to the system after heavy work."""

import ctypes
import threading
import time

from django.db import connection

M_ARENA_MAX = -8
TRIM_EVERY_SECONDS = 20

_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "malloc_trim")  # Other C libraries give memory back by themselves.


def release_free_memory() -> None:
    """Without this, a process and its database backend stay at the size of the largest thing that they ever did."""
    if not connection.in_atomic_block:
        connection.close()  # Its buffers never shrink, at either end. The next query opens another.
    if _is_glibc:
        _libc.malloc_trim(0)


def keep_trimmed() -> None:
    """For a process that runs long. Its threads share one heap, since a heap of their own is never trimmed whole."""

    def trim() -> None:
        while True:
            time.sleep(TRIM_EVERY_SECONDS)
            _libc.malloc_trim(0)

    if _is_glibc:
        _libc.mallopt(M_ARENA_MAX, 1)
        threading.Thread(target=trim, daemon=True).start()

"""Returning memory to the system after heavy work."""

import ctypes


def release_free_memory() -> None:
    """glibc keeps what large arrays have freed, so a process would stay at its peak. Others lack this call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)

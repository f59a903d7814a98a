"""Keeping Python's garbage collector out of the way of a start."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

RARELY = 50_000  # New objects between collections. Python's default is 700 or 2,000, by version.


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """For imports and migrations. Most objects that they make stay, so collections take long and find little."""
    usual = gc.get_threshold()
    gc.set_threshold(RARELY)
    try:
        yield
    finally:
        gc.set_threshold(*usual)

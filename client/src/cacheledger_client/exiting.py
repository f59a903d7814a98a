"""A last chance to deliver, however the process ends."""

import atexit
import multiprocessing.util
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress

from cacheledger_client.environment import setting

callbacks: list[Callable[[], None]] = []  # Run in order, and one may add another.


def call_before_exit(callback: Callable[[], None]) -> None:
    callbacks.append(callback)
    # Children of multiprocessing skip atexit, but run these.
    multiprocessing.util.Finalize(None, _run_callbacks, exitpriority=0)
    catch_sigterm()


def catch_sigterm() -> None:
    """An unhandled SIGTERM skips exit handlers, and it is how pools and containers stop. An app's own handler stays."""
    # A container's first process lives on after an unhandled SIGTERM, so its sender must too.
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL and os.getpid() != 1 and setting("SIGTERM") != "off":
        with suppress(ValueError):  # Only the main thread may set a handler.
            signal.signal(signal.SIGTERM, _terminate)


@atexit.register  # On import, so that it runs after the app's own exit handlers.
def _run_callbacks() -> None:
    # A pool signals its workers just as they get here, so the signal has to wait its turn.
    postponed: list[int] = []
    ours = signal.getsignal(signal.SIGTERM) is _terminate and threading.current_thread() is threading.main_thread()
    if ours:
        signal.signal(signal.SIGTERM, lambda number, frame: postponed.append(number))
    try:
        for callback in callbacks:
            callback()
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if postponed:
            signal.raise_signal(signal.SIGTERM)


def _terminate(number: int, frame: object) -> None:
    if signal.getsignal(number) is not _terminate:  # Chained from a later handler, which decides.
        return
    try:
        _run_callbacks()
    finally:
        signal.raise_signal(number)

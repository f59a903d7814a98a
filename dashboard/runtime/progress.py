"""Shows that a long step is still running."""

import threading
import time
from collections.abc import Callable

EVERY_SECONDS = 5.0


class Ticker:
    """Continues a line that names a step. Each tick ends a line, since a log collector shows only whole ones."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self.write = write
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._tick, daemon=True)
        self.thread.start()

    def stop(self) -> None:
        self.stopping.set()
        self.thread.join()

    def _tick(self) -> None:
        started = time.monotonic()
        while not self.stopping.wait(EVERY_SECONDS):
            self.write(f" still working after {time.monotonic() - started:.0f} s\n    ...")

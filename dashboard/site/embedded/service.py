"""A background service that runs for as long as any command uses it."""

import fcntl
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psutil

from dashboard.site.home import Home, SetupError

START_ATTEMPTS = 20  # After a crash, the old server's children take a moment to notice and leave.


class Service(ABC):
    name: str
    stop_signal = signal.SIGTERM

    def __init__(self, home: Home) -> None:
        self.home = home
        self.folder = home.private / self.name
        self.log = home.private / f"{self.name}.log"
        self._record = home.private / f"{self.name}.pid"

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def launch(self) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def answers(self) -> bool: ...

    @contextmanager
    def in_use(self) -> Iterator[Self]:
        """Users hold a shared lock, which the kernel drops even on kill -9. The last one out stops the service."""
        with (self.home.private / f"{self.name}.users").open("w") as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            try:
                self.ensure_running()
                yield self
            finally:
                with suppress(BlockingIOError):
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self.stop()

    def process(self) -> psutil.Process | None:
        """The running server, if any."""
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            pid, recorded = self._record.read_text().split(maxsplit=1)
            found = psutil.Process(int(pid))
            if found.status() != psutil.STATUS_ZOMBIE and self._identity(found) == recorded:
                return found
        return None

    def _identity(self, process: psutil.Process) -> str:
        """Tells the server from a later process with its id, and this folder from a copy. No clock change moves it."""
        return f"{process.create_time() - psutil.boot_time():.1f} {self.folder}"

    def ensure_running(self) -> None:
        with self.home.lock(self.name):
            if self._becomes_ready():
                return
            for _ in range(START_ATTEMPTS):
                self._child = self.launch()
                self._record.write_text(f"{self._child.pid} {self._identity(psutil.Process(self._child.pid))}")
                if self._becomes_ready():
                    return
                time.sleep(0.2)
        last_lines = "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])
        raise SetupError(f"The embedded {self.name} did not start. The end of {self.log}:\n{last_lines}")

    def _becomes_ready(self) -> bool:
        # No deadline: replaying the log after a crash takes as long as it takes.
        while self.process():
            if self.answers():
                return True
            time.sleep(0.03)
        return False

    def stop(self) -> None:
        if process := self.process():
            process.send_signal(self.stop_signal)
            while self.process():
                time.sleep(0.02)

    def spawn(self, command: Sequence[str | Path], **options: Any) -> subprocess.Popen[bytes]:
        """In a session of its own, so that Ctrl-C on one command does not stop it under another."""
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )

from typing import Any

from django.core.management.commands import migrate

from dashboard.runtime.collector import collecting_rarely
from dashboard.runtime.progress import Ticker
from dashboard.runtime.schema import migration_lock


class Command(migrate.Command):
    ticker: Ticker | None = None

    def handle(self, *args: Any, **options: Any) -> None:
        with migration_lock(), collecting_rarely():
            try:
                super().handle(*args, **options)
            finally:
                self._stop_ticking()

    def migration_progress_callback(self, action: str, migration: Any = None, fake: bool = False) -> None:
        self._stop_ticking()
        super().migration_progress_callback(action, migration, fake)
        if action == "apply_start" and self.verbosity:
            self.ticker = Ticker(self._show)

    def _show(self, text: str) -> None:
        self.stdout.write(text, ending="")
        self.stdout.flush()

    def _stop_ticking(self) -> None:
        if self.ticker:
            self.ticker.stop()
            self.ticker = None

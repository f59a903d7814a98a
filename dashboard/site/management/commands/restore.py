from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from dashboard.site.backup import BackupError, restore


class Command(BaseCommand):
    help = "Load a backup into the embedded database, or into DATABASE_URL."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--replace", action="store_true", help="overwrite the data that is there")

    def handle(self, *args: Any, file: Path, replace: bool, **options: Any) -> None:
        try:
            restore(file, replace)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}") from error
        except BackupError as error:
            raise CommandError(error) from error
        self.stdout.write(f"Restored {file}.")

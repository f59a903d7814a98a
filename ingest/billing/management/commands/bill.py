from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from rich.console import Console
from rich.progress import Progress

from ingest.api import plain_decimal
from ingest.billing import imports
from ingest.billing.forms import BillOptions
from ingest.billing.models import Bill, State
from ingest.command_options import add_options, check_options
from ingest.tables import TableError

ACTOR = "command line"


class Command(BaseCommand):
    help = "Import providers' bills, list them, or undo an import."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("import", help="import exports as they were downloaded")
        add.add_argument("paths", nargs="+", type=Path, metavar="FILE")
        add_options(add, BillOptions())
        add.add_argument("--replace", action="store_true", help="Go ahead even if workspaces or keys are dropped.")
        add.add_argument("--dry-run", action="store_true", help="Show what the file holds and store nothing.")
        actions.add_parser("list", help="list the uploaded bills")
        actions.add_parser("undo", help="undo an import").add_argument("id", type=int)

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "list":
            for bill in Bill.objects.all():
                self.stdout.write(f"{bill.pk:>5}  {bill.state:<9} {bill.file_name}: {summary(bill)}")
        elif action == "undo":
            self.undo(options["id"])
        else:
            check_options(form := BillOptions(options))
            for path in options["paths"]:
                self.add(path, replace=options["replace"], preview=options["dry_run"], **form.cleaned_data)

    def add(self, path: Path, **options: Any) -> None:
        console = Console(stderr=True)
        try:
            with (
                path.open("rb") as file,
                Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
            ):
                saved_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                options["exported_at"] = options["exported_at"] or saved_at.isoformat()
                task = bar.add_task("Reading", total=1)
                bill = imports.import_bill(
                    file, path.name, ACTOR, on_progress=lambda share: bar.update(task, completed=share), **options
                )
        except imports.NeedsConfirming as warning:
            raise CommandError(f"{path}: {warning} To go ahead, add --replace.") from warning
        except (TableError, OSError) as error:
            raise CommandError(f"{path}: {error}") from error
        outcome = f"Already imported as {bill}" if bill.is_repeat else f"Imported {bill}"
        self.stdout.write(f"{'Not imported' if bill.state == State.PREVIEW else outcome}: {summary(bill)}")
        for note in bill.notes:
            self.stdout.write(f"  {note}")
        if bill.state == State.PREVIEW:
            imports.undo(bill, ACTOR)

    def undo(self, pk: int) -> None:
        try:
            imports.undo(Bill.objects.get(pk=pk), ACTOR)
        except (Bill.DoesNotExist, imports.StillReading) as error:
            raise CommandError(error) from error
        self.stdout.write(f"Bill {pk} no longer counts.")


def summary(bill: Bill) -> str:
    if not bill.title:
        return bill.error or "being read"
    money = "no money" if bill.total is None else f"{plain_decimal(bill.total)} {bill.currency}"
    tokens = "".join(
        f", {count:,} {name.replace('_', ' ')} tokens" for name, count in sorted((bill.tokens or {}).items())
    )
    return f"{bill.title}, {bill.first_day} to {bill.last_day}, {money}{tokens}"

from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from rich.console import Console
from rich.progress import Progress

from ingest.command_options import add_options, check_options
from ingest.sources.files.folders import files_in
from ingest.sources.files.importer import Importer
from ingest.sources.files.summary import Summary
from ingest.sources.forms import OptionsForm
from ingest.wording import counted

ANSWERS = "It was not imported. Give --if-similar replace, or --if-similar add if these are other calls."


class Command(BaseCommand):
    help = "Import usage from files or folders: events, provider responses, Claude Code and Codex logs."
    requires_system_checks = []  # They load every page.

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="A file, plain or gzip, or a folder.")
        add_options(parser, OptionsForm())

    def handle(self, paths: list[Path], **given: Any) -> None:
        check_options(form := OptionsForm(given))
        files, name = list(_files(paths)), ", ".join(str(path.expanduser().absolute()) for path in paths)
        summary = _import(files, Importer(name, form.options, "command line", with_helper=True, any_size=True))
        self.stdout.write("\n".join(_describe(summary)))
        stopped = summary.failures + [(name, f"{question} {ANSWERS}") for name, question in summary.questions]
        if stopped:
            raise CommandError("\n".join(f"{name}: {reason}" for name, reason in stopped))
        if not summary.valid:
            raise CommandError("Every row was rejected." if summary.rejected else "No usage was found.")


def _files(paths: list[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was found in a folder."""
    for path in (path.expanduser().absolute() for path in paths):
        if path.is_dir():
            yield from ((file, True) for file in files_in(path))
        elif path.is_file():
            yield path, False
        else:
            raise CommandError(f"{path} is not a file or a folder.")


def _import(files: list[tuple[Path, bool]], importer: Importer) -> Summary:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("This file")
        for path, in_folder in progress.track(files, description="All files"):
            try:
                with progress.open(path, "rb", task_id=task) as file:
                    importer.add(file, str(path), in_folder=in_folder)
            except OSError as error:
                importer.fail(str(path), f"{error.strerror}.")
        return importer.finish()


def _describe(summary: Summary) -> Iterator[str]:
    yield (
        f"{summary.stored:,} stored, {summary.updated:,} updated, {summary.repeated:,} repeated, "
        f"{summary.rejected:,} rejected, from {counted(summary.files, 'file')}."
    )
    if summary.other_files:
        yield f"Files without usage, passed over: {summary.other_files:,}"
    yield from filter(None, [summary.dated_now, *summary.remarks])
    for group in summary.rejections_by_reason:
        yield f"Rejected in {group.source.name}, {group.places}: {group.reason}"
    if unlisted := summary.rejected - len(summary.rejections):
        yield f"Further rejected rows, not listed: {unlisted:,}"

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from dashboard.pages.arguments import add_selection, caught_up_query
from dashboard.reports.query import QueryError
from dashboard.reports.request_csv import IncompleteExport, RequestCsv
from dashboard.reports.requests import SUBSETS


class Command(BaseCommand):
    help = "Print any number of requests as CSV, each with its prices."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--only", choices=SUBSETS, help="one kind of request")
        add_selection(parser)

    def handle(self, **given: Any) -> None:
        try:
            for text in RequestCsv(caught_up_query(given), given["only"] or ""):
                self.stdout.write(text, ending="")
        except QueryError as error:
            raise CommandError(error.message) from error
        except IncompleteExport as error:
            raise CommandError(error) from error

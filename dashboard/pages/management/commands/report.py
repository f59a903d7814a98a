import csv
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.http import QueryDict

from dashboard.pages.terminal import report_text
from dashboard.reports.export import cell, report_table
from dashboard.reports.query import PARAMETERS, PERIODS, QueryError, UsageQuery
from dashboard.reports.report import build_report, report_json
from ingest.api import to_json
from ingest.rollups.jobs import catch_up, other_time_zone
from ingest.usage.models import DIMENSIONS


class Command(BaseCommand):
    help = "Print the headline figures by any dimension, as a table, JSON or CSV."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--by", "--group-by", dest="group_by", action="append", help="dimensions, with commas; default: model")
        add("--interval", choices=["hour", "day", "month"], help="a row for each")
        add("--period", choices=PERIODS, help="default: all")
        add("--from", help="a date or an instant")
        add("--to", help="a date or an instant, not included")
        add("--currency", help="default: the reporting currency")
        add("--format", choices=["table", "json", "csv"], default="table", help="default: %(default)s")
        filters = parser.add_argument_group("dimensions", "Each is a filter too, and may be repeated.")
        for dimension in DIMENSIONS:
            filters.add_argument(f"--{dimension.replace('_', '-')}", action="append", metavar="VALUE")

    def handle(self, **given: Any) -> None:
        if not (given["group_by"] or given["interval"]):
            given["group_by"] = "model"
        params = QueryDict(mutable=True)
        for name in PARAMETERS:
            if value := given[name]:
                params.setlist(name, value if isinstance(value, list) else [value])
        if zone := other_time_zone():  # Catching up would cut every day anew, behind the server's back.
            raise CommandError(f"The stored days are those of {zone}. Set CACHELEDGER_TIME_ZONE as the server has it.")
        catch_up()  # No worker may be running.
        try:
            query = UsageQuery.from_params(params, default_period="all")
            report = build_report(query, timings=given["format"] != "table")
        except QueryError as error:
            raise CommandError(error.message) from error

        if given["format"] == "json":
            self.stdout.write(to_json(report_json(query, report)).decode())
        elif given["format"] == "csv":
            rows = ([cell(value) for value in row] for row in report_table(query, report))
            csv.writer(self.stdout, lineterminator="\n").writerows(rows)
        else:
            self.stdout.write(report_text(query, report))

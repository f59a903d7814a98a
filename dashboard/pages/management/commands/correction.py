from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from dashboard.corrections.serializers import OrderSerializer, first_fault
from dashboard.pages.arguments import add_filters, params_of, refuse_other_time_zone
from dashboard.pages.corrections.wording import change_text, preview_notes, selection_text
from dashboard.reports.numbers import money, number
from ingest.corrections import jobs, orders
from ingest.usage.models import Correction
from ingest.wording import counted

ACTOR = "command line"


class Command(BaseCommand):
    help = "Delete or relabel stored usage, list such corrections, or undo one."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        for action in Correction.Action.values:
            order = actions.add_parser(
                action, help=f"{action} the requests that match every option", allow_abbrev=False
            )
            if action == Correction.Action.RELABEL:
                order.add_argument("--set", action="append", required=True, metavar="LABEL=VALUE", help="repeatable")
            order.add_argument("--id", dest="ids", action="append", metavar="ID", help="a request's id; repeatable")
            order.add_argument("--import-id", help="the number of an import")
            order.add_argument("--reason", default="", help="kept for the auditor")
            order.add_argument("--yes", action="store_true", help="go ahead; without it, the requests are only shown")
            add_filters(order)
        actions.add_parser("list", help="list the corrections")
        actions.add_parser("undo", help="undo a correction").add_argument("id", type=int)

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        refuse_other_time_zone()
        try:
            if action == "list":
                for each in Correction.objects.all():
                    what = f"{change_text(each)}: {selection_text(each.select)}"
                    self.stdout.write(
                        f"{each.pk:>5}  {each.state:<8} {number(each.requests):>10}  {what} ({each.reason})"
                    )
            elif action == "undo":
                self.undo(options["id"])
            else:
                self.correct(action, options)
        except orders.Refused as refusal:
            raise CommandError(refusal) from refusal

    def correct(self, action: str, options: dict[str, Any]) -> None:
        pairs = [text.partition("=") for text in options.get("set") or ()]
        if not all(sign for _, sign, _ in pairs):
            raise CommandError("Write --set as LABEL=VALUE, such as environment=staging.")
        # An empty option, as from a variable that is not set, must be refused and not left out.
        select = dict(params_of(options).lists())
        select |= {name: options[name] for name in ("from", "to", "ids", "import_id") if options[name] is not None}
        labels = {name: value for name, _, value in pairs}
        given = {"action": action, "select": select, "set": labels, "reason": options["reason"]}
        order = OrderSerializer(data=given, context={"dry_run": not options["yes"]})
        if not order.is_valid():
            raise CommandError(": ".join(first_fault(order.errors)).removeprefix("detail: "))

        preview = orders.checked_preview(order.validated_data["criteria"])
        lines = [f"Selected: {counted(preview.total.requests, 'request')} that cost {money(preview.cost)}."]
        self.stdout.write("\n".join(lines + preview_notes(preview)))
        if options["yes"]:
            correction = self.finished(orders.submit(ACTOR, **order.validated_data))
            self.stdout.write(f"Done. To take it back: cacheledger correction undo {correction.pk}")
        else:
            self.stdout.write("Nothing has changed. To go ahead, add --yes and a --reason.")

    def undo(self, pk: int) -> None:
        if not (correction := Correction.objects.filter(pk=pk).first()):
            raise CommandError(f"There is no correction {pk}.")
        orders.undo(ACTOR, correction)
        self.finished(correction)
        self.stdout.write(f"Put back {number(correction.restored)} of {counted(correction.changed, 'request')}.")

    def finished(self, correction: Correction) -> Correction:
        """It takes steps itself, since no worker may be running. If it is interrupted, a worker goes on."""
        jobs.catch_up()
        correction.refresh_from_db()
        return correction

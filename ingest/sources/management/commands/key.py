from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from ingest.sources.forms import KeyForm
from ingest.usage.models import Scope


class Command(BaseCommand):
    help = "Create an API key and print it."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        create = parser.add_subparsers(required=True).add_parser("create", help=self.help)
        create.add_argument("name", help="an event without an app is listed under this name")
        create.add_argument("--scope", choices=Scope.values, default=Scope.INGEST.value, help="default: %(default)s")
        create.add_argument("--app", default="", help="accept events of this app only")
        create.add_argument("--tenant-group", default="", help="accept events of this tenant group only")
        create.add_argument(
            "--team",
            dest="teams",
            action="append",
            metavar="NAME",
            help="limit it to a team; may be repeated",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        form = KeyForm(options)
        if not form.is_valid():
            raise CommandError(" ".join(f"{field}: {texts[0]}" for field, texts in form.errors.items()))
        self.stdout.write(form.instance.issue("command line"))

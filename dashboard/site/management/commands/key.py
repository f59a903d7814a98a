from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from ingest.usage.models.keys import ApiKey, Scope


class Command(BaseCommand):
    help = "Create an API key and print it."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        create = parser.add_subparsers(required=True).add_parser("create", help=self.help)
        create.add_argument("name", help="events that name no app take this name")
        create.add_argument("--scope", choices=Scope.values, default=Scope.INGEST.value, help="default: %(default)s")
        create.add_argument("--app", default="", help="accept events of this app only")
        create.add_argument("--tenant-group", default="", help="accept events of this tenant group only")

    def handle(self, *args: Any, name: str, scope: str, app: str, tenant_group: str, **options: Any) -> None:
        try:
            self.stdout.write(ApiKey(name=name, scope=scope, app=app, tenant_group=tenant_group).issue("command line"))
        except ValidationError as error:
            raise CommandError(
                " ".join(f"{field}: {texts[0]}" for field, texts in error.message_dict.items())
            ) from error

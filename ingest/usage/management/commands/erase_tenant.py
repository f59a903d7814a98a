from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from ingest.usage.erasure import erase_tenant
from ingest.wording import counted


class Command(BaseCommand):
    help = "Erase a tenant's identifiers from every event, and keep the totals."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("tenant", help="exactly as apps send it")

    def handle(self, *args: Any, tenant: str, **options: Any) -> None:
        if (count := erase_tenant(tenant, "command line")) is None:
            raise CommandError("No event has this tenant. The name must match exactly, letter case included.")
        self.stdout.write(f"Erased the tenant's identifiers from {counted(count, 'event')}.")

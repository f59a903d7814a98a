"""The `cacheledger` command: Django's command line, with the embedded database running around it."""

import atexit
import gc
import os
import sys
from contextlib import nullcontext

from dashboard.runtime.collector import collecting_rarely
from dashboard.runtime.home import Home, SetupError

# Each command's own `help`, repeated here because importing the commands would make --help wait for Django.
COMMANDS = {
    "backup": "Write everything to one file. It is safe while the server runs.",
    "bill": "Import providers' bills, list them, or undo an import.",
    "correction": "Delete or relabel stored usage, list such corrections, or undo one.",
    "demo": "Serve an example company, kept apart from real data.",
    "erase_tenant": "Erase a tenant's identifiers from every event, and keep the totals.",
    "export": "Print any number of requests as CSV, each with its prices.",
    "import": "Import usage from files or folders: events, provider responses, Claude Code and Codex logs.",
    "imports": "List the latest usage imports, or undo some.",
    "key": "Create an API key and print it.",
    "report": "Print the headline figures by any dimension, as a table, JSON or CSV.",
    "restore": "Load a backup into the embedded database, or into DATABASE_URL.",
    "serve": "Run the web server, the workers and the clock.",
    "user": "Add a user, or print a link with which one chooses a new password.",
}
WITHOUT_DATABASE = {"help", "check", "spectacular", "collectstatic", "findstatic", "diffsettings"}
MIGRATE_THEMSELVES = {"demo", "restore"}
NOT_FOR_THE_DEMO = (
    "DATABASE_URL",
    "CELERY_BROKER_URL",
    "CACHELEDGER_BASE_URL",
    "CACHELEDGER_HEARTBEAT_URL",
    "CACHELEDGER_OIDC_ISSUER",
    "CACHELEDGER_CURRENCY",  # The example company has no exchange rates.
    "CACHELEDGER_RETENTION_DAYS",
)


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"]):
        print(usage())
        return
    if arguments in (["--version"], ["version"]):
        from importlib.metadata import version

        print(version("cacheledger"))
        return
    from django.core.exceptions import ImproperlyConfigured

    atexit.register(gc.freeze)  # Python would otherwise walk through every object several times on its way out.
    try:
        run(arguments)
    except (SetupError, ImproperlyConfigured, PermissionError) as error:
        sys.exit(f"cacheledger: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


@collecting_rarely()
def load_django() -> None:
    import django

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.site.settings")
    django.setup()
    gc.freeze()  # Modules stay for good, so later collections need not look at them.


def run(arguments: list[str]) -> None:
    command = arguments[0]
    if command == "demo":
        keep_apart_from_real_data()
    load_django()
    # Imported late, so that --help does not wait for them.
    from django.conf import settings
    from django.core.management import execute_from_command_line, get_commands
    from django.db import OperationalError

    from dashboard.runtime.embedded.postgres import Postgres

    uses_database = command in get_commands().keys() - WITHOUT_DATABASE and not {"-h", "--help"} & set(arguments)
    embedded = uses_database and settings.EMBEDDED_DATABASE
    with Postgres(Home.current()).in_use() if embedded else nullcontext():
        try:
            if uses_database and command in COMMANDS.keys() - MIGRATE_THEMSELVES:
                from dashboard.runtime.schema import migrate

                migrate()
            execute_from_command_line(["cacheledger", *arguments])
        except OperationalError as error:
            raise SetupError(f"The database is unavailable: {error}") from error


def keep_apart_from_real_data() -> None:
    os.environ.update(CACHELEDGER_HOME=str(Home.current().path / "demo"), CACHELEDGER_DEMO="true")
    for name in NOT_FOR_THE_DEMO:
        os.environ.pop(name, None)
        os.environ.pop(f"{name}_FILE", None)


def usage() -> str:
    commands = "\n".join(f"  {name:<14}{summary}" for name, summary in COMMANDS.items())
    return (
        f"Usage: cacheledger COMMAND [OPTIONS]\n\nCommands:\n{commands}\n\n"
        "`cacheledger COMMAND --help` describes one, and `cacheledger help` adds Django's own.\n"
        f"Without DATABASE_URL, data is kept in CACHELEDGER_HOME ({Home.current().path})."
    )

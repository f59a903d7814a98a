"""Each command on a stored history, and repricing all of it, with the server running."""

import json
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from bench import harness
from bench.file_import import write_events
from tests.support.services import Installation

EVENTS, IMPORTED = 10_000_000, 10_000


def timed_run(installation, *arguments, name=None):
    started = time.perf_counter()
    lines = installation.run(*arguments, timeout=3_600).stdout.count("\n")
    harness.show(
        f"cacheledger {name or ' '.join(arguments)}", f"{time.perf_counter() - started:.1f} s, {lines:,} lines"
    )


def main():
    options = harness.parser(__doc__).parse_args()
    with harness.serving() as server, tempfile.TemporaryDirectory() as folder:
        server.load(int(EVENTS * options.scale), options.seed)
        events, backup = Path(folder, "events.jsonl"), Path(folder, "backup.zip")
        write_events(events, IMPORTED, options.seed + 1, with_ids=True)
        timed_run(server, "report", "--period=90d", "--by=prompt,region")
        timed_run(server, "export", "--period=7d")
        timed_run(server, "key", "create", "timed", "--scope=read")
        timed_run(server, "bill", "list")
        timed_run(server, "import", events, name=f"import, {IMPORTED:,} events")
        timed_run(server, "erase_tenant", json.loads(events.read_text().partition("\n")[0])["tenant"])
        server.rest()
        timed_run(server, "backup", backup, name="backup")
        timed_run(Installation(Path(folder, "restored")), "restore", backup, name="restore")

        since = datetime.now(UTC) - timedelta(days=100)
        with harness.timed("A discount from one provider, until 90 days are repriced"):
            discount = {"provider": "anthropic", "percent": 10, "effective_from": since}
            server.request("POST", "/api/v1/discounts", msgspec.json.encode(discount))
            server.settle()


if __name__ == "__main__":
    main()

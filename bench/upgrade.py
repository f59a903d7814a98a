"""Upgrades a copy of a released home with `serve`: the time until it takes events, and whether the figures agree.

The release's own server gives the figures from before. If the home does not exist, that server first stores a history
in it, which takes about 10 minutes.
"""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import httpx

from bench.harness import Server, home, parser, scalar, show, timed  # isort: skip
from django.db import connection

from tests.support.services import wait_for

BUILD = "from bench.harness import serving\nwith serving() as server: server.load({count}, {seed})"
METRICS = [
    {"interval": "month"},
    {"interval": "day", "group_by": "tenant_group"},
    {"group_by": "provider,model"},
    {"group_by": "app,prompt,prompt_version"},
    {"group_by": "region,account"},
    {"group_by": "environment,model,prompt,region,tenant_group"},
]
COLUMNS = """
    SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
    WHERE attrelid = 'usage_event'::regclass AND attnum > 0 AND NOT attisdropped
"""
CHECKSUM = "SELECT ARRAY[count(*), bit_xor(hash_record_extended(ROW({}), 0))] FROM {} WHERE timestamp >= '{}'"


def at_release(checkout):
    return {"PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "client")])}


def build(folder, checkout, count, seed):
    variables = os.environ | at_release(checkout) | {"BENCH_HOME": str(folder)}
    del variables["DJANGO_SETTINGS_MODULE"]
    subprocess.run(
        [sys.executable, "-c", BUILD.format(count=count, seed=seed)], cwd=checkout, env=variables, check=True
    )


def copy_home(folder):
    if (folder / "private/postgres/postmaster.pid").exists():
        sys.exit(f"Stop the server of {folder} first.")
    if "BENCH_HOME" in os.environ:
        sys.exit("Unset BENCH_HOME: the upgrade runs on a temporary copy.")
    shutil.copytree(folder, home, dirs_exist_ok=True)


def empty_file_cache():
    """As after a restart of the machine, which is the slower case."""
    for path in Path(home).rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def figures(server, days):
    """Each figure of each answer, by the question and its place in the answer."""

    def leaves(value, path):
        if not isinstance(value, dict | list):
            yield path, value
            return
        for name, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, (*path, name))

    answers = {str(question): server.get("metrics", **days, **question) for question in METRICS}
    return dict(leaves({name: [answer["totals"], *answer["rows"]] for name, answer in answers.items()}, ()))


def checksums(columns, first_day):
    tables = {"usage_event": columns, "usage_knownid": "key, timestamp"}
    return [scalar(CHECKSUM.format(names, table, f"{first_day} 00:00Z")) for table, names in tables.items()]


def watch_start(server, event):
    """Post the event until it is accepted. Returns the moments of the start, of each line printed, and of the end."""
    moments, lines = [time.perf_counter()], 0

    def is_accepted():
        nonlocal lines
        if (printed := server.log.read_text().count("\n")) > lines:
            moments.append(time.perf_counter())
            lines = printed
        with suppress(httpx.ConnectError):
            return api.post("events", json=event).raise_for_status().json()["accepted"]
        return False

    with httpx.Client(base_url=f"{server.url}/api/v1/", headers=server.headers, timeout=300) as api:
        wait_for(is_accepted, seconds=300)
    return [*moments, time.perf_counter()]


def compare(before, after):
    """Returns whether sums and money are the same. Percentiles may move, since they come from sketches."""
    percentiles = {path for path in before if path[-1].endswith("_ms") and before[path] and after.get(path)}
    money = {path for path, value in before.items() if isinstance(value, str) and is_number(value)}
    changed = [path for path in before.keys() - percentiles if before[path] != after.get(path, "absent")]
    for name, paths in (("Labels, sums and ratios", before.keys() - percentiles - money), ("Amounts of money", money)):
        show(f"{name} that differ", f"{len(paths.intersection(changed)):,} of {len(paths):,}")
    for path in sorted(changed, key=str)[:10]:
        print(f"  {path} was {before[path]!r} and is {after.get(path, 'absent')!r}")
    shifts = [abs(after[path] / before[path] - 1) for path in percentiles]
    show("Percentiles that differ", f"{sum(map(bool, shifts)):,} of {len(shifts):,}; by at most {max(shifts):.2%}")
    return not changed


def is_number(text):
    with suppress(ArithmeticError):
        return Decimal(text).is_finite()


def main(folder, checkout, until_rest):
    copy_home(folder)
    released, server = Server(home, **at_release(checkout)), Server(home)
    released.program = (sys.executable, checkout / "manage.py")
    with released.serving():
        released.use_key(released.run("key", "create", "upgrade", "--scope=admin").stdout.strip())
        first, last = (scalar(f"SELECT {edge}(timestamp) FROM usage_event").date() for edge in ("min", "max"))
        days, columns = {"from": first - timedelta(days=1), "to": last + timedelta(days=2)}, scalar(COLUMNS)
        before, stored = figures(released, days), checksums(columns, days["from"])
        show("Events in the released home", f"{stored[0][0]:,}")
        connection.close()
    empty_file_cache()

    # Dated before the history, so that it changes none of the figures.
    event = {"id": "upgrade", "provider": "openai", "model": "gpt-5", "tokens": {"input": 1}}
    event["timestamp"] = f"{first - timedelta(days=3)}T00:00:00Z"
    server.use_key(released.key)
    server.log.write_text("")
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch_start, server, event)
        with server.serving():
            moments = watching.result()
            print(server.log.read_text())
            show("From the start of serve until a POST is accepted", f"{moments[-1] - moments[0]:.1f} s")
            show("The longest wait for a line of output", f"{max(b - a for a, b in pairwise(moments)):.1f} s")
            with timed("Then until the rollups are up to date"):
                server.settle()
            agrees = compare(before, figures(server, days))
            is_whole = checksums(columns, days["from"]) == stored
            show("Every stored event and id is unchanged", "yes" if is_whole else "NO")
            if until_rest:
                server.rest()
                show("From the start until every job is done", f"{time.perf_counter() - moments[0]:.0f} s")
            connection.close()
    return agrees and is_whole


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("home", type=Path, help="of the release; it is left as it is")
    arguments.add_argument("checkout", type=Path, help="of the release's code")
    arguments.add_argument("--until-rest", action="store_true", help="also time the jobs that go over the history")
    options = arguments.parse_args()
    folder, checkout = options.home.resolve(), options.checkout.resolve()
    if not folder.exists():
        build(folder, checkout, int(10_000_000 * options.scale), options.seed)
    sys.exit(not main(folder, checkout, options.until_rest))

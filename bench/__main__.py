"""Every speed benchmark in one run: those that depend on the stored history at each size, and then the others."""

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

FULL_SIZE = 10_000_000
ON_THE_HISTORY = ("browser", "diagnosis", "alerts", "commands")
ON_THEIR_OWN = ("otlp", "chains", "file_import", "bills", "month_end", "neighbours", "corrections", "workers")


def run(name, *options, **environment):
    print(f"\n== {name} {' '.join(map(str, options))}", flush=True)
    command = [sys.executable, "-m", f"bench.{name}", *map(str, options)]
    if subprocess.run(command, env=os.environ | environment).returncode:
        failed.append(name)


def on_a_history(size, seed):
    """Returns the p95 of each page."""
    with tempfile.TemporaryDirectory(prefix="cacheledger-bench-") as home:
        results, scale = Path(home, "pages.json"), f"--scale={size / FULL_SIZE}"
        run("pages", scale, f"--seed={seed}", f"--save={results}", BENCH_HOME=home)
        run("startup", BENCH_HOME=home)
        for number, name in enumerate(ON_THE_HISTORY, start=1):
            run(name, scale, f"--seed={seed + 10 * number}", BENCH_HOME=home)
        run("ingest", f"--scale={max(size / FULL_SIZE, 0.1)}", f"--seed={seed + 100}", BENCH_HOME=home)
        return json.loads(results.read_text())


def print_pages(by_size):
    columns = {f"{size:,} {state}": times for size, passes in by_size.items() for state, times in passes.items()}
    print(f"\n{'p95 in ms':<64}", *(f"{heading:>16}" for heading in columns))
    for page in dict.fromkeys(page for times in columns.values() for page in times):
        print(
            f"{page[:63]:<64}", *(f"{times[page]:16.0f}" if page in times else " " * 16 for times in columns.values())
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000, FULL_SIZE], help="in events")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a new one each run")
    options, failed = parser.parse_args(), []
    os.environ.pop("BENCH_HOME", None)
    print_pages({size: on_a_history(size, options.seed) for size in options.sizes})
    scale = f"--scale={max(options.sizes) / FULL_SIZE}"
    for name in ON_THEIR_OWN:
        run(name, scale, f"--seed={options.seed}")
    run("client")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)

"""How long the commands take to start, and the memory of an idle server. BENCH_HOME names a home with data."""

import time

import psutil

from bench.harness import home, show, timed
from tests.support.services import Installation

SETTLE_SECONDS = 15  # Every frequent job has run by then.


def memory(server):
    supervisor = psutil.Process(server.process.pid)
    return sum(process.memory_full_info().pss for process in (supervisor, *supervisor.children(recursive=True)))


def start(server, name, command):
    started = time.perf_counter()
    with server.serving(command):
        show(name, f"{time.perf_counter() - started:.1f} s")
        time.sleep(SETTLE_SECONDS)
        show("  all its processes, PostgreSQL and Valkey included", f"{memory(server) / 1e6:.0f} MB PSS")


if __name__ == "__main__":
    server = Installation(home)
    with timed("cacheledger --help"):
        server.run("--help")
    server.run("migrate")
    start(server, "serve, until it answers", "serve")
    start(server, "demo, until its link is printed", "demo")

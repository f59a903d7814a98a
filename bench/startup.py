"""How long the commands take to start, and the memory of an idle server. BENCH_HOME names a home with data."""

import time

from bench.harness import Server, home, show, timed

SETTLE_SECONDS = 15  # Every frequent job has run by then.


def start(server, name, command):
    started = time.perf_counter()
    with server.serving(command):
        show(name, f"{time.perf_counter() - started:.1f} s")
        time.sleep(SETTLE_SECONDS)
        show("  all its processes, PostgreSQL and Valkey included", server.memory())


if __name__ == "__main__":
    server = Server(home)
    with timed("cacheledger --help"):
        server.run("--help")
    server.run("migrate")
    start(server, "serve, until it answers", "serve")
    start(server, "demo, until its link is printed", "demo")

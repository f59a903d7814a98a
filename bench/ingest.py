"""Intake through POST /api/v1/events with every job running: batches, single events, freshness, disk and memory.

It needs the dependency group `bench`.
"""

import copy
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import msgspec

from bench.harness import (  # isort: skip
    ALL_JUDGED,
    BATCH,
    CAUGHT_UP,
    fleet_batches,
    parser,
    percentile,
    scalar,
    serving,
    show,
    timed,
)
from django.db import connection

from bench import clickhouse
from bench.memory import show_memory
from tests.support.services import free_port, wait_for

CLIENTS = 4
BARE_CLIENTS = 8  # Nothing evens out the bare view's processes.
TABLE_BYTES = """
    SELECT sum(pg_total_relation_size(oid)) FROM pg_class
    WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
"""
BARE_TABLE = """
    CREATE TABLE bench_bare (
        at timestamptz, series int, input int, cache_read int, cache_write int, output int, ttft_ms real,
        latency_ms real, id text, tenant text, session text, prefix text, PRIMARY KEY (id, at)
    )
"""


def requests_counted(server):
    return server.get("metrics", period="24h", app="bench")["totals"]["requests"]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def bare_rate(server, bodies):
    """Events a second through bench.bare, served as the product is."""
    bare = copy.copy(server)
    bare.port = free_port()
    command = ["-m", "granian", "--interface=wsgi", "--workers=2", "--blocking-threads=4", "--log-level=error"]
    connection.cursor().execute(BARE_TABLE)
    with subprocess.Popen([sys.executable, *command, f"--port={bare.port}", "bench.bare:application"]) as process:
        try:
            wait_for(lambda: is_listening(bare.port))
            bare.post_all(bodies[:20])
            seconds = bare.post_all(bodies[20:], BARE_CLIENTS)
            return (scalar("SELECT count(*) FROM bench_bare") - 20 * BATCH) / seconds
        finally:
            process.terminate()
            connection.cursor().execute("DROP TABLE bench_bare; CHECKPOINT")


def batches(server, count, seed):
    bodies = list(fleet_batches(count, timedelta(hours=1), seed))
    peers = {"A bare validate-and-COPY view": bare_rate(server, bodies), "ClickHouse": clickhouse.intake_rate(bodies)}
    events, size = scalar("SELECT count(*) FROM usage_event"), scalar(TABLE_BYTES)
    started = time.perf_counter()
    seconds = server.post_all(bodies, CLIENTS)
    server.settle()
    stored = scalar("SELECT count(*) FROM usage_event") - events
    show(f"Batches of {BATCH:,}, {len(bodies[0]) // BATCH} bytes an event", f"{stored / seconds:,.0f} events/s")
    for name, rate in peers.items():
        show(name, f"{rate:,.0f} events/s; the product has {stored / seconds / rate:.0%}")
    show("Rollups caught up after the last answer", f"{time.perf_counter() - started - seconds:.1f} s")
    server.rest()
    show("Stored, with indexes, rollups and diagnosis", f"{(scalar(TABLE_BYTES) - size) / stored:.0f} bytes an event")
    repeats = bodies[: len(bodies) // 10 + 1]
    show("The same batches again, all repeats", f"{len(repeats) * BATCH / server.post_all(repeats):,.0f} events/s")


def singles(server, count, seed):
    bodies = [body[1:-1] for body in fleet_batches(count, timedelta(minutes=5), seed, size=1)]
    show("Single events, 8 clients", f"{count / server.post_all(bodies, clients=8):,.0f} POSTs/s")
    server.settle()


def combinations(server, count, seed):
    """Each event has labels of its own, though no label has too many values."""

    def event(number):
        labels = {
            "app": f"wide-{number % 10}",
            "prompt": f"p{number // 10 % 100}",
            "tenant_group": f"g{number // 1000}",
        }
        return labels | {"id": f"{seed}-{number}", "provider": "openai", "model": "gpt-5", "tokens": {"input": 1}}

    bodies = [msgspec.json.encode([event(n) for n in range(at, at + BATCH)]) for at in range(0, count, BATCH)]
    series, seconds = scalar("SELECT count(*) FROM usage_series"), server.post_all(bodies, CLIENTS)
    made = scalar("SELECT count(*) FROM usage_series") - series
    show(f"{made:,} new label combinations", f"{made / seconds:,.0f} events/s; {server.memory()}")
    server.rest()
    more = [msgspec.json.encode(event(len(bodies) * BATCH + n)) for n in range(100)]
    show("One more, in a POST of its own", f"{server.post_all(more, clients=1) / len(more) * 1000:.1f} ms")
    memory(server)


def memory(server):
    show("Memory just afterwards", server.memory())
    time.sleep(60)
    show_memory(server, "Memory a minute later")


def burst(server, count, seed):
    """The minute starts at the last answer, whatever the jobs still have to do."""
    bodies = list(fleet_batches(count, timedelta(hours=1), seed))
    used = server.processor_seconds()
    seconds = server.post_all(bodies, CLIENTS)
    used = server.processor_seconds() - used
    show(
        f"Batches of {BATCH:,}", f"{count / seconds:,.0f} events/s; {used / count * 1e6:.1f} µs of processor time each"
    )
    memory(server)
    if not scalar(f"{CAUGHT_UP} AND {ALL_JUDGED}"):
        with timed("The jobs were still working, and went on for"):
            server.rest()
        memory(server)


def freshness(server, rate, seconds, seed):
    """From sending a marked event to seeing it in /metrics, while others arrive at a steady rate."""
    bodies = list(fleet_batches(rate * seconds, timedelta(minutes=2), seed, size=rate // 10))

    def paced():
        started = time.monotonic()
        for number, body in enumerate(bodies):
            time.sleep(max(0, started + number / 10 - time.monotonic()))
            yield body

    delays = []
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(server.post_all, paced())
        while not load.done():
            before, sent = requests_counted(server), time.perf_counter()
            marked = {"id": str(time.time_ns()), "provider": "openai", "model": "gpt-5", "tokens": {"input": 1}}
            server.request("POST", "/api/v1/events", msgspec.json.encode(marked))
            while requests_counted(server) == before:
                time.sleep(0.1)
            delays.append(time.perf_counter() - sent)
    steady = rate * seconds / load.result()
    show(f"Event to figure at {steady:,.0f} events/s", f"p95 {percentile(delays, 95):.1f} s, worst {max(delays):.1f} s")


def everything(server, scale, seed):
    batches(server, int(2_000_000 * scale), seed + 1)
    memory(server)
    singles(server, int(20_000 * scale), seed + 2)
    freshness(server, 5_000, max(6, int(40 * scale)), seed + 3)
    combinations(server, int(100_000 * scale), seed + 4)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only-memory", action="store_true", help="one burst of batches, and the memory after it")
    options = arguments.parse_args()
    with serving() as server:
        server.post_all(fleet_batches(20_000, timedelta(hours=1), options.seed))
        server.rest()
        if options.only_memory:
            burst(server, int(2_000_000 * options.scale), options.seed + 1)
        else:
            everything(server, options.scale, options.seed)

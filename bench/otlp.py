"""Priced spans stored per second over OTLP/HTTP, beside MLflow's tracing server on the same spans.

MLflow needs a virtual environment of its own, with `mlflow` and `psycopg2-binary`. Name its program with --mlflow.
"""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from random import Random

import httpx
import psutil
import psycopg
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bench import harness
from tests.support.services import free_port, wait_for

SPANS, BATCH, SENDERS = 100_000, 500, 4
PROTOBUF = "application/x-protobuf"
MODELS = ("claude-sonnet-4-5", "claude-haiku-4-5", "claude-opus-4-5")


def requests(count, seed):
    """One root span a trace, with no text, spread over 90 days."""
    dice, now = Random(seed), datetime.now(UTC)
    starts = iter(sorted((now - timedelta(days=90 * dice.random())).timestamp() for _ in range(count)))
    while batch := list(islice(starts, BATCH)):
        request = ExportTraceServiceRequest()
        spans = request.resource_spans.add().scope_spans.add().spans
        for start in batch:
            span = spans.add(name="chat", trace_id=dice.randbytes(16), span_id=dice.randbytes(8))
            span.start_time_unix_nano, span.end_time_unix_nano = int(start * 1e9), int((start + 2) * 1e9)
            for key, value in attributes(dice).items():
                span.attributes.add(key=key, value={"int_value" if isinstance(value, int) else "string_value": value})
        yield request.SerializeToString()


def attributes(dice):
    read, write, model = dice.randrange(20_000), dice.randrange(2_000), dice.choice(MODELS)
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": model,
        "gen_ai.response.model": model,
        "gen_ai.response.id": f"msg_{dice.randbytes(12).hex()}",
        "gen_ai.usage.input_tokens": read + write + dice.randrange(1, 500),
        "gen_ai.usage.cache_read.input_tokens": read,
        "gen_ai.usage.cache_creation.input_tokens": write,
        "gen_ai.usage.output_tokens": dice.randrange(1, 900),
    }


def cacheledger_rate(server, warm_up, bodies, count):
    """The clock runs until every span is in the priced figures."""
    server.post_all(warm_up, SENDERS, "/v1/traces", PROTOBUF)
    server.settle()
    before = server.get("metrics", period="all")["totals"]["requests"]
    started = time.perf_counter()
    committed = server.post_all(bodies, SENDERS, "/v1/traces", PROTOBUF)
    server.settle()
    seconds = time.perf_counter() - started
    totals = server.get("metrics", period="all")["totals"]
    assert (totals["requests"] - before, totals["unpriced_requests"]) == (count, 0), totals
    harness.show("CacheLedger, spans committed", f"{count / committed:,.0f}/s")
    return count / seconds


@contextmanager
def mlflow_server(program):
    """On CacheLedger's PostgreSQL, with two workers and nothing that reaches the network."""
    connection = harness.connection
    connection.cursor().execute("DROP DATABASE IF EXISTS mlflow")
    connection.cursor().execute("CREATE DATABASE mlflow")
    info, port = connection.connection.info, free_port()
    database = f"://{info.user}@/mlflow?host={info.host}&port={info.port}"
    offline = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    options = [
        "--host=127.0.0.1",
        f"--port={port}",
        "--workers=2",
        f"--backend-store-uri=postgresql+psycopg2{database}",
    ]
    with (Path(harness.home) / "mlflow.log").open("w") as log:
        process = psutil.Popen(
            [program.absolute(), "server", *options],
            env=os.environ | offline | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            cwd=harness.home,
            stdout=log,
            stderr=subprocess.STDOUT,
        )

    def is_up():
        assert process.poll() is None, Path(log.name).read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success

    try:
        wait_for(is_up, seconds=180)
        yield f"http://127.0.0.1:{port}", f"postgresql{database}"
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                member.kill()


def mlflow_rate(program, warm_up, bodies, count):
    with mlflow_server(program) as (url, database), ThreadPoolExecutor(SENDERS) as senders:
        headers = {"Content-Type": PROTOBUF, "x-mlflow-experiment-id": "0"}

        def post(body):
            httpx.post(f"{url}/v1/traces", content=body, headers=headers, timeout=600).raise_for_status()

        list(senders.map(post, warm_up))
        with psycopg.connect(database, autocommit=True) as connection:
            connection.execute("ANALYZE")
            [(before,)] = connection.execute("SELECT count(*) FROM spans")
            started = time.perf_counter()
            list(senders.map(post, bodies))
            seconds = time.perf_counter() - started
            [(after,)] = connection.execute("SELECT count(*) FROM spans")
    assert after - before == count
    return count / seconds


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--mlflow", type=Path, help="the mlflow program; without it, only CacheLedger is timed")
    options = parser.parse_args()
    count = int(SPANS * options.scale)
    warm_up, bodies = list(requests(2_000, f"warm-up {options.seed}")), list(requests(count, options.seed))
    with harness.serving() as server:
        ours = cacheledger_rate(server, warm_up, bodies, count)
        harness.show(f"CacheLedger, {count:,} spans committed and priced", f"{ours:,.0f}/s")
        if options.mlflow:
            theirs = mlflow_rate(options.mlflow, warm_up, bodies, count)
            harness.show("MLflow, the same spans", f"{theirs:,.0f}/s")
            harness.show("Ratio", f"{ours / theirs:.1f}")


if __name__ == "__main__":
    main()

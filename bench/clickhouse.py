"""Three questions, asked of ClickHouse and of the API on the same events. It needs the dependency group `bench`.

ClickHouse runs in this process and is given every advantage: it has no HTTP, validation or rollups, each cost comes
worked out as a float, its parts are merged beforehand, and it does not look for repeats while it reads.
"""

import json
import math
import statistics
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from chdb.session import Session

from bench.harness import parser, serving, show  # isort: skip
from django.conf import settings
from django.http import QueryDict

from dashboard.customers import jobs as customers
from dashboard.diagnosis.pricing import Price
from dashboard.reports.query import UsageQuery
from ingest import calendar
from ingest.db import binary_cursor, compose, planner_settings
from ingest.formats.tokens import METERS
from ingest.prices.models import RateCard
from ingest.rollups.pricing import with_rate_card
from ingest.usage.access import FULL_ACCESS
from ingest.usage.event_query import EventQuery
from ingest.usage.models import Series
from ingest.usage.models.events import MEASURED_COLUMNS

LABELS = ("provider", "model", "app", "environment", "prompt", "prompt_version", "tenant_group", "region", "cache_ttl")
TABLE = f"""
    CREATE TABLE events (
        id String, timestamp DateTime64(3, 'UTC'), {", ".join(f"{label} LowCardinality(String)" for label in LABELS)},
        tenant String, session String, prefix String, prefix_tokens UInt32, prefix_scope LowCardinality(String),
        segments Map(String, String), ttft_ms Nullable(Float32), latency_ms Nullable(Float32),
        quality Nullable(Float32), status LowCardinality(String), usage String,
        {", ".join(f"{meter} UInt32" for meter in METERS)}, cost Float64
    ) ENGINE = ReplacingMergeTree ORDER BY (toDate(timestamp), id) SETTINGS fsync_after_insert = 1
"""
EXPORT = f"""
    COPY (
        SELECT request_id, (date_part('epoch', "timestamp") * 1e6)::bigint, series_id, card, tenant, ttft_ms,
            {", ".join(METERS)}
        FROM ({{events}}) event
    ) TO STDOUT
"""
EXPORTED = "id String, at Int64, series Int64, card Int64, tenant String, ttft_ms Nullable(Float32), " + ", ".join(
    f"{meter} UInt32" for meter in METERS
)
IMPORT = f"""
    INSERT INTO events (id, timestamp, tenant, ttft_ms, {", ".join((*LABELS, *METERS))}, cost)
    SELECT id, fromUnixTimestamp64Milli(intDiv(at, 1000)),
        if(tenant = '', '', leftPad(lower(hex(toInt64OrZero(tenant))), 16, '0')), ttft_ms,
        {", ".join((*LABELS, *METERS))}, {" + ".join(f"{meter} * price_of_{meter}" for meter in METERS)}
    FROM file('{{folder}}/events.tsv', TSV, '{EXPORTED}') event
    JOIN file('{{folder}}/series.jsonl', JSONEachRow) labels ON labels.pk = series
    LEFT JOIN file('{{folder}}/cards.jsonl', JSONEachRow) prices ON prices.pk = card
"""
RUNS = 9
LEAST_LEAD = 2


class Question(NamedTuple):
    """The query names its columns as the API does."""

    name: str
    url: str
    keys: tuple[str, ...]
    query: str


QUESTIONS = (
    Question(
        "By day and tenant group, with percentiles",
        "metrics?interval=day&group_by=tenant_group&figures=requests,cache_read_tokens,cost,ttft_p50_ms,ttft_p95_ms",
        ("period", "tenant_group"),
        """
        SELECT toDate(timestamp, '{zone}') AS period, tenant_group, count() AS requests,
            sum(cache_read) AS cache_read_tokens, sum(cost) AS cost,
            quantilesTiming(0.5, 0.95)(ttft_ms)[1] AS ttft_p50_ms, quantilesTiming(0.5, 0.95)(ttft_ms)[2] AS ttft_p95_ms
        FROM events WHERE {in_range} GROUP BY period, tenant_group ORDER BY period, tenant_group
        """,
    ),
    Question(
        "Sums by prompt version",
        "metrics?group_by=prompt,prompt_version&figures=requests,input_tokens,cache_read_tokens,output_tokens,cost",
        ("prompt", "prompt_version"),
        """
        SELECT prompt, prompt_version, count() AS requests, sum(input) AS input_tokens,
            sum(cache_read) AS cache_read_tokens, sum(output) AS output_tokens, sum(cost) AS cost
        FROM events WHERE {in_range} GROUP BY prompt, prompt_version ORDER BY prompt, prompt_version
        """,
    ),
    Question(
        "The 20 costliest tenants",
        "tenants?limit=20",
        ("id",),
        """
        SELECT tenant AS id, count() AS requests, sum(cost) AS cost
        FROM events WHERE {in_range} GROUP BY tenant ORDER BY cost DESC LIMIT 20
        """,
    ),
)


@contextmanager
def clickhouse():
    """A session with an empty table of events."""
    with tempfile.TemporaryDirectory(prefix="cacheledger-bench-") as folder, closing(Session(folder)) as session:
        session.query(TABLE)
        yield session


def ask(session, query):
    return [json.loads(line) for line in session.query(query, "JSONEachRow").bytes().splitlines()]


def intake_rate(bodies):
    """Events a second, from the bodies that the API takes. Usage blocks are kept as text, and not read."""
    statements = [f"INSERT INTO events FORMAT JSONEachRow {body.decode()}" for body in bodies]
    with clickhouse() as session:
        session.query("SET async_insert = 0")  # Each batch is on disk when it is answered, as ours is.
        started = time.perf_counter()
        for statement in statements:
            session.query(statement)
        seconds = time.perf_counter() - started
        return ask(session, "SELECT count() AS events FROM events FINAL")[0]["events"] / seconds


def copy_events(session, selection):
    """The stored events, with the columns that the questions read."""
    events = EventQuery(selection).sql(f"{MEASURED_COLUMNS}, request_id, tenant")
    export = compose(EXPORT, events=with_rate_card(events, calendar.periods(*selection.bounds, "day")))
    cards = [{"pk": card.pk} | _unit_prices(Price(card.rates)) for card in RateCard.objects.all()]
    with tempfile.TemporaryDirectory(prefix="cacheledger-bench-") as folder:
        with (
            planner_settings(enable_nestloop="off", enable_mergejoin="off"),
            binary_cursor() as cursor,
            cursor.copy(export) as rows,
            Path(folder, "events.tsv").open("wb") as file,
        ):
            file.writelines(rows)
        for name, lines in {"series": Series.objects.values("pk", *LABELS), "cards": cards}.items():
            Path(folder, f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
        session.query("SET schema_inference_make_columns_nullable = 0")
        session.query(IMPORT.format(folder=folder))
    session.query("OPTIMIZE TABLE events FINAL")


def _unit_prices(price):
    return {f"price_of_{meter}": float(unit or 0) for meter, unit in zip(METERS, price.units, strict=True)}


def median_ms(call):
    """Also returns the answer, from a first call that is not timed."""
    answer, times = call(), []
    for _ in range(RUNS):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000, answer


def differences(question, ours, theirs):
    """Both give percentiles only roughly, and ClickHouse adds up money as floats."""
    if len(ours) != len(theirs):
        yield f"{len(ours)} rows against {len(theirs)}"
    for our_row, their_row in zip(ours, theirs, strict=False):
        for name, value in their_row.items():
            if name in question.keys:
                agrees = (our_row[name] or "") == value
            else:
                tolerance = 0.03 if name.endswith("_ms") else 1e-9 if name == "cost" else 0
                agrees = math.isclose(float(our_row[name] or 0), float(value or 0), rel_tol=tolerance)
            if not agrees:
                yield f"{name} is {our_row[name]} against {their_row}"


def compare(server, session, question, selection, period):
    """Returns whether the answers agree, and ours is quick enough."""
    start, end = (int(moment.timestamp()) for moment in selection.bounds)
    in_range = f"timestamp >= toDateTime({start}) AND timestamp < toDateTime({end})"
    query = question.query.format(zone=settings.TIME_ZONE, in_range=in_range)
    their_ms, _ = median_ms(lambda: session.query(query, "JSONEachRow"))
    our_ms, body = median_ms(lambda: server.request("GET", f"/api/v1/{question.url}&{period}"))
    answer = json.loads(body)
    rows = answer.get("rows") or answer["results"]
    times = f"{our_ms:.0f} ms, ClickHouse {their_ms:.0f} ms: {their_ms / our_ms:.1f} times as fast"
    show(f"{question.name}, {len(rows):,} rows", times)
    found = list(differences(question, rows, ask(session, query)))
    for difference in found[:5]:
        print(f"  The answers differ: {difference}")
    return not found and their_ms >= LEAST_LEAD * our_ms


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--period", default="90d", help="the range of the questions")
    options = arguments.parse_args()
    with serving() as server, clickhouse() as session:
        server.load(int(10_000_000 * options.scale), options.seed)
        customers.catch_up()  # Merging has a slow beat of its own.
        period = f"period={options.period}"
        selection = UsageQuery.from_params(FULL_ACCESS, QueryDict(period)).selection
        copy_events(session, selection)
        show("Events in the range", f"{ask(session, 'SELECT count() AS events FROM events')[0]['events']:,}")
        passed = [compare(server, session, question, selection, period) for question in QUESTIONS]
    sys.exit(0 if all(passed) else f"An answer differs, or is not {LEAST_LEAD} times as fast.")

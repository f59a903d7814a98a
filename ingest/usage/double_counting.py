"""Finds calls that two routes reported under different ids, and counts each once.

The rollup job calls this on each step's batches. It runs alone, so the two records can arrive in any order or at once.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from psycopg.sql import SQL

from ingest import calendar
from ingest.db import array_text, compose, fetch
from ingest.formats.tokens import Flag
from ingest.prices.names import unversioned
from ingest.usage.access import FULL_ACCESS
from ingest.usage.event_query import PROMPT_TOKENS, EventQuery
from ingest.usage.identity import RecordId
from ingest.usage.models import Problem, Route
from ingest.usage.models.events import Status
from ingest.usage.pairing import NEARBY_SECONDS, Origin, Pair, Record, id_prefix, pair_by_time, pair_up
from ingest.usage.problems import note_problems
from ingest.usage.selection import Selection
from ingest.usage.storage import merge_stored

Span = tuple[datetime, datetime]

NEARBY, MINUTE = timedelta(seconds=NEARBY_SECONDS), timedelta(minutes=1)
ROUTE_NAMES = {
    Route.EVENTS: "events",
    Route.OTLP: "OpenTelemetry",
    Route.LITELLM: "LiteLLM",
    Route.FILE: "a file",
    Route.OTLP_FRAMEWORK: "a framework's spans",
    Route.OTLP_LOGS: "OpenTelemetry logs",
}
EVERY_EVENT = EventQuery(Selection(FULL_ACCESS, with_response_cache_hits=True))
ROUTES = f"coalesce(routes, {Route.EVENTS})"
# A score without usage is about an earlier call, and does not have that call's time.
COMPARABLE = f"flags & {Flag.REUSED_ID} = 0 AND (flags & {Flag.HAS_USAGE} <> 0 OR quality IS NULL)"
COLUMNS = f"""
    key, "timestamp", batch, series_id, request_id, latency_ms, {ROUTES} AS routes, {PROMPT_TOKENS} AS size, output,
    flags & {Flag.HAS_USAGE} <> 0 AS has_usage, status = {Status.ERROR} AS failed
"""

NEARBY_EVENTS = "SELECT event.* FROM unnest({starts}, {ends}) span (starts, ends), LATERAL ({events} OFFSET 0) event"
# An event is worth comparing only if a new event of another route has its counts, or if in its app one route has
# records without usage and there is another. The latter are given no size.
CANDIDATES = """
    WITH nearby AS MATERIALIZED (
        SELECT event.*, batch = ANY({batches}::bigint[]) AS is_new, model, app, provider, environment
        FROM ({nearby}) event JOIN usage_series series ON series.id = series_id WHERE response_cache_result <> 'hit'
    ),
    new AS (SELECT DISTINCT size, output, routes FROM nearby WHERE is_new AND has_usage),
    shared AS (
        SELECT DISTINCT size, output FROM nearby JOIN new USING (size, output) WHERE nearby.routes & new.routes = 0
    ),
    kinds AS (SELECT app, failed, has_usage, routes, bool_or(is_new) AS is_new FROM nearby GROUP BY 1, 2, 3, 4),
    uncounted AS (
        SELECT DISTINCT app, failed FROM kinds one JOIN kinds other USING (app, failed)
        WHERE NOT one.has_usage AND one.routes & other.routes = 0 AND (one.is_new OR other.is_new)
    )
    SELECT size, output, {record} FROM nearby JOIN shared USING (size, output) WHERE has_usage
    UNION ALL SELECT NULL, NULL, {record} FROM nearby JOIN uncounted USING (app, failed)
"""
NOTE_ROUTES = """
    INSERT INTO usage_routehour (hour, route) SELECT * FROM unnest({hours}::timestamptz[], {routes}::smallint[])
    ON CONFLICT DO NOTHING
"""
ROUTES_IN = "SELECT hour, route FROM usage_routehour WHERE hour = ANY({hours}::timestamptz[])"
RECORD = SQL("""
    model, failed, key, "timestamp", coalesce(latency_ms, 0), is_new, has_usage, request_id, routes,
    app, provider, environment
""")


def merge_double_records(batches: Collection[int]) -> list[int]:
    """Merge the events of these batches with other routes' records of the same calls. Returns the new batches."""
    new_batches: list[int] = []
    # A merged event may match a third route's record too, so it is compared again.
    while (spans := _spans_with_several_routes(batches)) and (batch := _merge(batches, spans)):
        new_batches += (batches := [batch])
    return new_batches


def _spans_with_several_routes(batches: Collection[int]) -> list[Span]:
    """Note the batches' routes. Returns the times around their events at which another route was in use."""
    events = EVERY_EVENT.where("batch = ANY({batches}::bigint[])", batches=list(batches))
    minutes = events.rows(f"""DISTINCT date_bin('1 minute', "timestamp", 'epoch'), {ROUTES}""")
    seen = {(_hour(minute), route) for minute, routes in minutes for route in Route(routes)}
    fetch(compose(NOTE_ROUTES, hours=array_text(at for at, _ in seen), routes=array_text(int(it) for _, it in seen)))
    spans = sorted({(minute - NEARBY, minute + MINUTE + NEARBY) for minute, _ in minutes})
    routes_in: dict[datetime, set[int]] = defaultdict(set)
    hours = {_hour(edge) for span in spans for edge in span}
    for hour, route in fetch(compose(ROUTES_IN, hours=array_text(hours))):
        routes_in[hour].add(route)
    return _joined(span for span in spans if len(routes_in[_hour(span[0])] | routes_in[_hour(span[1])]) > 1)


def _hour(moment: datetime) -> datetime:
    return calendar.floor(moment, "hour")


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in spans:
        joined.append((joined.pop()[0] if joined and start <= joined[-1][1] else start, end))
    return joined


def _merge(batches: Collection[int], spans: list[Span]) -> int | None:
    starts, ends = map(list, zip(*spans, strict=True))
    of_span = EVERY_EVENT.where(f'"timestamp" >= starts AND "timestamp" < ends AND {COMPARABLE}')
    nearby = compose(NEARBY_EVENTS, starts=starts, ends=ends, events=of_span.sql(COLUMNS))
    alike, of_app = defaultdict(list), defaultdict(list)
    for row in fetch(compose(CANDIDATES, nearby=nearby, batches=list(batches), record=RECORD)):
        size, output, model, failed, key, at, latency_ms, is_new, has_usage, request_id, routes, *labels = row
        origin = Origin(routes, id_prefix(request_id), *labels)
        record = Record(at.timestamp(), RecordId(key, at), latency_ms / 1000, origin, is_new, has_usage)
        if size is None:
            of_app[origin.app, failed, unversioned(model)].append(record)
        else:
            alike[size, output, unversioned(model)].append(record)

    sure, possible = pair_up(records for (_, output, _), records in alike.items() if output)
    # Embeddings have no output, so they are too often alike for a possible pair to be worth a warning.
    sure += pair_up(records for (_, output, _), records in alike.items() if not output)[0]
    _note_possible(pair for pair in possible if any(record.is_new for record in pair))
    paired = {record.id for pair in sure for record in pair}
    for records in of_app.values():
        sure += pair_by_time([record for record in records if record.id not in paired])
    return merge_stored([(kept.id, other.id) for kept, other in sure]) if sure else None


def _note_possible(pairs: Iterable[Pair]) -> None:
    counts: Counter[str] = Counter()
    reasons = {}
    for one, other in ((a.origin, b.origin) for a, b in pairs):
        for app in {one.app, other.app}:
            counts[app] += 1
            reasons[app] = f"Calls {_describe(one)} and calls {_describe(other)} have the same model and token counts"
    note_problems([(app, Problem.Kind.DOUBLED, "", reasons[app], count) for app, count in counts.items()])


def _describe(origin: Origin) -> str:
    return f"of {origin.app} to {origin.provider} from {ROUTE_NAMES[next(iter(Route(origin.routes)))]}"

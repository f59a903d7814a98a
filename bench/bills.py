"""Import bills of a million lines, and reconcile a month of 3 million events by day and by request id."""

import csv
import gzip
import os
import random
import subprocess
import sys
import time
from datetime import UTC
from decimal import Decimal
from itertools import islice
from pathlib import Path

import httpx
import msgspec
from django.db import connection
from django.utils import timezone

from bench import harness
from ingest.billing.periods import DAY, days_between, midnight, month_of
from tests.support.services import MANAGE, wait_for

EVENTS, LINES = 3_000_000, 1_000_000
PROVIDER, MODEL = "openrouter", "anthropic/claude-sonnet-4.5"
PRICE = {"input": 3, "cache_read": "0.3", "cache_write": "3.75", "output": 15}
# One line in a hundred has an id that was never logged.
ACTIVITY = f"""
    COPY (
        SELECT CASE WHEN key % 100 = 0 THEN 'gen-other-' || key ELSE request_id END AS generation_id,
            to_char("timestamp" AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.MS') AS created_at,
            trunc((input * 3 + cache_read * 0.3 + write_5m * 3.75 + output * 15) / 1e6, 6) AS cost_total,
            NULL AS cost_web_search, -0.000123 AS cost_cache, NULL AS cost_file_processing, 0 AS byok_usage_inference,
            input + cache_read + write_5m AS tokens_prompt, output AS tokens_completion, 0 AS tokens_reasoning,
            cache_read AS tokens_cached, '{MODEL}' AS model_permaslug, 'Anthropic' AS provider_name,
            'standard' AS variant, false AS cancelled, true AS streamed, NULL AS "user", 'end' AS finish_reason_raw,
            'stop' AS finish_reason_normalized, latency_ms::int AS generation_time_ms,
            ttft_ms::int AS time_to_first_token_ms, 'Helpdesk' AS app_name, 'key-' || abs(key % 20) AS api_key_name,
            false AS api_key_disabled
        FROM usage_event ORDER BY key LIMIT {{lines}}
    ) TO STDOUT WITH (FORMAT csv, HEADER)
"""


def event_batches(count, start, end, seed):
    events = (
        event | {"provider": PROVIDER, "model": MODEL}
        for event in harness.fleet_events(count, midnight(start, UTC), midnight(end, UTC), seed)
    )
    while batch := list(islice(events, harness.BATCH)):
        yield msgspec.json.encode(batch)


def write_activity(path, lines):
    with path.open("wb") as file, connection.cursor() as cursor, cursor.copy(ACTIVITY.format(lines=lines)) as copy:
        file.writelines(copy)


def write_cost_and_usage_report(path, lines, start, seed):
    """Hourly rows of 90 columns. Half are for Bedrock, over 50 accounts."""
    rng, others = random.Random(seed), {f"product/attribute{n}": "some value" * (n % 4 == 0) for n in range(80)}
    meters = ("input-tokens", "output-tokens", "cache-read-input-token-count", "cache-write-input-token-count")
    with gzip.open(path, "wt", compresslevel=1) as file:
        writer = csv.writer(file)
        for number in range(lines):
            day, hour = divmod(number * 28 * 24 // lines, 24)
            is_llm = number % 2
            row = {
                "identity/LineItemId": f"{rng.getrandbits(200):x}",
                "lineItem/UsageAccountId": 111122223300 + rng.randrange(50),
                "lineItem/LineItemType": "Usage",
                "lineItem/UsageStartDate": f"{start + day * DAY}T{hour:02}:00:00Z",
                "lineItem/ProductCode": "AmazonBedrock" if is_llm else "AmazonS3",
                "lineItem/UsageType": f"USE1-Claude4.6Sonnet-{rng.choice(meters)}" if is_llm else "USE1-Requests",
                "lineItem/ResourceId": "" if is_llm else f"arn:aws:s3:::bucket-{rng.randrange(20_000)}",
                "lineItem/UsageAmount": f"{rng.random() * 900:.10f}",
                "lineItem/CurrencyCode": "USD",
                "lineItem/UnblendedCost": f"{rng.random():.10f}",
                "pricing/unit": "1K tokens" if is_llm else "Requests",
            }
            if not number:
                writer.writerow([*row, *others])
            writer.writerow([*row.values(), *others.values()])


def import_by_command(server, name, path):
    started = time.perf_counter()
    command = [sys.executable, MANAGE, "bill", "import", path, "--replace"]
    _, status, used = os.wait4(subprocess.Popen(command, env=server.env, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"Importing {path} failed.")
    figures = f"{time.perf_counter() - started:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU"
    harness.show(f"{name}, by command", f"{figures}, {used.ru_maxrss / 1000:.0f} MB at most")


def import_by_api(web, file, **options):
    location = web.post("/api/v1/bills", files={"file": file}, data=options).raise_for_status().headers["Location"]
    wait_for(lambda: web.get(location).json()["state"] != "reading", seconds=600)
    if (bill := web.get(location).json())["state"] != "imported":
        raise SystemExit(bill["error"])


def reconcile(web, name, start, end):
    question = {"provider": PROVIDER, "from": start, "to": end}
    with harness.timed(f"Reconcile {name}"):
        answer = web.get("/api/v1/reconciliation", params=question).raise_for_status().json()
    if sum(Decimal(each["amount"]) for each in answer["causes"]) != Decimal(answer["difference"]):
        raise SystemExit("The bridge does not add up.")
    with harness.timed("  its page, afterwards"):
        web.get("/reconciliation/", params=question).raise_for_status()
    return answer


def main():
    options = harness.parser(__doc__).parse_args()
    count, lines = int(EVENTS * options.scale), int(LINES * options.scale)
    start, end = month_of(timezone.now().date().replace(day=1) - DAY)
    report, activity = Path(harness.home) / "report.csv.gz", Path(harness.home) / "activity.csv"
    with harness.serving() as server, httpx.Client(base_url=server.url, headers=server.headers, timeout=600) as web:
        price = {"provider": PROVIDER, "model": MODEL, "effective_from": start, "currency": "USD", **PRICE}
        server.request("POST", "/api/v1/prices", msgspec.json.encode(price))
        server.post_all(event_batches(count, start, end, options.seed), clients=2)
        server.settle()
        connection.cursor().execute("VACUUM ANALYZE")
        harness.show("Events in the month, and lines in each bill", f"{count:,}, {lines:,}")

        write_cost_and_usage_report(report, lines, start, options.seed)
        import_by_command(server, "AWS report, gzipped", report)
        daily = "day,model,cost,currency\n" + "".join(f"{day},{MODEL},900,USD\n" for day in days_between(start, end))
        for zone in ("UTC", "America/Los_Angeles"):
            import_by_api(web, daily.encode(), provider=PROVIDER, time_zone=zone)
            reconcile(web, f"by day in {zone}", start, end)

        write_activity(activity, lines)
        import_by_command(server, "OpenRouter activity", activity)
        web.delete(f"/api/v1/bills/{web.get('/api/v1/bills').json()['results'][0]['id']}").raise_for_status()
        with harness.timed("OpenRouter activity, by API and worker"), activity.open("rb") as file:
            import_by_api(web, file)
        harness.show("  requests matched", f"{reconcile(web, 'by request id', start, end)['matched_requests']:,}")


if __name__ == "__main__":
    main()

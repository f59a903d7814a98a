"""Every page, read call and export, over several ranges and filters, idle and while events arrive."""

import itertools
import json
import random
import re
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import msgspec

from bench.harness import BATCH, fleet_batches, parser, percentile, scalar, serving, show  # isort: skip
from django.urls import resolve

from dashboard.alerts.models import Alert, Judgement
from dashboard.customers import jobs as customers
from dashboard.demo.fleet import TYPICAL, fleet_events
from dashboard.reports.requests import PricedRequest
from ingest.billing.models import Bill
from ingest.billing.periods import DAY, days_between, month_of
from ingest.releases.models import Release
from ingest.rollups.compacting import compact_days
from ingest.usage.models import Event
from tests.dashboard.site.test_access import ANY_ROLE, PATHS, READ_KEY, RULES

FIRST, END = month_of(datetime.now(UTC).date().replace(day=1) - DAY)
MONTH, BILLED = f"{FIRST:%Y-%m}", f"provider=anthropic&from={FIRST}&to={END}"
RANGES = ("period=24h", "period=7d", "period=30d", "period=90d")
FILTERS = ("", "provider=anthropic", "prompt_version=v1", "region=us-east-1", "prompt=prompt-07&tenant_group=trial")
LONGEST_PASS = timedelta(minutes=3)

# Each is asked under every range and filter.
FILTERED = (
    "/?",
    "/explore/?figure=hit_rate&group_by=prompt&",
    "/explore/?figure=ttft_p95_ms&group_by=region&",
    "/explore/export.csv?group_by=model,tenant_group&",
    "/requests/?",
    "/requests/?only=cold_writes&",
    "/requests/?sort=cost&",
    "/customers/?",
    "/customers/?sort=hit_rate&order=lowest&",
    "/customers/sessions/?",
    "/requests/?only=misses&",
    "/prompts/?",
    "/prompts/profile/?prompt=prompt-07&",
    "/cards/fixes/?",
    "/cards/fixes/?prompt=prompt-07&expanded=1&",
    "/cards/misses/?prompt=prompt-07&",
    "/cards/ttl/?prompt=prompt-07&",
    "/misses/?",
    "/prefixes/?",
    "/isolation/?",
    "/control-group/?",
    "/response-caches/?",
    "/api/v1/metrics?",
    "/api/v1/metrics?interval=day&group_by=model&",
    "/api/v1/metrics?interval=week&group_by=model&",
    "/api/v1/metrics.csv?interval=day&",
    "/api/v1/misses?",
    "/api/v1/tenants?",
    "/api/v1/tenants?tenant=trial-7&",
    "/api/v1/sessions?",
    "/api/v1/sessions?tenant=trial-7&",
)
FIXED = (
    f"/statements/{MONTH}/",
    f"/statements/{MONTH}/statement.csv",
    f"/statements/{MONTH}/statement.xlsx",
    f"/api/v1/statements/{MONTH}",
    "/reconciliation/",
    f"/reconciliation/?{BILLED}",
    f"/reconciliation/day/?provider=anthropic&day={FIRST}",
    f"/api/v1/reconciliation?{BILLED}",
    "/prices/model/?provider=anthropic&model=claude-sonnet-4-5",
    "/label-values/?dimension=prompt",
    "/search/?q=prompt-0",
    "/search/?q=nothing-has-this-name",
    "/requests/?prompt=prompt-07&prompt_version=v2&region=ap-south-1&tenant_group=trial&period=90d",
    "/requests/?period=90d&prompt=prompt-07&prompt_version=v2&region=ap-south-1&tenant_group=trial&only=errors",
    "/requests/export.csv?period=24h&prompt=prompt-07",
    "/ttl-replay/?prompt=prompt-07&period=7d",
    "/api/v1/ttl-replay?prompt=prompt-07&period=7d",
    "/ttl-replay/model/?prompt=prompt-07&period=7d&to_provider=openai&to_model=gpt-5.4",
    "/api/v1/model-replay?prompt=prompt-07&period=7d&to_provider=anthropic&to_model=claude-haiku-4-5",
    "/api/v1/metrics?interval=hour&period=7d",
    "/api/v1/releases/prompt-07/v2",
)


def many_labels(seed):
    """Request bodies for 100,000 combinations of labels and 1,000 more models, over the last three weeks."""
    now, rng = datetime.now(UTC), random.Random(seed)
    calls = list({call["prompt"]: call for call in fleet_events(5_000, now - DAY, now, seed)}.values())
    values = {
        "prompt_version": [f"v{number}" for number in range(20)],
        "region": TYPICAL.regions,
        "tenant_group": TYPICAL.tenant_groups,
        "account": "abcde",
    }
    combinations = [dict(zip(values, labels, strict=True)) for labels in itertools.product(*values.values())]
    events = [call | labels for call in calls for labels in combinations]
    events += [calls[0] | {"app": "lab", "model": f"model-{number}"} for number in range(1_000)]
    for number, event in enumerate(events):
        event |= {"id": f"labels-{seed}-{number}", "timestamp": now - 21 * DAY * rng.random(), "session": None}
    return [msgspec.json.encode(events[first : first + BATCH]) for first in range(0, len(events), BATCH)]


def pages_of_records(server):
    """One bill, request, release and alert. The bill is uploaded here."""
    if not Bill.objects.exists():
        lines = "".join(f"{day},claude-sonnet-4-5,900,USD\n" for day in days_between(FIRST, END))
        upload = {"files": {"file": f"day,model,cost,currency\n{lines}".encode()}, "data": {"provider": "anthropic"}}
        httpx.post(f"{server.url}/api/v1/bills", headers=server.headers, **upload).raise_for_status()
    bill = Bill.objects.first().pk
    return [
        *(f"/bills/{bill}/", f"/bills/{bill}/progress/", f"/bills/{bill}/file/", f"/api/v1/bills/{bill}"),
        f"/requests/{PricedRequest(Event.objects.latest('timestamp'), None).position}/",
        Judgement.objects.filter(release__prompt="prompt-07", release__version="v2").earliest("pk").get_absolute_url(),
        f"/releases/{Release.objects.get(prompt='prompt-07', version='v2').pk}/card/",
        *(f"/alerts/{alert.pk}/" for alert in Alert.objects.all()[:1]),
    ]


def pages_of_customers(server):
    """The costliest tenant and session, which are asked under every range and filter too."""
    for kind in ("tenant", "session"):
        answer = server.get(f"{kind}s", period="90d")
        show(f"Distinct {kind}s in 90 days", f"{answer['count']:,}")
        yield f"/customers/{kind}s/{next(row['id'] for row in answer['results'] if row['id'])}/?"


def pages_of_fixes(server):
    """The best fix is marked as done here, so that the statement and the list of tracked fixes have one."""
    for fix in server.get("fixes", period="30d")["results"][:1]:
        url, done = f"/api/v1/fixes/{fix['id']}", {"state": "done", "done_on": str(FIRST)}
        httpx.patch(f"{server.url}{url}?period=30d", json=done, headers=server.headers, timeout=60).raise_for_status()
        yield from (url, f"/misses/fixes/{fix['id']}/")


def pages_of_budgets(server):
    """Fifty budgets are added here. Their lists and the digest are among the other pages."""
    for number in range(50):
        filters = {"prompt": f"prompt-{number:02}"} | ({"region": "us-east-1"} if number % 2 else {})
        budget = {"name": f"Budget {number}", "amount": "1000", "filters": filters if number else {}}
        answer = httpx.post(f"{server.url}/api/v1/budgets", json=budget, headers=server.headers, timeout=60)
        pk = answer.raise_for_status().json()["id"]
    return [f"/budgets/{pk}/", f"/api/v1/budgets/{pk}"]


def other_pages(named):
    """Whatever else a viewer or a read key can open, so that a new page is timed without being listed here."""
    seen = {resolve(url.partition("?")[0]).view_name for url in named}
    for path in PATHS:
        match = resolve(path)
        if match.view_name not in seen and RULES[match.view_name][0] in (ANY_ROLE, READ_KEY) and not match.kwargs:
            yield path


def milliseconds(server, url):
    started = time.perf_counter()
    server.request("GET", url)
    return (time.perf_counter() - started) * 1000


def measure(server, pages):
    """The p95 of each page. It gets one warm-up call, which loads its templates."""
    results = {}
    for page, urls in pages.items():
        milliseconds(server, urls[0])
        times, ordered = zip(*sorted((milliseconds(server, url), url) for url in urls), strict=True)
        results[re.sub(r"/([-\d_]+|[\da-f]{16})(?=/|$)", "/…", page.rstrip("?&"))] = p95 = percentile(times, 95)
        slowest = f"{times[-1]:5.0f} {ordered[-1].removeprefix(page)}"
        show(page.rstrip("?&")[:63], f"p50 {percentile(times, 50):4.0f}   p95 {p95:4.0f}   slowest {slowest}")
    return results


@contextmanager
def arriving(server, rate, seed):
    """The events are made beforehand, or making them would hold up the thread that keeps the time."""
    count, stop = rate * LONGEST_PASS.seconds, threading.Event()
    bodies = list(fleet_batches(count, LONGEST_PASS, seed, end=datetime.now(UTC) + LONGEST_PASS))

    def paced():
        started = time.monotonic()
        for number, body in enumerate(bodies):
            if stop.wait(started + number * BATCH / rate - time.monotonic()):
                return
            yield body

    sender = threading.Thread(target=server.post_all, args=(paced(), 2))
    sender.start()
    try:
        yield
        assert sender.is_alive(), "The events ran out before the pages did."
    finally:
        stop.set()
        sender.join()


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", default="", help="pages whose address holds this text")
    arguments.add_argument("--rate", type=int, default=2_000, help="events/s during the second pass; 0 skips it")
    arguments.add_argument("--save", type=Path, help="a file for the p95 of each page, as JSON")
    arguments.add_argument("--many-labels", action="store_true", help="first add 100,000 combinations to the home")
    options = arguments.parse_args()
    with serving() as server:
        server.load(int(10_000_000 * options.scale), options.seed)
        if options.many_labels:
            server.post_all(many_labels(options.seed))
            server.rest()
        customers.catch_up()  # Merging and compacting have slow beats of their own.
        while compact_days():
            pass
        fixed = [*FIXED, *pages_of_records(server), *pages_of_fixes(server), *pages_of_budgets(server)]
        variants = [f"{span}&{labels}" for span, labels in itertools.product(RANGES, FILTERS)]
        pages = {page: [page + variant for variant in variants] for page in (*FILTERED, *pages_of_customers(server))}
        pages |= {page: [page] * 20 for page in (*fixed, *other_pages([*FILTERED, *fixed]))}
        pages = {page: urls for page, urls in pages.items() if options.only in page}

        print(f"{scalar('SELECT count(*) FROM usage_event'):,} events, idle, in ms:")
        results = {"idle": measure(server, pages)}
        if options.rate:
            print(f"While {options.rate:,} events/s arrive:")
            with arriving(server, options.rate, options.seed + 1):
                results["busy"] = measure(server, pages)
        if options.save:
            options.save.write_text(json.dumps(results))

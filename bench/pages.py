"""Every page, read call and export, over several ranges and filters, idle and while events arrive."""

import itertools
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from bench.harness import fleet_batches, parser, percentile, scalar, serving, show

RANGES = ("period=24h", "period=7d", "period=30d", "period=90d")
FILTERS = ("", "provider=anthropic", "prompt_version=v1", "region=us-east-1", "prompt=prompt-07&tenant_group=trial")
LAST_MONTH = f"{datetime.now(UTC).replace(day=1) - timedelta(days=1):%Y-%m}"

# Each is asked under every range and filter.
FILTERED = (
    "/?",
    "/explore/?figure=hit_rate&group_by=prompt&",
    "/explore/?figure=ttft_p95_ms&group_by=region&",
    "/explore/export.csv?group_by=model,tenant_group&",
    "/requests/?",
    "/misses/?",
    "/prefixes/?",
    "/isolation/?",
    "/control-group/?",
    "/response-caches/?",
    "/api/v1/metrics?",
    "/api/v1/metrics?interval=day&group_by=model&",
    "/api/v1/misses?",
)
FIXED = (
    "/releases/",
    "/releases/2/",
    "/alerts/",
    "/statements/",
    f"/statements/{LAST_MONTH}/",
    "/reconciliation/",
    "/bills/",
    "/prices/",
    "/exchange-rates/",
    "/sources/",
    "/users/",
    "/audit-log/",
    "/ttl-replay/?prompt=prompt-07&period=7d",
    "/api/v1/ttl-replay?prompt=prompt-07&period=7d",
    "/api/v1/metrics?interval=hour&period=7d",
    "/api/v1/releases/prompt-07/v2",
    "/api/v1/alerts",
    "/api/v1/prices",
    "/metrics",
)


def milliseconds(server, url):
    started = time.perf_counter()
    server.request("GET", url)
    return (time.perf_counter() - started) * 1000


def measure(server, only):
    """Each URL is new to the server, apart from one warm-up call per page that loads its templates."""
    variants = [f"{span}&{labels}" for span, labels in itertools.product(RANGES, FILTERS)]
    pages = {page: [page + variant for variant in variants] for page in FILTERED} | {
        page: [page] * 10 for page in FIXED
    }
    for page, urls in pages.items():
        if only in page:
            milliseconds(server, urls[0])
            times = {(url, number): milliseconds(server, url) for number, url in enumerate(urls)}
            slowest = max(times, key=times.get)[0].removeprefix(page)
            p50, p95 = (percentile(list(times.values()), percent) for percent in (50, 95))
            show(page.rstrip("?&"), f"p50 {p50:5.0f} ms   p95 {p95:5.0f} ms   {slowest}")


@contextmanager
def arriving(server, rate, seed):
    stop = threading.Event()

    def send():
        for second in itertools.count():
            started = time.monotonic()
            server.post_all(fleet_batches(rate, timedelta(seconds=1), seed + second), clients=1)
            if stop.wait(started + 1 - time.monotonic()):
                return

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stop.set()
        sender.join()


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", default="", help="pages whose address holds this text")
    arguments.add_argument("--rate", type=int, default=2_000, help="events/s during the second pass; 0 skips it")
    options = arguments.parse_args()
    with serving() as server:
        server.load(int(10_000_000 * options.scale), options.seed)
        print(f"{scalar('SELECT count(*) FROM usage_event'):,} events, idle. The last column is the slowest variant.")
        measure(server, options.only)
        if options.rate:
            print(f"While {options.rate:,} events/s arrive:")
            with arriving(server, options.rate, options.seed + 1):
                measure(server, options.only)

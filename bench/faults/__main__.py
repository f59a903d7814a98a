import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from bench.harness import CAUGHT_UP, parser, scalar, show, timed  # isort: skip - it sets Django up.

import httpx
from django.conf import settings
from django.db import OperationalError, connection

from bench import faults
from bench.faults.cluster import PARTS, Cluster
from bench.faults.corrector import Corrector
from bench.faults.traffic import METERS, Traffic, usage_event
from bench.services import show_services, with_choice_of_broker
from ingest.usage.models import ApiKey, Correction
from tests.support.alerts import Receiver, webhook
from tests.support.services import wait_for

KILLS = 300
LONGEST_PAUSE = 1  # Seconds before a kill, so that it lands anywhere in a request or a job.
SUMS = "sum(input), sum(cache_read), sum(write_5m + write_30m + write_1h + write_12h), sum(output)"
RAW = f"SELECT series_id, date_trunc('hour', timestamp), count(*), {SUMS} FROM usage_event GROUP BY 1, 2"
ROLLED_UP = f"""
    SELECT series_id, start, sum(requests), {SUMS} FROM rollups_hoursum GROUP BY 1, 2 HAVING sum(requests) <> 0
"""
HOURS_THAT_DIFFER = f"SELECT count(*) FROM (({RAW} EXCEPT {ROLLED_UP}) UNION ALL ({ROLLED_UP} EXCEPT {RAW})) differing"


def pages(receiver):
    """How often each page arrived, by its prompt and message id."""
    firing = (message for message in receiver.messages if message["event"] == "firing")
    return Counter((m["alert"]["prompt"], m["id"]) for m in firing if m["alert"]["kind"] == "revoked_version")


def check(claim, found, expected):
    show(claim, f"{found:,}" if isinstance(found, int) else found)
    if found != expected:
        raise SystemExit(f"Expected {expected}.")


def outages(cluster, traffic, chance):
    """Asked once each, with no retry."""
    url = traffic.urls[0]
    with cluster.outage("broker"):
        events = [usage_event(chance) | {"app": "outage"} for _ in range(20)]
        answers = {traffic.http.post(f"{url}/api/v1/events", json=event).status_code for event in events}
        check("Intake while the broker is down", answers, {200})
    with cluster.outage("postgres"):
        answer = traffic.http.post(f"{url}/api/v1/events", json=events)
        check("Intake while PostgreSQL is down", (answer.status_code, "Retry-After" in answer.headers), (503, True))
        probes = [httpx.get(url + path).status_code for path in ("/livez", "/healthz", "/login/")]
        check("Liveness, readiness and a page meanwhile", probes, [200, 503, 503])


def kill_while_notifying(cluster, traffic, receiver):
    killed = threading.Event()
    receiver.before_answer = killed.wait
    traffic.cause_alert("interrupted")
    wait_for(lambda: pages(receiver))
    for node in cluster.nodes["worker"]:
        cluster.kill("worker", node)
    killed.set()
    wait_for(lambda: pages(receiver).total() > 1)
    check("Times a page is sent, if its worker dies awaiting the answer", list(pages(receiver).values()), [2])
    receiver.posts.clear()


def last_rollup():
    """It grows with every step of the rollups. While PostgreSQL is down, it is 0."""
    try:
        return scalar("SELECT last_value FROM changes_changelogentry_id_seq")
    except OperationalError:
        connection.close()
        return 0


def kill_each_part(cluster, traffic, parts, chance):
    """Each kill waits only until clients are answered again, and each round until a worker is at work again."""
    before = wait_for(last_rollup)
    wait_for(lambda: last_rollup() > before, seconds=180)
    for part in chance.sample(parts, len(parts)):
        traffic.answered.clear()
        assert traffic.answered.wait(120)
        time.sleep(chance.uniform(0, LONGEST_PAUSE))
        cluster.kill(part, chance.choice(cluster.nodes.get(part, [None])))


def kill_under_load(cluster, traffic, kills, chance):
    victims = [PARTS[number % len(PARTS)] for number in range(kills)]
    corrector = Corrector(traffic, chance.random(), kills / KILLS)
    corrector.send_history()
    with timed("Killing"), ThreadPoolExecutor(5) as pool:
        senders = [pool.submit(traffic.send_usage, chance.random()) for _ in range(3)]
        alerts, corrections = pool.submit(traffic.cause_alerts), pool.submit(corrector.correct_until_finished)
        try:
            for first in range(0, kills, len(PARTS)):
                kill_each_part(cluster, traffic, victims[first : first + len(PARTS)], chance)
                if corrections.done():
                    break
        finally:
            traffic.finished.set()
    corrections.result()
    wait_for(last_rollup)
    show("Kills with SIGKILL", ", ".join(f"{count} {part}" for part, count in Counter(victims).items()))
    show("Requests that clients sent again", f"{traffic.retries:,}")
    show("Corrections, each with the right figures", ", ".join(f"{n} {name}" for name, n in corrector.done.items()))
    check("  recorded once each", Correction.objects.count(), corrector.done["delete"] + corrector.done["relabel"])
    return sum((sender.result() for sender in senders), Counter()), alerts.result()


def check_nothing_is_lost(traffic, receiver, promised, prompts):
    wait_for(lambda: scalar(CAUGHT_UP), seconds=180)
    totals = traffic.call("GET", "metrics?app=load")["totals"]
    check("Events acknowledged and counted", totals["requests"], promised["requests"])
    for meter in METERS:
        check(f"  their {meter} tokens", totals[f"{meter}_tokens"], promised[meter])
    check("Hourly rollups that differ from the raw events", scalar(HOURS_THAT_DIFFER), 0)

    wait_for(lambda: {prompt for prompt, _ in pages(receiver)} >= set(prompts), seconds=180)
    paged = pages(receiver)
    check("Alerts caused and delivered", len(paged), len(prompts))
    show("  repeated, under the same message id", paged.total() - len(paged))


if __name__ == "__main__":
    options = with_choice_of_broker(parser(faults.__doc__)).parse_args()
    show("Seed", options.seed)
    chance = random.Random(options.seed)
    with Cluster(options.broker(settings.HOME)).running() as cluster, Receiver() as receiver:
        show_services(cluster.services["broker"])
        webhook(receiver.url)
        key = ApiKey(name="faults", scope="admin").issue("bench")
        traffic = Traffic([node.url for node in cluster.nodes["web"]], key)
        outages(cluster, traffic, chance)
        kill_while_notifying(cluster, traffic, receiver)
        promised, prompts = kill_under_load(cluster, traffic, round(KILLS * options.scale), chance)
        check_nothing_is_lost(traffic, receiver, promised, prompts)

"""A stored backlog of several apps, cleared by one worker and by two. It ends with an error if any answer differs.

A worker is one `serve --only worker`. It gives each job one thread, so on two cores its jobs together fill both, and a
second worker finds no core free. So there are three comparisons:

- alone: one job at a time, woken without pause. Each worker can use one core, and this shows how well a job is shared.
- pinned: all jobs on beat's clock, with each worker and its database connections held to one core, as a small machine.
- free: all jobs on beat's clock, with every core open to every worker.

The last two include waits of up to ten seconds: for the clock, and before another look at a regressed release.
One worker also rests between its runs of verdicts, which two do not.
"""

import os
import random
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice

from bench.harness import BATCH, CAUGHT_UP, Server, home, parser, scalar, serving, show, timed

# isort: split
import msgspec
import psutil
import psycopg
from django.conf import settings
from django.db import connection

from bench.services import show_services, with_choice_of_broker
from dashboard.demo.fleet import ENDPOINTS, TYPICAL
from dashboard.demo.simulator import Segment, simulate
from dashboard.runtime.embedded.postgres import Postgres
from dashboard.runtime.scheduling import Scheduler
from dashboard.site.celery import app
from tests.support.services import Installation, scratch_database

EVENTS, APPS, PROMPTS = 800_000, 12, 24
SPAN = timedelta(hours=24)
LATE, REPEATED = 0.02, 0.02  # Shares of the events.
PATIENCE_SECONDS = 600
WAKE_SECONDS = 0.25

HAS_READ = """NOT EXISTS (SELECT FROM changes_changelogentry
    WHERE id > (SELECT coalesce(max(position), 0) FROM changes_changelogcursor WHERE consumer = '{}'))"""
NONE_STALE = "NOT EXISTS (SELECT FROM {} WHERE {})"
# Each stage's task, and what is true once it is done.
STAGES = {
    "rollups": ("ingest.rollups.tasks.roll_up", ["NOT EXISTS (SELECT FROM usage_retraction)"]),
    "diagnosis": (
        "dashboard.diagnosis.tasks.diagnose",
        [HAS_READ.format("diagnosis"), NONE_STALE.format("diagnosis_slice", "is_stale")],
    ),
    "verdicts and rules": (
        "dashboard.alerts.tasks.evaluate",
        [HAS_READ.format("alerts"), *(NONE_STALE.format(f"alerts_{it}", "stale") for it in ("judgement", "stream"))],
    ),
}
BACKENDS = "SELECT pid FROM pg_stat_activity WHERE application_name = %s"
DEADLOCKS = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"


def workloads(count, start):
    """Each prompt has two releases, and one release in eight breaks the cache."""
    for number in range(PROMPTS):
        turns, tools, system = (1, 3, 6)[number % 3], Segment("tools", 2_000), Segment("system", 4_000 + 100 * number)
        changed = {"app": f"app-{number % APPS:02}", "prompt": f"prompt-{number:02}", "segments": (tools, system)}
        per_hour = count / PROMPTS / turns / (SPAN / timedelta(hours=1))
        changed |= {"endpoint": ENDPOINTS[number % len(ENDPOINTS)], "per_hour": per_hour, "turns": turns, "rhythm": 0}
        last = system._replace(drift="request") if number % 4 == 0 else system
        first_release = start + SPAN * (0.2 + 0.3 * number / PROMPTS)
        workload = replace(TYPICAL, **changed)
        yield workload.then(first_release, version="v2").then(
            first_release + SPAN / 3, version="v3", segments=(tools, last)
        )


def batches(count, start, seed, mixed):
    """Each app sends its own, or a gateway sends everyone's. Some events come last, shuffled, or come again."""
    chance, filling, late = random.Random(seed), defaultdict(list), defaultdict(list)
    for call in simulate(list(workloads(count, start)), start, start + SPAN, seed):
        sender, lot = "gateway" if mixed else call.event["app"], chance.random()
        if lot < LATE + REPEATED:
            late[sender].append(call.event)
        if lot >= LATE:
            filling[sender].append(call.event)
            if len(filling[sender]) == BATCH:
                yield filling.pop(sender)
    yield from filling.values()
    for events in late.values():
        shuffled = iter(chance.sample(events, len(events)))
        yield from iter(lambda: list(islice(shuffled, BATCH)), [])  # noqa: B023


class Run:
    """Some workers on a copy of the backlog."""

    def __init__(self, stack, workers, pinned):
        self.url = stack.enter_context(scratch_database("TEMPLATE postgres STRATEGY FILE_COPY"))
        self.database = stack.enter_context(psycopg.connect(self.url, autocommit=True))
        self.cores = sorted(os.sched_getaffinity(0))[:workers] if pinned else []
        self.nodes = [Installation(home, DATABASE_URL=self.url, PGAPPNAME=f"worker-{n}") for n in range(workers)]
        for number, node in enumerate(self.nodes):
            node.log = node.home / f"worker-{number}.log"
            stack.enter_context(node.serving("serve", "--only=worker"))
        for node, core in zip(self.nodes, self.cores, strict=False):
            for process in psutil.Process(node.process.pid).children():
                for thread in process.threads():
                    os.sched_setaffinity(thread.id, {core})
        time.sleep(1)  # They have yet to connect to the broker.

    def clear(self, stages, alone):
        """Returns the seconds until each stage was done."""
        clock, seconds, started = Scheduler(app), {}, time.monotonic()
        if alone:
            often = {"schedule": WAKE_SECONDS, "last_run_at": datetime.fromtimestamp(0, UTC)}
            clock.merge_inplace({stage: {"task": STAGES[stage][0], **often} for stage in stages})
        while waiting := [stage for stage in stages if stage not in seconds]:
            assert time.monotonic() < started + PATIENCE_SECONDS, f"Still waiting for {waiting}."
            while not clock.tick():
                pass
            self._pin_connections()
            time.sleep(0.1)
            done = ", ".join(" AND ".join([f"({CAUGHT_UP})", *STAGES[stage][1]]) for stage in waiting)
            for stage, is_done in zip(waiting, self.database.execute(f"SELECT {done}").fetchone(), strict=True):
                if is_done:
                    seconds[stage] = time.monotonic() - started
        return seconds

    def _pin_connections(self):
        for number, core in enumerate(self.cores):
            for (pid,) in self.database.execute(BACKENDS, [f"worker-{number}"]):
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(pid, {core})

    def check_for_faults(self):
        errors = [line for node in self.nodes for line in node.log.read_text().splitlines() if "ERROR" in line]
        if errors or self.database.execute(DEADLOCKS).fetchone()[0]:
            raise SystemExit(
                "\n".join(["A worker failed or met a deadlock.", *(it.log.read_text() for it in self.nodes)])
            )

    def answers(self, key, period):
        server = Server(home, DATABASE_URL=self.url)
        with server.serving("serve", "--only=web", "--web-processes=1"):
            server.use_key(key)
            return answers(server, period)


def answers(server, period):
    found = {
        f"figures by {label}": server.get("metrics", **period, group_by=label, interval=interval)
        for label, interval in (("model", "hour"), ("app", "hour"), ("region", "day"), ("prompt", "month"))
    }
    found["replay"] = server.get("ttl-replay", **period)
    found["isolation"] = server.get("isolation", **period)
    for name in (f"app-{number:02}" for number in range(APPS)):
        found[f"misses of {name}"] = server.get("misses", **period, app=name)
        for release in server.get("releases", app=name)["results"]:
            verdict = server.get(f"releases/{release['prompt']}/{release['version']}", app=name)
            # Ids, and so addresses, depend on the order of the work.
            found[f"verdict on {release['prompt']} {release['version']}"] = [
                {key: value for key, value in each.items() if key not in ("page", "judged_at", "environments")}
                for each in (verdict, *verdict["environments"])
            ]
    return found


def compare(title, key, period, expected, alone=False, pinned=False):
    """`expected` keeps the answers of the first run of all."""
    times = []
    for workers in (1, 2):
        with ExitStack() as stack:
            run, seconds = Run(stack, workers, pinned), {}
            for stages in [[stage] for stage in STAGES] if alone else [list(STAGES)]:
                seconds |= run.clear(stages, alone)
            found = run.answers(key, period)
            run.check_for_faults()
        times.append(seconds | {"all": (sum if alone else max)(seconds.values())})
        expected.update(expected or found)
        if differing := [name for name in expected | found if expected.get(name) != found.get(name)]:
            first = differing[0]
            raise SystemExit(f"With {workers}, these differ: {differing}\n{expected.get(first)}\n{found.get(first)}")
    show(title, "one worker  two workers")
    for stage in (*STAGES, "all"):
        one, two = (each[stage] for each in times)
        show(f"  {stage}", f"{one:8.1f} s {two:10.1f} s   {one / two:.2f} times as fast")


if __name__ == "__main__":
    arguments = with_choice_of_broker(parser(__doc__))
    arguments.add_argument("--mixed", action="store_true", help="every batch holds events of all apps")
    arguments.add_argument(
        "--runs", nargs="+", choices=["alone", "pinned", "free"], default=["alone", "pinned", "free"]
    )
    options = arguments.parse_args()
    show("Seed", options.seed)
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - SPAN - timedelta(hours=2)
    period, expected = {"from": start.isoformat(), "to": (start + SPAN).isoformat()}, {}
    with Postgres(settings.HOME).in_use() as postgres, options.broker(settings.HOME).in_use() as broker:
        with serving("--only=web") as server:
            show_services(broker)
            if not scalar("SELECT EXISTS (SELECT FROM usage_event)"):
                with timed("Simulating and storing the backlog"):
                    bodies = batches(EVENTS * options.scale, start, options.seed, options.mixed)
                    server.post_all(map(msgspec.json.encode, bodies), clients=2)
                connection.cursor().execute("VACUUM ANALYZE")
            show("Events", f"{scalar('SELECT count(*) FROM usage_event'):,}")
        os.environ["DATABASE_URL"] = postgres.url
        if "alone" in options.runs:
            compare("Each job alone", server.key, period, expected, alone=True)
        if "pinned" in options.runs:
            compare(
                "All jobs at once, on one core for each worker, done after", server.key, period, expected, pinned=True
            )
        if "free" in options.runs:
            compare("All jobs at once, on all cores, done after", server.key, period, expected)
    verdicts = Counter(answer[0]["verdict"] for name, answer in expected.items() if name.startswith("verdict"))
    show("Verdicts", ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    show("Answers that were the same in every run", len(expected))

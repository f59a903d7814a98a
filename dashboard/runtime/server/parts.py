"""What each process of `serve` runs."""

import logging
import os
import resource
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module

from celery import beat, current_app, signals
from celery.exceptions import SecurityWarning
from django.conf import settings
from django.utils.module_loading import import_string
from granian import Granian
from granian.constants import Interfaces, PyRuntimes
from granian.http import HTTP1Settings
from granian.log import LogLevels
from granian.rsgi import impl as rsgi
from granian.server.mp import WorkerProcess

from dashboard.runtime.embedded.postgres import Postgres
from dashboard.runtime.embedded.service import Service
from dashboard.runtime.embedded.valkey import Valkey
from dashboard.runtime.monitoring import jobs
from dashboard.runtime.scheduling import Scheduler, periodic_tasks
from dashboard.runtime.server.address import Address
from dashboard.runtime.server.web.balance import Balance
from dashboard.runtime.server.web.gateway import Gateway
from ingest import heap
from ingest.prices import catalogue

logger = logging.getLogger(__name__)

BUFFER_BYTES = 80 * 1024  # It holds the longest URL. Granian's 400 kB would be filled for each paused download.


@contextmanager
def embedded_services(broker: bool) -> Iterator[list[Service]]:
    services: list[Service] = [Postgres(settings.HOME)] if settings.EMBEDDED_DATABASE else []
    if broker and settings.EMBEDDED_BROKER:
        services.append(Valkey(settings.HOME))
    with ExitStack() as stack:
        yield [stack.enter_context(service.in_use()) for service in services]


def processes(wanted: list[str], address: Address | None, web_processes: int) -> dict[str, Callable]:
    """Everything is imported here, once, so that the forked processes start at once and share its memory."""
    chosen: dict[str, Callable] = {}
    heap.use_one_arena()
    jobs.expect(periodic_tasks())
    catalogue.bundled()
    if wanted != ["web"]:
        current_app.connection_for_write().get_transport_cls()  # Imports the broker's client, and does not connect.
    if address:
        import_string(settings.WSGI_APPLICATION)
        import_module(settings.ROOT_URLCONF)
        chosen["web"] = partial(run_web, address, web_processes)
    if "worker" in wanted:
        import_module("celery.apps.worker")
        import_module("celery.worker.consumer")
        chosen["worker"] = partial(run_worker, "default", threads=6, niceness=0)
        chosen["bulk worker"] = partial(run_worker, "bulk", threads=2, niceness=10)
    if "beat" in wanted:
        if "worker" in wanted:  # A process of its own would cost 25 MB.
            chosen["worker"] = partial(run_beside_beat, chosen["worker"])
        else:
            chosen["beat"] = run_beat
    return chosen


def run_web(address: Address, web_processes: int) -> None:
    WorkerProcess._spawn_method = "fork"  # Granian's default would import everything again in each process.
    rsgi.SyncRSGIApp = partial(Gateway, Balance(web_processes))  # type: ignore[misc, assignment]
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # Each connection is an open file, and the usual 1,024 are soon used up.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    server = Granian(
        settings.WSGI_APPLICATION,
        address=str(address.ip),
        port=address.port,
        interface=Interfaces.RSGI,
        py_runtime=PyRuntimes.threading,
        blocking_threads=1,  # It only hands requests on.
        blocking_threads_idle_timeout=600,
        workers=web_processes,
        websockets=False,
        http1_settings=HTTP1Settings(max_buffer_size=BUFFER_BYTES),
        log_level=LogLevels.warning,
        log_dictconfig={**settings.LOGGING, "loggers": {**settings.LOGGING["loggers"]}},
    )
    server.serve(target_loader=load_application)


def load_application(name: str) -> Callable:
    """Granian calls this in each web process."""
    heap.Shrinker(calm_share=0.05).start()
    return import_string(name)


def run_worker(queue: str, threads: int, niceness: int) -> None:
    os.nice(niceness)
    os.environ["CELERY_SKIP_CHECKS"] = "true"  # The command has run Django's checks.
    settings.DATABASES["default"]["CONN_MAX_AGE"] = 60  # A database process keeps the memory of its largest job.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Celery announces its shutdown there, past the logging set-up.
    warnings.simplefilter("ignore", SecurityWarning)  # Celery's warning about root is about pickle, which is off.
    heap.Shrinker(calm_share=0.25).start()  # Its periodic tasks never stop.
    # Threads, because tasks spend their time waiting for PostgreSQL or a webhook.
    current_app.Worker(
        hostname=f"{queue}.{os.getpid()}@{os.uname().nodename}",
        queues=[queue],
        pool="threads",
        concurrency=threads,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()


def run_beat() -> None:
    current_app.Beat(quiet=True, socket_timeout=None).run()


def run_beside_beat(worker: Callable[[], None]) -> None:
    def keep_time() -> None:
        try:
            beat.Service(current_app, scheduler_cls=Scheduler).start()
        except Exception:
            logger.exception("Beat has failed.")
        os.kill(os.getpid(), signal.SIGTERM)  # The supervisor then restarts both.

    # Not before the worker is set up, since Celery's app is built lazily and without locks.
    signals.worker_ready.connect(lambda **_: threading.Thread(target=keep_time, daemon=True).start(), weak=False)
    worker()

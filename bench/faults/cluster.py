"""Two web servers, two workers and two beats, started apart on one PostgreSQL and one broker."""

from contextlib import ExitStack, contextmanager, suppress

import psutil
from django.conf import settings

from dashboard.runtime.embedded.postgres import Postgres
from tests.support.rabbitmq import RabbitMQ
from tests.support.services import Installation, wait_for

PARTS = ("web", "worker", "broker", "postgres")


class Cluster:
    def __init__(self, broker):
        self.services = {"postgres": Postgres(settings.HOME), "broker": broker}

    @contextmanager
    def running(self):
        with ExitStack() as stack:
            # Held here too, so that the services are this process's children and not a node's.
            for service in self.services.values():
                stack.enter_context(service.in_use())
            self.nodes = {part: [Installation(settings.HOME.path) for _ in range(2)] for part in ("web", "worker")}
            for part, options in (("web", ["--web-processes=1"]), ("worker", ["--only=beat"])):
                for number, node in enumerate(self.nodes[part]):
                    node.log = node.home / f"{part}-{number}.log"
                    stack.enter_context(node.serving("serve", f"--only={part}", *options))
            yield self

    def processes(self, part, node):
        """A service with its children, or what one node's supervisor runs. The supervisors restart them."""
        with suppress(psutil.Error, FileNotFoundError, ValueError):
            if part in self.services:
                server = psutil.Process(self.services[part].pid())
                return [server, *server.children()] if self.services[part].answers() else []
            return parts_of(node)
        return []

    def kill(self, part, node=None):
        kill(wait_for(lambda: self.processes(part, node)))
        if part == "broker":
            self._restart_if_external()

    @contextmanager
    def outage(self, part):
        """Holding the service's lock keeps the supervisors from restarting it."""
        service = self.services[part]
        wait_for(service.answers)
        with settings.HOME.lock(service.name):
            kill(wait_for(lambda: self.processes(part, None)))
            wait_for(lambda: not service.answers())
            yield
        if part == "broker":
            self._restart_if_external()
        wait_for(service.answers)

    def _restart_if_external(self):
        """The supervisors restart only the embedded broker."""
        if isinstance(broker := self.services["broker"], RabbitMQ):
            wait_for(lambda: not broker.is_running())
            broker.ensure_running()


def parts_of(node):
    """The living Python processes under a `serve`, which restarts them."""
    supervisor = psutil.Process(node.process.pid)
    children = supervisor.children(recursive=True)
    return [each for each in children if each.status() != psutil.STATUS_ZOMBIE and each.name() == supervisor.name()]


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()

"""A RabbitMQ node of its own, on loopback, which starts and stops as the embedded services do."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager

from dashboard.runtime.embedded.service import Service
from tests.support.services import free_port


class RabbitMQ(Service):
    name = "rabbitmq"
    pid_file = "rabbitmq.pid"
    stop_signal = signal.SIGKILL

    def __init__(self, home):
        super().__init__(home)
        self.port = free_port()
        variables = {
            "HOME": self.folder,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": free_port(),
            "RABBITMQ_NODENAME": "tests@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": self.port,
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_MNESIA_BASE": self.folder / "data",
            "RABBITMQ_LOG_BASE": self.folder / "logs",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.folder / "plugins",
            "RABBITMQ_PID_FILE": self.folder / self.pid_file,
        }
        self.env = os.environ | {name: str(value) for name, value in variables.items()}

    @property
    def url(self):
        return f"amqp://guest:guest@127.0.0.1:{self.port}/"

    @contextmanager
    def in_use(self):
        """Processes that start within the block take this node for their broker."""
        self.folder.mkdir(exist_ok=True)
        # The name service is started here, because the node would leave one of its own running for good.
        with subprocess.Popen("epmd", env=self.env) as names:
            try:
                with super().in_use():
                    os.environ["CELERY_BROKER_URL"] = self.url
                    yield self
            finally:
                os.environ.pop("CELERY_BROKER_URL", None)
                names.kill()

    def launch(self):
        self.spawn(["rabbitmq-server"], env=self.env)

    def answers(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

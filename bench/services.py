"""The broker and the database of the benchmarks that run several machines."""

from bench.harness import scalar, show
from dashboard.runtime.embedded.valkey import Valkey
from tests.support.rabbitmq import RabbitMQ


def with_choice_of_broker(options):
    choice = {"action": "store_const", "dest": "broker", "const": RabbitMQ, "default": Valkey}
    options.add_argument("--rabbitmq", **choice, help="start the rabbitmq-server on PATH, in place of Valkey")
    return options


def show_services(broker):
    """The embedded database is the first PostgreSQL on PATH."""
    show("Services", f"{type(broker).__name__} and PostgreSQL {scalar('SHOW server_version')}")

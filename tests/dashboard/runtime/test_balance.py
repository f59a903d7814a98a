"""Clients that keep their connections, against a real web server with two processes."""

import json
from collections import defaultdict
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from tests.support.services import wait_for
from tests.support.slow_clients import impatient_server


def ask(client, path="/api/v1/any"):
    client.request("GET", path)
    response = client.getresponse()
    return json.load(response)["pid"], response.will_close


@pytest.fixture
def clients():
    """At least two open connections to each process."""
    by_process = defaultdict(list)
    with impatient_server(web_processes=2) as port, ExitStack() as sockets:

        def has_enough():
            client = sockets.enter_context(closing(HTTPConnection("127.0.0.1", port, timeout=20)))
            process, is_closed = ask(client)
            assert not is_closed
            by_process[process].append(client)
            return len(by_process) == 2 and min(map(len, by_process.values())) >= 2

        wait_for(has_enough)
        yield list(by_process.values())


def test_a_process_sends_a_client_away_only_while_it_has_more_than_its_share(clients):
    (waiting, beside_it, *_), (waiting_elsewhere, elsewhere, *_) = clients
    waiting.request("GET", "/busy")
    wait_for(lambda: ask(beside_it)[1])

    waiting_elsewhere.request("GET", "/busy")
    for _ in range(5):
        assert not ask(elsewhere)[1]

"""Clients that stop halfway, for a server that a test or benchmark has started on this machine."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice

import httpx

from tests.support.services import MANAGE, free_port, wait_for

CSRF = "x" * 32  # With no such cookie, Django refuses a form without reading it.


@contextmanager
def impatient_server(web_processes):
    """Runs the module of that name, and gives its port."""
    port = free_port()
    command = [sys.executable, "-m", "tests.support.impatient_server", str(port), str(web_processes)]
    server = subprocess.Popen(command, cwd=MANAGE.parent, start_new_session=True)

    def answers():
        assert server.poll() is None
        with suppress(httpx.ConnectError):
            return httpx.get(f"http://127.0.0.1:{port}", timeout=20)

    try:
        wait_for(answers)
        yield port
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def head(method, path, headers):
    lines = [f"{method} {path} HTTP/1.1", "Host: 127.0.0.1", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def connect(port, first_bytes):
    """A socket that has sent these bytes. Its receive buffer is small, as on a slow link."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 1024)
    client.settimeout(60)
    client.connect(("127.0.0.1", port))
    client.sendall(first_bytes)
    return client


def unfinished_requests(key):
    """The start of each kind of request. The key must be an admin's for the bill to be waited for."""
    keyed, multipart = {"Authorization": f"Bearer {key}"}, {"Content-Type": "multipart/form-data; boundary=part"}
    form = {"Content-Type": "application/x-www-form-urlencoded", "Cookie": f"csrftoken={CSRF}"}
    return {
        "nothing": b"",
        "headers": head("GET", "/healthz", {})[:-2],
        "sign-in form": head("POST", "/login/", form | {"Content-Length": 100}) + b"username=",
        "events with no key": head("POST", "/api/v1/events", {"Content-Length": 1000}) + b"[",
        "events": head("POST", "/api/v1/events", keyed | {"Content-Length": 1000}) + b"[",
        "events in chunks": head("POST", "/api/v1/events", keyed | {"Transfer-Encoding": "chunked"}) + b"1\r\n[\r\n",
        "large batch": head("POST", "/api/v1/events", keyed | {"Content-Length": 10**7}) + b"[",
        "bill": head("POST", "/api/v1/bills", keyed | multipart | {"Content-Length": 10**8}) + b"--part\r\n",
    }


@contextmanager
def stalled_connections(port, key, count=500):
    """Open sockets, of each unfinished kind in turn. The server gives up on them after 30 seconds."""
    with ExitStack() as sockets:
        starts = islice(cycle(unfinished_requests(key).values()), count)
        yield [sockets.enter_context(connect(port, start)) for start in starts]


@contextmanager
def paused_downloads(port, headers, count=20, path="/requests/export.csv?period=all"):
    """Sockets whose downloads have begun and are not read. `headers` hold the cookie of a session.

    Buffers swallow about 1 MB, so only an export of over 10,000 requests is sure to pause.
    """
    with ExitStack() as sockets:
        clients = [sockets.enter_context(connect(port, head("GET", path, headers))) for _ in range(count)]
        for client in clients:
            begun = client.recv(100, socket.MSG_PEEK)
            assert begun.startswith(b"HTTP/1.1 200"), begun
        yield clients

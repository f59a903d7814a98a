"""Clients that stall, trickle or vanish, against a real web server."""

import hashlib
import http.client
import json
import select
import socket
import time
from contextlib import ExitStack, suppress

import httpx
import psycopg
import pytest

from ingest.limits import MIB
from tests.support.ledger import event
from tests.support.services import wait_for
from tests.support.slow_clients import (
    connect,
    head,
    impatient_server,
    paused_downloads,
    stalled_connections,
    unfinished_requests,
)


def answer_to(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response


def has_answer(client):
    poll = select.poll()
    poll.register(client, select.POLLIN)
    return bool(poll.poll(0))


def test_500_stalled_connections_hold_no_thread_and_no_transaction(live):
    with stalled_connections(live.port, live.key, 500) as stalled:
        assert live.api.post("events", json=event(app="beside-stalls"), timeout=20).json()["accepted"] == 1
        for path in ("/healthz", "/login/"):
            assert httpx.get(live.url + path, timeout=20).status_code == 200
        assert not any(map(has_answer, stalled))
        with psycopg.connect(live.env["DATABASE_URL"], autocommit=True) as database:
            others = "SELECT state FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            assert len(database.execute(others).fetchall()) < 20
            wait_for(lambda: set(database.execute(others)) == {("idle",)}, seconds=20)


@pytest.mark.parametrize(
    ("path", "size", "has_key", "status"),
    [
        ("/api/v1/events", 10 * MIB, False, 401),
        ("/login/", 10 * MIB, False, 413),
        ("/api/v1/events", 40 * MIB, True, 413),
    ],
)
def test_a_large_body_that_would_be_refused_is_not_waited_for(live, path, size, has_key, status):
    headers = {"Content-Length": size} | ({"Authorization": f"Bearer {live.key}"} if has_key else {})
    with connect(live.port, head("POST", path, headers)) as client:
        assert answer_to(client).status == status


@pytest.mark.parametrize(("query_bytes", "cookie_bytes", "status"), [(60_000, 8_000, 200), (10, 200_000, 431)])
def test_a_long_address_is_served_and_a_head_past_the_buffer_is_refused(live, query_bytes, cookie_bytes, status):
    request = head("GET", f"/healthz?a={'x' * query_bytes}", {"Cookie": f"a={'x' * cookie_bytes}"})
    with connect(live.port, b"") as client:
        with suppress(ConnectionError):  # The refusal may come before all is sent.
            client.sendall(request)
        assert answer_to(client).status == status


@pytest.mark.parametrize("in_chunks", [False, True])
def test_a_large_batch_is_stored_once(live, in_chunks):
    body = json.dumps([event(app="large-batch")]).encode().ljust(3 * MIB)
    receipt = live.api.post("events", content=iter([body]) if in_chunks else body).json()
    assert (receipt["accepted"], receipt["duplicates"]) == (1, 0)


@pytest.mark.parametrize("in_chunks", [False, True])
def test_a_body_that_is_cut_short_stores_nothing(live, in_chunks):
    line = json.dumps(event(app="cut-short")).encode() + b"\n"
    framing = {"Transfer-Encoding": "chunked"} if in_chunks else {"Content-Length": 2 * len(line)}
    start = head("POST", "/api/v1/events", {"Authorization": f"Bearer {live.key}"} | framing)
    with connect(live.port, start + (b"%x\r\n%b\r\n" % (len(line), line) if in_chunks else line)) as client:
        client.shutdown(socket.SHUT_WR)
        assert b" 200 " not in client.recv(100)
    assert live.api.post("events", content=line).json()["accepted"] == 1


@pytest.fixture(scope="module")
def port():
    """Of a server that waits three seconds for a client."""
    with impatient_server(web_processes=1) as port:
        yield port


def get(port, path, **options):
    return httpx.get(
        f"http://127.0.0.1:{port}{path}", timeout=20, verify=False, **options
    )  # Loading certificates is slow.


def test_a_body_that_stops_or_trickles_runs_out_of_time(port):
    with ExitStack() as sockets:
        starts = unfinished_requests("key")
        stopped = [sockets.enter_context(connect(port, starts[kind])) for kind in ("sign-in form", "bill")]
        trickling = sockets.enter_context(connect(port, starts["large batch"]))
        wait_for(lambda: has_answer(trickling) or not trickling.send(b" "), seconds=20)
        for client in (*stopped, trickling):
            answer = answer_to(client)
            assert answer.status == 408
            assert b"stopped for 3 seconds" in answer.read()
        assert [client.recv(1) for client in stopped] == [b"", b""]


def test_a_large_upload_may_take_longer_than_any_pause(port):
    pieces = [bytes([number]) * 2 * MIB for number in range(40)]  # More than is held in memory.
    with connect(port, head("POST", "/", {"Content-Length": sum(map(len, pieces))})) as client:
        for piece in pieces:
            client.sendall(piece)
            time.sleep(0.1)
        assert answer_to(client).read().decode() == hashlib.sha256(b"".join(pieces)).hexdigest()


def test_a_large_download_may_take_longer_than_any_pause(port):
    with paused_downloads(port, {}, 1, "/download?40") as (client,):
        answer, size = answer_to(client), 0
        while piece := answer.read(MIB):
            size += len(piece)
            time.sleep(0.1)
    assert size == 40 * MIB


def test_paused_downloads_hold_no_thread_and_are_broken_off(port):
    with paused_downloads(port, {}, 1, "/whole") as whole, paused_downloads(port, {}, 20, "/download?100") as paused:
        assert get(port, "/healthz").status_code == 200
        refusal = get(port, "/download?1")
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "5")
        wait_for(lambda: get(port, "/download?1").status_code == 200, seconds=20)
        time.sleep(3)  # Until the last of them is due too.
        for client in (paused[0], *whole):
            with pytest.raises((http.client.IncompleteRead, ConnectionError)):
                answer_to(client).read()


def test_a_download_that_fails_does_not_look_complete(port):
    with pytest.raises(httpx.TransportError):
        get(port, "/broken")


def test_pages_that_wait_leave_a_thread_for_the_api(port):
    with ExitStack() as sockets:
        waiting = [sockets.enter_context(connect(port, head("GET", "/busy", {}))) for _ in range(10)]
        assert get(port, "/api/v1/release").status_code == 200
        assert {answer_to(client).status for client in waiting} == {200}


def test_uploads_that_are_under_way_have_a_limit_in_all(port):
    url = f"http://127.0.0.1:{port}/"
    with connect(port, head("POST", "/", {"Content-Length": 200 * MIB})) as client:
        with suppress(ConnectionError):
            client.sendall(bytes(101 * MIB))
        assert b"100 MiB in all" in answer_to(client).read()
    assert httpx.post(url, content=bytes(MIB)).status_code == 200


def test_django_gets_the_request_as_wsgi_describes_it(port):
    headers = [("Cookie", "a=1"), ("Cookie", "b=2"), ("X_Forwarded_For", "192.0.2.1"), ("X-Name", "é".encode())]
    environ = get(port, "/r%C3%A9%25?q=%C3%A9", headers=headers).json()
    assert (environ["PATH_INFO"].encode("latin-1").decode(), environ["QUERY_STRING"]) == ("/ré%", "q=%C3%A9")
    assert (environ["HTTP_COOKIE"], environ["REMOTE_ADDR"]) == ("a=1;b=2", "127.0.0.1")
    assert "HTTP_X_FORWARDED_FOR" not in environ

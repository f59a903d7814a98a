"""A download lets other requests pass between its pieces."""

import pytest

from dashboard.reports.request_csv import PIECE
from dashboard.runtime.server.web import balance, threads
from dashboard.runtime.server.web.middleware import GIVE_WAY
from tests.support.ledger import event


class Clock:
    """Moves only while someone sleeps, and then lets the test act."""

    def __init__(self, meanwhile=lambda: None):
        self.now, self.meanwhile = 0.0, meanwhile

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.meanwhile()


@pytest.fixture(autouse=True)
def small_machine(monkeypatch):
    monkeypatch.setattr(balance, "SPARE_CORES", 1)


def with_a_request_in_another_process():
    processes = balance.Balance(2)
    processes.join()
    processes.requests[1] = 1
    return processes


def test_it_waits_until_the_request_of_another_process_is_answered(monkeypatch):
    processes = with_a_request_in_another_process()
    monkeypatch.setattr(balance, "time", clock := Clock(lambda: processes.requests.__setitem__(1, 0)))
    processes.give_way()
    waited = clock.now
    assert 0 < waited < balance.LONGEST_WAIT_SECONDS

    processes.give_way()
    assert clock.now == waited


def test_it_goes_on_although_the_server_is_never_idle(monkeypatch):
    monkeypatch.setattr(balance, "time", clock := Clock())
    with_a_request_in_another_process().give_way()
    assert balance.LONGEST_WAIT_SECONDS <= clock.now < 2 * balance.LONGEST_WAIT_SECONDS


@pytest.mark.parametrize(
    ("requests", "waits"),
    [([0, 1, 0, 0, 0, 0], False), ([1, 0, 0, 0, 0, 0], True), ([0, 1, 1, 1, 1, 0], True)],
    ids=["cores are spare", "its own process has a request", "no core is spare"],
)
def test_on_a_larger_machine_it_waits_only_if_it_would_be_in_the_way(monkeypatch, requests, waits):
    monkeypatch.setattr(balance, "SPARE_CORES", 4)
    processes = balance.Balance(len(requests))
    processes.join()
    processes.requests[:] = requests
    monkeypatch.setattr(balance, "time", clock := Clock())
    processes.give_way()
    assert bool(clock.now) == waits


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_an_export_gives_way_after_each_piece_whether_or_not_it_is_compressed(ledger, signed_in, encoding):
    ledger.send(event() for _ in range(4 * PIECE))
    ledger.roll_up()
    pauses = []
    environ = {GIVE_WAY: lambda: pauses.append(1), "HTTP_ACCEPT_ENCODING": encoding}
    download = signed_in("viewer").get("/requests/export.csv?period=all", **environ)
    assert download.getvalue()
    assert (download.get("Content-Encoding", "identity"), len(pauses)) == (encoding, 5)  # The header is a piece too.


def test_chunks_hold_every_piece_and_an_empty_piece_does_not_end_the_download():
    half = threads.CHUNK_BYTES // 2
    pieces = iter([b"a" * half, b"", b"b" * half, b"", b"c"])
    assert [threads.next_chunk(pieces) for _ in range(3)] == [b"a" * half + b"b" * half, b"c", b""]

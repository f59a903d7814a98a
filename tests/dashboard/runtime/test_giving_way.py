"""A download lets other requests pass between its pieces."""

from dashboard.runtime.server.web import balance, threads


class Clock:
    """Moves only while someone sleeps, and then lets the test act."""

    def __init__(self, meanwhile=lambda: None):
        self.now, self.meanwhile = 0.0, meanwhile

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        self.meanwhile()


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


def test_chunks_hold_every_piece_and_an_empty_piece_does_not_end_the_download():
    half = threads.CHUNK_BYTES // 2
    pieces, turns = iter([b"a" * half, b"", b"b" * half, b"", b"c"]), []
    chunks = [threads.next_chunk(pieces, lambda: turns.append(1)) for _ in range(3)]
    assert chunks == [b"a" * half + b"b" * half, b"c", b""]
    assert len(turns) >= 5

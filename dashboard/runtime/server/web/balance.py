"""Evens out the work of the web processes.

The kernel picks a process at random for each connection, and clients keep theirs, so all of a few busy clients can end
up on one core. A process that has more than its share closes a connection after its answer, and the client draws again.
"""

import multiprocessing
import os
import threading
import time

SECONDS_BETWEEN_MOVES = 0.1  # A new connection costs as much as a small request.
LONGEST_WAIT_SECONDS = 0.005  # Enough for a small request. On a server that is never idle, downloads must still go on.
SPARE_CORES = max(1, (os.cpu_count() or 1) - 2)  # A download takes one core, and the jobs may take another.


class Balance:
    """Made before the processes are forked, so that they share it. Each then joins it."""

    def __init__(self, processes: int) -> None:
        shared = multiprocessing.get_context("fork")
        self.joined = shared.Value("i")
        self.requests = shared.RawArray("i", processes)  # Under way in each process, which alone writes its place.
        self.counting = threading.Lock()
        self.next_move = 0.0

    def join(self) -> None:
        with self.joined.get_lock():
            self.place = self.joined.value % len(self.requests)
            self.joined.value += 1

    def count(self, change: int) -> None:
        with self.counting:
            self.requests[self.place] += change

    def give_way(self) -> None:
        """Wait briefly while a download would hold up a request, because they share a process or no core is spare."""
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while self._is_crowded() and time.monotonic() < deadline:
            time.sleep(0.001)

    def _is_crowded(self) -> bool:
        return self.requests[self.place] > 0 or sum(self.requests) >= SPARE_CORES

    def moves_a_client(self) -> bool:
        """Whether to close the connection of a request that is done, and no longer counted."""
        if self.requests[self.place] == min(self.requests) or time.monotonic() < self.next_move:
            return False
        self.next_move = time.monotonic() + SECONDS_BETWEEN_MOVES
        return True

"""The few threads that run Django in a web process. None of them ever waits for a client."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

WEB_THREADS = 4  # Each holds a database connection.
CHUNK_BYTES = 64 * 1024  # Of a download, made in one turn of a thread.


class Share(ThreadPoolExecutor):
    """Passes work on to another executor, but takes only so many of its threads at a time."""

    def __init__(self, threads: int, of: Executor) -> None:
        super().__init__(threads)
        self.of = of

    def submit(self, work: Callable, /, *args: Any, **kwargs: Any) -> Future:
        return super().submit(lambda: self.of.submit(work, *args, **kwargs).result())


FOR_API = ThreadPoolExecutor(WEB_THREADS)
FOR_PAGES = Share(WEB_THREADS - 1, of=FOR_API)  # A page may wait for an outside service, such as single sign-on.
FOR_DOWNLOADS = Share(1, of=FOR_PAGES)


def next_chunk(download: Iterator[bytes]) -> bytes:
    """Join a download's next pieces. The chunk is empty at the download's end."""
    chunk = bytearray()
    # Making a CSV keeps Python busy. At its usual 5 ms, another request would wait that long after every query.
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.00005)
    try:
        for piece in download:
            chunk += piece
            if len(chunk) >= CHUNK_BYTES:
                break
    finally:
        sys.setswitchinterval(usual)
    return bytes(chunk)

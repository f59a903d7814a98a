"""Receives each request whole, has Django answer it, and sends the answer.

Granian's own WSGI mode reads and writes in Django's threads, with no deadline. This uses its RSGI callbacks instead.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import Any

from django.core.handlers.wsgi import WSGIRequest
from granian.rsgi import HTTPProtocol, Scope
from granian.rsgi.impl import SyncRSGIApp

from dashboard.pages import errors
from dashboard.pages.middleware import PROGRAM_PATHS
from dashboard.runtime.server.web import sockets, threads, waiting
from dashboard.runtime.server.web.balance import Balance
from dashboard.runtime.server.web.environ import environ_of
from dashboard.runtime.server.web.middleware import GIVE_WAY, is_download
from dashboard.runtime.server.web.request_body import BodyWanted, Refusal, RequestBody, Withheld
from dashboard.runtime.server.web.waiting import result_of
from ingest import limits
from ingest.api import RETRY_AFTER_SECONDS
from ingest.usage.views import note_unfinished_body

logger = logging.getLogger(__name__)

WRITE_BYTES = 16 * 1024  # Granian queues a few writes of any size, and a paused download should get no further ahead.

download_slots = threading.Semaphore(limits.DOWNLOADS)


class Gateway(SyncRSGIApp):
    """Granian makes one in each web process. Unlike its own, it may answer after `on_request` has returned."""

    def __init__(self, balance: Balance, application: Callable, *options: Any) -> None:
        self.application, self.balance = application, balance
        balance.join()
        for work in (waiting.enforce_deadlines, sockets.limit_unread_answers):  # Granian listens only after this.
            threading.Thread(target=work, daemon=True).start()

    def on_request(self, proto: HTTPProtocol, scope: Scope) -> None:
        waiting.run(Exchange(self.application, self.balance, proto, scope).complete())


class Exchange:
    """One request and its answer."""

    def __init__(self, application: Callable, balance: Balance, protocol: HTTPProtocol, scope: Scope) -> None:
        self.application, self.balance, self.protocol = application, balance, protocol
        self.environ: dict[str, Any] = environ_of(scope) | {GIVE_WAY: balance.give_way}
        self.threads = threads.FOR_API if scope.path.startswith(PROGRAM_PATHS) else threads.FOR_PAGES

    async def complete(self) -> None:
        try:
            if (download := await self._answer()) is not None:
                await self._send_download(download)
        except Refusal as refusal:
            self._refuse(*refusal.args)
        except waiting.ClientGone:
            pass
        except Exception:
            logger.exception("The answer to %s failed.", self.environ["PATH_INFO"])
        finally:
            self.protocol.close()

    async def _answer(self) -> Any:
        """Sends Django's response, or returns it if it is a download."""
        stated = self.environ.get("CONTENT_LENGTH", "0" if self.environ["REQUEST_METHOD"] in ("GET", "HEAD") else "")
        with RequestBody(self.protocol, int(stated) if stated else None) as body:
            if (body.stated_size or 0) <= limits.FORM_BYTES:
                await body.receive(until_size=limits.FORM_BYTES)
            if not body.is_whole:
                # Anyone may send a form. Django checks the sender and size of anything larger before it reads it.
                size = body.stated_size or body.size
                try:
                    return await self._ask_django(Withheld(), size)
                except BodyWanted:
                    await body.receive()
            body.file.seek(0)
            return await self._ask_django(body.file, body.size)

    async def _ask_django(self, body: Any, size: int) -> Any:
        self.balance.count(+1)
        return await result_of(self.threads.submit(self._call_django, body, size))

    def _call_django(self, body: Any, size: int) -> Any:
        environ = self.environ | {"wsgi.input": body, "CONTENT_LENGTH": str(size)}
        try:
            response = self.application(environ, self._start_response)
        finally:
            self.balance.count(-1)
        if is_download(response):
            return response
        if self.balance.moves_a_client():
            self.headers.append(("Connection", "close"))
        try:
            self.protocol.write_bytes(self.status, self.headers, b"".join(response))
        finally:
            response.close()
        return None

    def _start_response(self, status: str, headers: list[tuple[str, str]]) -> None:
        self.status, self.headers = int(status[:3]), headers

    async def _send_download(self, response: Any) -> None:
        has_slot = download_slots.acquire(blocking=False)
        try:
            if not has_slot:
                raise Refusal(429, "Busy", f"{limits.DOWNLOADS} downloads are under way. Try again shortly.")
            await self._stream(iter(response))
        finally:
            if has_slot:
                download_slots.release()
            await result_of(self.threads.submit(response.close))

    async def _stream(self, pieces: Iterator[bytes]) -> None:
        """Each chunk may be made in another thread, so none may leave a transaction or a cursor open."""
        writer = self.protocol.writer(self.status, self.headers)
        try:
            while chunk := await result_of(threads.FOR_DOWNLOADS.submit(threads.next_chunk, pieces)):
                for start in range(0, len(chunk), WRITE_BYTES):
                    write = partial(writer.write_bytes, chunk[start : start + WRITE_BYTES])
                    await waiting.for_client(write, time.monotonic() + limits.DOWNLOAD_PAUSE_SECONDS)
        except Exception as error:
            writer.abort()  # The browser then reports a failure, and keeps no short file.
            if not isinstance(error, TimeoutError):
                raise

    def _refuse(self, status: int, title: str, detail: str) -> None:
        request = WSGIRequest(self.environ | {"wsgi.input": BytesIO()})
        response = errors.error(request, status, title, detail)
        if status in (429, 503):
            response["Retry-After"] = RETRY_AFTER_SECONDS
        self.protocol.write_bytes(status, list(response.items()), response.content)
        if "HTTP_AUTHORIZATION" in self.environ:
            self.threads.submit(note_unfinished_body, request, detail)

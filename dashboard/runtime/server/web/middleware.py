"""Lets other requests pass between the pieces of a download.

It comes after GZipMiddleware, which would join hundreds of rows into one piece before the gateway saw them.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.http import FileResponse, HttpRequest, HttpResponseBase

from dashboard.accounts.middleware import Handler

GIVE_WAY = "cacheledger.give_way"  # The gateway's entry in the WSGI environ.


def downloads_give_way(get_response: Handler) -> Handler:
    def answer(request: HttpRequest) -> HttpResponseBase:
        response: Any = get_response(request)
        if is_download(response) and GIVE_WAY in request.META:
            response.streaming_content = _with_pauses(response.streaming_content, request.META[GIVE_WAY])
        return response

    return answer


def is_download(response: HttpResponseBase) -> bool:
    return response.streaming and not isinstance(response, FileResponse)  # Files are small, and ready to be sent.


def _with_pauses(pieces: Iterable[bytes], pause: Callable[[], None]) -> Iterator[bytes]:
    for piece in pieces:
        yield piece
        pause()

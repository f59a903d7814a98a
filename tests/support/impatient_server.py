"""Run with a port and a number of processes: the web server, impatient with slow clients, before a tiny application.

A POST is answered with the SHA-256 of its body. /download?N streams N MiB, /broken fails after one, and /whole is
20 MiB in one piece. /busy waits until /api/v1/release, and any other GET gives its environ and process.
"""

import hashlib
import json
import os
import sys
import threading

import django
from django.conf import settings
from django.http import HttpResponse, StreamingHttpResponse

from ingest import limits

limits.UPLOAD_PAUSE_SECONDS = limits.DOWNLOAD_PAUSE_SECONDS = 3
limits.DOWNLOADS, limits.WAITING_BYTES = 20, 100 * limits.MIB
released = threading.Event()


def chunks(count, is_broken=False):
    yield from (b"x" * limits.MIB for _ in range(count))
    assert not is_broken


def respond(environ):
    match environ["REQUEST_METHOD"], environ["PATH_INFO"]:
        case "POST", _:
            return HttpResponse(hashlib.sha256(environ["wsgi.input"].read()).hexdigest())
        case _, "/download":
            return StreamingHttpResponse(chunks(int(environ["QUERY_STRING"])))
        case _, "/whole":
            return HttpResponse(bytes(20 * limits.MIB))
        case _, "/broken":
            return StreamingHttpResponse(chunks(1, is_broken=True))
        case _, "/busy":
            released.wait()
        case _, "/api/v1/release":
            released.set()
    return HttpResponse(json.dumps(environ | {"pid": os.getpid()}, default=str))


def application(environ, start_response):
    response = respond(environ)
    start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
    return response


django.setup()
settings.WSGI_APPLICATION = "__main__.application"

from dashboard.runtime.server.address import Address  # noqa: E402
from dashboard.runtime.server.parts import run_web  # noqa: E402

run_web(Address("127.0.0.1", int(sys.argv[1])), web_processes=int(sys.argv[2]))

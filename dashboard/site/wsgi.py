import io
import json
import os
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application

from ingest import limits

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.site.settings")

django_application = get_wsgi_application()


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    """Django reads a body of unstated length as empty, and many exporters stream theirs, so it is measured here."""
    if environ["REQUEST_METHOD"] == "POST" and not environ.get("CONTENT_LENGTH") and "wsgi.input_terminated" in environ:
        body = environ["wsgi.input"].read(limits.BODY_BYTES + 1)
        if len(body) > limits.BODY_BYTES:
            start_response("413 Content Too Large", [("Content-Type", "application/json")])
            detail = f"A body without Content-Length may have at most {limits.BODY_BYTES // limits.MIB} MiB."
            return [json.dumps({"detail": detail}).encode()]
        environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    return django_application(environ, start_response)

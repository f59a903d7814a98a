"""The machine's limit: a view that only validates events and copies them in, on the same server and database.

It has no keys, usage formats, hashing, identity rule or jobs. `bench.ingest` runs it beside the product.
"""

from datetime import UTC, datetime

import msgspec
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection, transaction
from django.urls import path

settings.ROOT_URLCONF = __name__
application = get_wsgi_application()

from rest_framework.decorators import api_view, authentication_classes, permission_classes  # noqa: E402
from rest_framework.response import Response  # noqa: E402

TYPES = ["timestamptz", *["int4"] * 5, *["float4"] * 2, *["text"] * 4]


class BareEvent(msgspec.Struct, gc=False):
    id: str
    timestamp: float
    provider: str
    model: str
    prompt: str
    prompt_version: str
    tenant_group: str
    region: str
    usage: dict | None = None
    ttft_ms: float | None = None
    latency_ms: float | None = None
    tenant: str | None = None
    session: str | None = None
    prefix: str | None = None


decode = msgspec.json.Decoder(list[BareEvent]).decode
series_ids = {}


@api_view(["POST"])
@authentication_classes([])
@permission_classes([])
def events(request):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("CREATE TEMP TABLE IF NOT EXISTS arriving (LIKE bench_bare) ON COMMIT DELETE ROWS")
        with cursor.copy("COPY arriving FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(TYPES)
            for e in decode(request.read()):
                labels = (e.provider, e.model, e.prompt, e.prompt_version, e.tenant_group, e.region)
                count = (e.usage or {}).get
                copy.write_row(
                    (
                        datetime.fromtimestamp(e.timestamp, UTC),
                        series_ids.setdefault(labels, len(series_ids)),
                        *(count("input_tokens"), count("cache_read_input_tokens")),
                        *(count("cache_creation_input_tokens"), count("output_tokens")),
                        *(e.ttft_ms, e.latency_ms, e.id, e.tenant, e.session, e.prefix),
                    )
                )
        cursor.execute("INSERT INTO bench_bare SELECT * FROM arriving ORDER BY id, at ON CONFLICT DO NOTHING")
    return Response({})


urlpatterns = [path("api/v1/events", events)]

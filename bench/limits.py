"""Input past each limit, sent to every route that takes input: `python -m bench.limits`.

Each must be refused within a second, in under 512 MB, with the limit named. Words after the command choose cases.
"""

import gzip
import http.client
import io
import json
import select
import sys
import time
import zipfile
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from bench import harness
from ingest import limits
from ingest.limits import MIB

SECONDS, MEGABYTES = 1, 512
CSRF = "x" * 32
JSON = {"Content-Type": "application/json"}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
GZIP = {"Content-Encoding": "gzip"}
FORM = {"Content-Type": "multipart/form-data; boundary=part"}
EVENT = {"id": "a", "provider": "openai", "model": "gpt-5", "tokens": {"input": 1}}
PRICE = {"provider": "openai", "model": "gpt-5", "effective_from": "2026-01-01", "input": "1", "output": "1"}
SPAN = {"attributes": [{"key": "gen_ai.request.model", "value": {"stringValue": "m"}}]}
SPAN["attributes"].append({"key": "gen_ai.usage.input_tokens", "value": {"intValue": 1}})
BILL_HEADER = b"provider,day,model,cost,currency\n"
BATCH = limits.BATCH_EVENTS + 1


@dataclass
class Case:
    path: str
    what: str
    named: object  # What the answer must say.
    body: Callable[[], list[bytes]] | None = None  # In pieces, so that a gigabyte can be one piece many times.
    headers: dict = field(default_factory=lambda: JSON)


def as_json(value):
    return lambda: [json.dumps(value).encode()]


def filler(size):
    return [b" " * MIB] * (size // MIB + 2)


def bomb(size, head=b"", unit=b" "):
    return [gzip.compress(head), *[gzip.compress(unit * (16 * MIB // len(unit)))] * (size // (16 * MIB) + 1)]


def zipped(names, size=1):
    """A ZIP whose directory says that each of its files has that size."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "a")
            archive.getinfo(name).file_size = size
    return [file.getvalue()]


def protobuf_field(number, content):
    size, prefix = len(content), bytes([number << 3 | 2])
    while size > 127:
        size, prefix = size >> 7, prefix + bytes([size & 127 | 128])
    return prefix + bytes([size]) + content


def empty_spans(count):
    return [protobuf_field(1, protobuf_field(2, protobuf_field(2, b"") * count))]


def bodies(path, headers=JSON):
    yield Case(path, "body", "32 MiB", lambda: filler(limits.BODY_BYTES), headers)
    chunked = headers | {"Transfer-Encoding": "chunked"}
    yield Case(path, "body of unstated length", "32 MiB", lambda: filler(limits.BODY_BYTES), chunked)
    yield Case(path, "1 GiB in gzip", "32 MiB", lambda: bomb(1024 * MIB), headers | GZIP)
    if headers == JSON:
        yield Case(path, "values", limits.BODY_VALUES, lambda: [b"[", b"{}," * (10 * MIB), b"{}]"])
        yield Case(path, "nesting in a field", "nested", lambda: [b'{"usage":', b'{"a":' * MIB, b"1", b"}" * (MIB + 1)])


def usage():
    for path in ("/api/v1/events", "/api/v1/litellm"):
        yield from bodies(path)
        yield Case(path, "nesting", "nested", lambda: [b"[" * MIB, b"]" * MIB])
        yield Case(path, "batch", limits.BATCH_EVENTS, as_json([EVENT] * BATCH))
        yield Case(path, "batch of tiny lines", limits.BATCH_EVENTS, lambda: [b"{}\n" * (limits.BODY_VALUES - 1)])
        yield Case(path, "lines ended by CR", limits.BODY_VALUES, lambda: [b"{}\r" * (10 * MIB)])
    iterations = [{"type": "message", "input_tokens": 1, "output_tokens": 1}] * (limits.ITERATIONS + 1)
    for what, named, fields in [
        ("label", limits.LABEL_LENGTH, {"prompt": "a" * 30 * MIB}),
        ("identity", limits.IDENTITY_LENGTH, {"tenant": "a" * 30 * MIB}),
        ("segments", limits.SEGMENTS, {"segments": {str(n): "a" for n in range(100_000)}}),
        ("tokens", limits.TOKENS_PER_REQUEST, {"tokens": {"input": limits.TOKENS_PER_REQUEST + 1}}),
        ("iterations", limits.ITERATIONS, {"tokens": None, "usage": iterations[0] | {"iterations": iterations}}),
        ("duration", limits.DURATION_MS, {"latency_ms": limits.DURATION_MS + 1}),
        ("too early", "2000", {"timestamp": "1999-01-01T00:00:00Z"}),
        ("too late", "24 hours", {"timestamp": "2999-01-01T00:00:00Z"}),
    ]:
        yield Case("/api/v1/events", what, named, as_json(EVENT | fields))


def traces():
    path = "/v1/traces"
    yield from bodies(path)
    yield from bodies(path, PROTOBUF)
    spans = [SPAN | {"traceId": "1" * 32, "spanId": f"{n + 1:016x}"} for n in range(BATCH)]
    yield Case(path, "batch", limits.BATCH_EVENTS, as_json({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))
    yield Case(path, "fields", limits.PROTOBUF_FIELDS, lambda: empty_spans(15 * MIB), PROTOBUF)
    yield Case(path, "2 million empty spans", limits.PROTOBUF_FIELDS, lambda: empty_spans(1_999_000), PROTOBUF)
    yield Case(path, "batch", limits.BATCH_EVENTS, lambda: empty_spans(limits.PROTOBUF_FIELDS // 4 - 9), PROTOBUF)


def terms():
    for name in ("prices", "discounts", "aliases", "exchange-rates", "releases"):
        yield Case(f"/api/v1/{name}", "body", "2.5 MiB", lambda: filler(limits.FORM_BYTES))
        yield Case(f"/api/v1/{name}", "nesting", "nested", lambda: [b"[" * MIB, b"]" * MIB])
    path, rows = "/api/v1/prices", limits.EXCHANGE_FILE_ROWS
    yield Case(path, "price", limits.PRICE_PER_MILLION, as_json(PRICE | {"input": "1e10"}))
    yield Case(path, "label", limits.LABEL_LENGTH, as_json(PRICE | {"model": "a" * MIB}))
    yield Case(path, "reason", limits.REASON_LENGTH, as_json(PRICE | {"reason": "a" * MIB}))
    yield Case("/api/v1/exchange-rates", "rows", rows, as_json([{}] * (rows + 1)))
    release = {"prompt": "a", "version": "1", "url": "https://example.com/" + "a" * limits.URL_LENGTH}
    yield Case("/api/v1/releases", "link", limits.URL_LENGTH, as_json(release))


def uploads():
    def upload(path, what, named, content):
        name = "uploads" if path == "/sources/import/" else "file"
        head = f'--part\r\nContent-Disposition: form-data; name="{name}"; filename="a"\r\n\r\n'.encode()
        return Case(path, what, named, lambda: [head, *content(), b"\r\n--part--\r\n"], FORM)

    prices, rates, events = "/prices/import/", "/exchange-rates/import/", "/sources/import/"
    for path in ("/api/v1/bills", "/bills/upload/", prices, rates, events):
        yield upload(path, "upload", "1,000 MiB", lambda: filler(limits.BILL_BYTES))
        yield upload(path, "files in a ZIP", limits.ZIP_MEMBERS, lambda: zipped(map(str, range(1_000))))
        yield upload(path, "unpacked ZIP", "MiB", lambda: zipped("a", limits.UNPACKED_BYTES + 1))
        yield upload(path, "workbook", "MiB", lambda: zipped(["xl/workbook.xml"], limits.WORKBOOK_BYTES + 1))
    yield upload(events, "usage upload", "64 MiB", lambda: filler(limits.USAGE_UPLOAD_BYTES))
    yield upload(events, "line", "32 MiB", lambda: [b'{"a":"', *filler(limits.BODY_BYTES), b'"}\n'])
    price_rows = b"provider,model,effective_from,input,output\n", b"openai,gpt-5,2026-01-01,1,1\n"
    rate_rows = b"date,base,quote,rate\n", b"2026-01-01,USD,EUR,0.9\n"
    yield upload(prices, "rows", limits.PRICE_FILE_ROWS, lambda: bomb(MIB, *price_rows))
    yield upload(rates, "rows", limits.EXCHANGE_FILE_ROWS, lambda: bomb(MIB, *rate_rows))
    long_name = [BILL_HEADER, b"openai,2026-01-01,", b"a" * 1_000, b",1,USD\n"]
    yield upload("/api/v1/bills", "name", limits.BILL_TEXT_LENGTH, lambda: long_name)


def queries():
    for path in ("/api/v1/metrics", "/api/v1/metrics.csv", "/explore/export.csv"):
        yield Case(f"{path}?period=90d&interval=hour", "hourly range", "14 days")
    for path in ("/api/v1/metrics", "/api/v1/misses", "/api/v1/ttl-replay", "/", "/explore/", "/requests/"):
        yield Case(f"{path}?from=0001-01-01", "year", "1970")
    yield Case("/api/v1/reconciliation?provider=openai&from=2020-01-01&to=2026-01-01", "range", "400 days")


def send(server, case, pieces):
    """Like curl, it stops sending once the server has answered."""
    headers = server.headers | case.headers | {"X-CSRFToken": CSRF}
    headers["Cookie"] += f"; csrftoken={CSRF}"
    if "Transfer-Encoding" not in headers:
        headers["Content-Length"] = sum(map(len, pieces))
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)) as client:
        wanted = (piece for piece in pieces if not select.select([client.sock], [], [], 0)[0])
        with suppress(ConnectionError):
            client.request("POST" if pieces else "GET", case.path, wanted, headers, encode_chunked=True)
        response = client.getresponse()
        return response.status, response.read().decode(errors="replace")


def web_process(server):
    """The server's only grandchild in Python: the child above it just supervises."""
    family = psutil.Process(server.process.pid).children()
    return next(process for child in family for process in child.children() if process.exe() == psutil.Process().exe())


def peak_megabytes(process):
    """The most that it has held since it started."""
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def check(server, web, case):
    pieces = case.body() if case.body else []
    started, worked, held = time.perf_counter(), sum(web.cpu_times()[:2]), peak_megabytes(web)
    status, answer = send(server, case, pieces)
    seconds, cpu, peak = time.perf_counter() - started, sum(web.cpu_times()[:2]) - worked, peak_megabytes(web)
    faults = {
        "slow": seconds > SECONDS,
        "memory": peak > max(held, MEGABYTES),
        f"limit not named: {answer[:120]!r}": str(case.named).replace(",", "") not in answer.replace(",", ""),
        "server error": status >= 500,
    }
    found = "; ".join(fault for fault, is_present in faults.items() if is_present)
    encoding = ", protobuf" if PROTOBUF.items() <= case.headers.items() else ""
    name = f"{case.path.partition('?')[0]}: {case.what}{encoding}"
    harness.show(name, f"{status} {seconds:5.2f} s ({cpu:4.2f} CPU) {peak:4.0f} MB  {found}")
    return not found


def main(words):
    with harness.serving("--web-processes=1") as server:
        web = web_process(server)
        cases = (case for group in (queries, usage, terms, uploads, traces) for case in group())
        passed = [check(server, web, case) for case in cases if all(w in f"{case.path} {case.what}" for w in words)]
    harness.show("Refused in time, in memory and by name", f"{sum(passed)} of {len(passed)}")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Runs the manual's examples, as written, against a server of its own."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from io import BytesIO

import pytest
import yaml

from cacheledger_client.cli import main as client_command
from ingest.prices.files import read_exchange_rates
from ingest.prices.names import model_family
from tests.client.stand_ins import messages_request
from tests.ingest.sources.test_litellm import payload
from tests.support import diagnosis
from tests.support.alerts import ago, run_of
from tests.support.bills import upload
from tests.support.manual import BLOCK, PAGES, ROOT, blocks
from tests.support.provider import StandInProvider
from tests.support.services import MANAGE, live_server_in, scratch_database

INSTALLS = ("make ", "pip install", "python3 -m venv")  # These need a package index; see test_install.py.

SHELL = f"""
set -euo pipefail
cacheledger() {{ "{sys.executable}" "{MANAGE}" "$@"; }}
python() {{ "{sys.executable}" "$@"; }}
cacheledger-client() {{ "{sys.executable}" -m cacheledger_client "$@"; }}
curl() {{ command curl --silent --show-error --fail-with-body "$@"; }}
"""
# What the Python examples take from the reader's own program.
PYTHON = """
import json
from types import SimpleNamespace
customer = conversation = SimpleNamespace(id="1")
question, request_body = "Why?", json.load(open("request.json"))
response = {"model": "gpt-5", "usage": {"prompt_tokens": 10, "completion_tokens": 1}}
"""
ONE_SPAN = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, export
tracing = TracerProvider()
tracing.add_span_processor(export.SimpleSpanProcessor(OTLPSpanExporter()))
call = {"operation.name": "chat", "provider.name": "openai", "request.model": "gpt-5", "usage.input_tokens": 7}
tracing.get_tracer("app").start_span("chat", attributes={f"gen_ai.{k}": v for k, v in call.items()}).end()
"""
# What the workflow takes from the reader's repository, but for the snapshot.
APP_REPOSITORY = """
mkdir app && cp request.json app && echo 'print(open("app/request.json").read())' > app/sample_request.py
rm prompts/support.json && echo v7 > prompts/VERSION && git init --quiet && git add prompts
cat > deploy.sh <<'END' && chmod +x deploy.sh
echo $1 >> deployed
curl --silent $CACHELEDGER_URL/api/v1/events -H "Authorization: Bearer $KEY" -d @canary.json
END
"""
CLAUDE_CODE_LINE = {
    "type": "assistant",
    "sessionId": "s",
    "timestamp": "2026-12-01T09:30:00Z",
    "message": {"id": "msg_log", "model": "claude-sonnet-4-5", "usage": {"input_tokens": 5, "output_tokens": 1}},
}


def examples(language):
    return [
        pytest.param(code, id=f"{page}-{number}")
        for page in PAGES
        for number, code in enumerate(blocks(page, language), start=1)
        if not code.startswith(INSTALLS) and page != "docs/recipes.md"  # tests/recipes runs those.
    ]


def write_the_files_that_examples_name(folder):
    (bill,) = blocks("docs/bills.md", "csv")
    header, *rows = bill.splitlines()
    bill = "\n".join([f"provider,{header}", *(f"moonshot,{row}" for row in rows)])
    agent = "You are{}Acme's support agent.\nAnswer from the returns policy."
    files = {
        "cost.csv": bill,
        "usage.csv": bill.replace("2026-12-01", "2026-12-02"),
        "counts.csv": "input_tokens,cache_read_tokens,output_tokens\n50,2100,300\n",
        "request.json": json.dumps(messages_request()),
        "old.json": json.dumps(messages_request(agent.format(" "))),
        "new.json": json.dumps(messages_request(agent.format("\N{NO-BREAK SPACE}"))),
        ".claude/projects/shop/s.jsonl": json.dumps(CLAUDE_CODE_LINE) + "\n",
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    client_command(["build", f"{folder}/request.json", "--prompt=support", f"--out={folder}/prompts/support.json"])


@pytest.fixture(scope="module")
def server(tmp_path_factory, django_db_blocker):
    """Not the shared one, because the examples change prices. Like a reader's, it starts on an empty database."""
    with live_server_in(tmp_path_factory.mktemp("docs"), django_db_blocker, first_start=True) as server:
        yield server


@pytest.fixture(scope="module")
def empty_database():
    with scratch_database() as url:
        yield url


@pytest.fixture
def run(server, empty_database, tmp_path):
    write_the_files_that_examples_name(tmp_path)
    with StandInProvider() as provider:
        stand_ins = {
            "http://127.0.0.1:8000": server.url,
            "https://gateway.example.com": provider.url,
            "postgresql://…": f"'{empty_database}'",
            "PROBE_KEY=...": "PROBE_KEY=one",
            '"sk-ant-admin01-…"': f'"sk-ant-admin01-example", "base_url": "{provider.url}"',
            "--undo 12": "--undo $(cacheledger imports | awk 'NR == 1 {print $1}')",
            ".venv/bin/": "",
            "~/": f"{tmp_path}/",
        }
        variables = dict.fromkeys(["KEY", "ADMIN_KEY", "CACHELEDGER_API_KEY"], server.key) | {
            **dict.fromkeys(["GITHUB_ACTOR", "GITHUB_REPOSITORY", "GITHUB_SHA"], "example"),
            "GITHUB_SERVER_URL": "https://git.example.com",
            "CACHELEDGER_URL": server.url,
            "ANTHROPIC_BASE_URL": provider.url,
            "ANTHROPIC_API_KEY": "one",
            "PYTHONPATH": os.fspath(ROOT / "client/src"),
        }

        def run(program, preamble, code):
            if "curl " in code and not shutil.which("curl"):
                pytest.skip("This example needs curl on PATH.")
            for written, meant in stand_ins.items():
                code = code.replace(written, meant)
            options = {"cwd": tmp_path, "env": server.env | variables, "capture_output": True, "text": True}
            return subprocess.run([program, "-c", preamble + code], timeout=120, **options)

        yield run


@pytest.mark.parametrize("code", examples("sh"))
def test_a_shell_example_succeeds(run, code):
    result = run("bash", SHELL, code)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("code", examples("console"))
def test_a_transcript_shows_what_the_command_prints(run, code):
    def without_hashes(text):
        return re.sub(r"\d{4}-\d\d-\d\d-\w{6}|\b[0-9a-f]{32}\b", "", text)

    command, printed = code.removeprefix("$ ").split("\n", 1)
    result = run("bash", SHELL, command)
    assert without_hashes(result.stdout) == without_hashes(printed), result.stderr


# The check of a webhook's signature is run where webhooks are tested.
@pytest.mark.parametrize("code", [each for each in examples("python") if "on-call" not in each.id])
def test_a_python_example_reports_its_calls(run, server, code):
    before = server.metrics()["totals"]["requests"]
    result = run(sys.executable, PYTHON, code)
    assert (result.returncode, result.stderr) == (0, "")
    calls = len(re.findall(r"\b(create|record)\(", code))
    assert server.metrics()["totals"]["requests"] == before + calls


def test_the_answer_shown_for_events_is_the_one_given(run):
    page = "docs/api.md"
    result = run("bash", SHELL, blocks(page, "sh")[0].replace("chatcmpl-1", "chatcmpl-unseen"))
    assert json.loads(result.stdout) == json.loads(blocks(page, "json")[0])


def test_the_opentelemetry_settings_deliver_a_span(run, server):
    pytest.importorskip("opentelemetry.exporter.otlp.proto.http")
    (settings,) = (code for code in blocks("docs/sending-usage.md", "sh") if "OTEL_" in code)
    result = run("bash", SHELL, f"{settings}OTEL_SERVICE_NAME=traced python -c {shlex.quote(ONE_SPAN)}")
    assert (result.returncode, result.stderr) == (0, "")
    assert server.metrics(app="traced")["totals"]["input_tokens"] == 7


def test_the_litellm_settings_deliver_a_call(run):
    (config,) = (code for code in blocks("docs/recipes.md", "yaml") if "generic_api" in code)
    (logger,) = yaml.safe_load(config.replace("YOUR_KEY", "$KEY"))["callback_settings"].values()
    body = shlex.quote(json.dumps(payload("by-litellm")))
    post = f'curl {logger["endpoint"]} -H "Authorization: {logger["headers"]["Authorization"]}" -d {body}'
    assert json.loads(run("bash", SHELL, post).stdout)["accepted"] == 1


def test_the_workflow_wants_a_committed_snapshot_and_rolls_out_a_healthy_version(run, tmp_path):
    (job,) = yaml.safe_load(blocks("docs/client.md", "yaml")[0])["jobs"].values()
    check, release = (step["run"] for step in job["steps"] if "name" in step)
    (tmp_path / "canary.json").write_text(json.dumps(run_of(200, ago(minutes=10), "v7", session="s")))
    assert run("bash", SHELL, APP_REPOSITORY).returncode == 0

    assert run("bash", SHELL, check).returncode == 1
    result = run("bash", SHELL, f"git add prompts\n{check}{release}")
    assert result.returncode == 0, result.stdout + result.stderr
    assert (tmp_path / "deployed").read_text().split() == ["canary", "everywhere"]


def test_the_answer_shown_for_misses_has_the_fields_of_the_one_given(ledger):
    shown = json.loads(blocks("docs/misses.md", "json")[0].replace(", …", ""))
    drifting = (diagnosis.cold(10 * n, prefix=f"p{n}", segments={"system": f"s{n}"}) for n in range(5))
    given = diagnosis.misses(ledger, drifting)
    assert shown.keys() == given.keys()
    assert shown["causes"][0].keys() == given["causes"][0].keys()
    assert shown["drift"][0].keys() <= given["drift"][0].keys()


def test_the_files_shown_are_read(ledger):
    assert upload(ledger, blocks("docs/bills.md", "csv")[0], provider="moonshot")["total"] == "31.2"
    assert len(read_exchange_rates(BytesIO(blocks("docs/prices.md", "csv")[0].encode()))) == 1


def test_the_names_shown_as_one_model_are_one():
    assert {model_family(name) for name in blocks("docs/prices.md", "")[0].split()} == {"claude-sonnet-4-5"}


def test_the_query_for_the_hit_rate_names_metrics_that_exist(run, server):
    run("bash", SHELL, blocks("docs/api.md", "sh")[0])
    server.metrics()
    scraped = server.api.get(f"{server.url}/metrics").text
    names = re.findall(r"cacheledger_\w+", blocks("docs/operations.md", "promql")[0])
    assert names
    assert all(f"\n{name}{{" in scraped for name in names)


def test_no_kind_of_example_goes_unchecked():
    """Blocks without a language are pictures and lists. test_tls_proxy.py runs nginx, and test_storage.py SQL."""
    kinds = {kind for page in PAGES for kind, _ in BLOCK.findall((ROOT / page).read_text())}
    assert kinds <= {"", "sh", "console", "python", "js", "json", "csv", "yaml", "promql", "nginx", "sql"}

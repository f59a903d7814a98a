"""Runs every shell and Python example of the manual, as written, against a server of its own."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from cacheledger_client.cli import main as client_command
from tests.client.stand_ins import messages_request
from tests.support.manual import PAGES, ROOT, blocks
from tests.support.provider import StandInProvider
from tests.support.services import MANAGE, live_server_in, scratch_database

INSTALLS = ("make ", "pip install", "python3 -m venv")  # These need a package index.

SHELL = f"""
set -euo pipefail
cacheledger() {{ "{sys.executable}" "{MANAGE}" "$@"; }}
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
        if not code.startswith(INSTALLS)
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
    """Not the shared one, because the examples change prices."""
    with live_server_in(tmp_path_factory.mktemp("docs"), django_db_blocker) as server:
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
            ".venv/bin/": "",
            "~/": f"{tmp_path}/",
        }
        variables = dict.fromkeys(["KEY", "ADMIN_KEY", "CACHELEDGER_API_KEY"], server.key) | {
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

"""The real SDKs, the stand-in provider and a real CacheLedger server."""

import json
import signal
import time
import urllib.request
from datetime import UTC, datetime

import anthropic
import openai
import pytest

from cacheledger_client import Prompt, Sender, wrap
from cacheledger_client.server import Server
from dashboard.cache.timing import CLOCK_SLACK_SECONDS
from tests.client.stand_ins import (
    POLICY,
    IntakeHandler,
    StandInIntake,
    chat_request,
    messages_request,
    responses_request,
)
from tests.support.services import wait_for

RESPONSE = {"model": "gpt-4o", "usage": {"prompt_tokens": 10, "completion_tokens": 1}}  # No id: the client gives one.


@pytest.fixture
def sender(ingest_key):
    sender = Sender(interval=0.02)
    yield sender
    sender.close(timeout=0)


@pytest.fixture
def create(provider, sender):
    """Each API's create(), wrapped with some labels."""
    claude = anthropic.Anthropic(base_url=provider.url, api_key="a")
    gpt = openai.OpenAI(base_url=f"{provider.url}/v1", api_key="a")

    def create(make, **labels):
        client = wrap(claude if make is messages_request else gpt, sender=sender, **labels)
        if make is messages_request:
            return client.messages.create
        return client.chat.completions.create if make is chat_request else client.responses.create

    return create


def test_the_ledgers_totals_are_what_the_provider_counted(create, provider, sender, live, app_name):
    for make in (messages_request, chat_request, responses_request):
        create(make)(**make())
        list(create(make)(**make(), stream=True))
    served = list(provider.calls)
    provider.failures, provider.pause = [500], 60
    create(messages_request)(**messages_request(), stream=True).close()

    assert sender.flush(30)
    totals = live.metrics(app=app_name)["totals"]
    assert (totals["requests"], totals["unpriced_requests"], totals["error_rate"]) == (8, 0, 1 / 8)
    assert totals["missing_usage_requests"] == 2
    for meter in ("input", "cache_read", "cache_write", "output"):
        assert totals[f"{meter}_tokens"] == sum(getattr(call, meter) for call in served) > 0
    assert 0 < totals["ttft_p50_ms"] <= totals["latency_p95_ms"] * 1.05


def test_a_timestamp_fails_lint_and_check_and_once_released_is_a_regression_by_drift(
    command, create, sender, live, monkeypatch
):
    def stamped(make):
        return make(f"Current time: {datetime.now(UTC).isoformat()}\n{POLICY}")

    def release(snapshot, make, requests):
        assert command("release", snapshot)[0] == 0
        prompt = Prompt.load(snapshot)
        call = create(make, **prompt.labels)
        for number, request in enumerate(requests):
            call(**request)
            if number == 0:  # Requests during the first write are excused, and all the rest take only milliseconds.
                time.sleep(CLOCK_SLACK_SECONDS)
        return "--prompt", prompt.prompt, "--version", prompt.version

    releases = []
    for make in (messages_request, chat_request):  # One provider reports cache writes, and the other does not.
        snapshot = f"{make.__name__}.json"
        assert command("lint", make())[0] == 0
        assert command("build", make(), "--prompt", make.__name__, "--out", snapshot)[0] == 0
        assert command("check", make(), "--snapshot", snapshot)[0] == 0
        sound = release(snapshot, make, [make()] * 100)

        assert command("lint", stamped(make))[0] == 1
        assert command("check", stamped(make), "--snapshot", snapshot)[0] == 1
        assert command("check", stamped(make), "--snapshot", snapshot, "--version", "v2", "--update")[0] == 0
        releases.append((sound, release(snapshot, make, (stamped(make) for _ in range(40)))))

    assert sender.flush(30)
    code, output = command("release", *sound, "--wait")
    assert code == 2
    assert "set CACHELEDGER_READ_KEY" in output

    monkeypatch.setenv("CACHELEDGER_READ_KEY", live.create_key("read"))
    for sound, broken in releases:
        code, output = command("release", *broken, "--wait", 90, "--interval", 0.2)
        assert code == 3
        assert {"Verdict: regressed", "Cause: prefix_drift", "Drifting segment: system"} <= set(output.splitlines())
        assert command("release", *sound, "--wait", 90, "--interval", 0.2)[0] == 0


def test_replicas_build_and_release_agree_on_a_fingerprint_whatever_their_keys(
    command, provider, intake, make_sender, ingest_key, live, monkeypatch
):
    built = json.loads(command("build", chat_request(), "--prompt", "keys", "--out", "keys.json")[1])
    monkeypatch.setenv("CACHELEDGER_API_KEY", admin_key := live.create_key("admin"))
    assert command("release", "keys.json")[0] == 0
    replica = make_sender(api_key=live.create_key("ingest"))
    client = wrap(openai.OpenAI(base_url=f"{provider.url}/v1", api_key="a"), sender=replica)
    client.chat.completions.create(**chat_request())

    assert replica.flush(20)
    registered = Server(api_key=admin_key).read_release("keys", built["version"])
    assert built["fingerprint"] == registered["fingerprint"] == intake.events[0]["prefix"]


class GatewayHandler(IntakeHandler):
    """Stands before the real server. While down, it passes every other request on and then loses the answer."""

    def do_POST(self):
        gateway = self.server
        request = urllib.request.Request(gateway.upstream + self.path, self.read_body(), dict(self.headers))
        gateway.attempts.append(self.path)
        self.close_connection = True
        if not gateway.down or len(gateway.attempts) % 2:
            with urllib.request.urlopen(request) as answer:
                if not gateway.down:
                    self.reply(answer.status, answer.read())


@pytest.fixture
def gateway(live):
    with StandInIntake(GatewayHandler) as running:
        running.upstream, running.down = live.url, True
        yield running


def test_every_event_counts_once_after_an_outage(gateway, make_sender, ingest_key, live, app_name):
    sender = make_sender(gateway.url, ingest_key)
    for attempts in range(1, 5):
        for _ in range(50):
            sender.record(RESPONSE)
        wait_for(lambda attempts=attempts: len(gateway.attempts) >= attempts)
    gateway.down = False

    assert sender.flush(30)
    totals = live.metrics(app=app_name)["totals"]
    assert (totals["requests"], totals["input_tokens"]) == (200, 2_000)


def test_a_spool_carries_events_over_an_exit_and_a_kill(gateway, run_app, ingest_key, live, app_name, tmp_path):
    def run(script):
        return run_app(script, gateway.url, ingest_key, SPOOL=tmp_path)

    recording = f"for _ in range(50): record({RESPONSE})\n"
    assert run(recording).returncode == 0
    assert run(f"{recording}flush(0)\nimport os; os.kill(os.getpid(), 9)").returncode == -signal.SIGKILL
    (tmp_path / "0-cut-1.spool").write_text('{"id": "a power cut came he')
    gateway.down = False
    assert "rejected 1 events" in run("configure()").stderr

    assert list(tmp_path.iterdir()) == []
    assert live.metrics(app=app_name)["totals"]["requests"] == 100

"""LiteLLM's real proxy, with the manual's settings, between an app and the stand-in provider.

The proxy needs a virtualenv of its own. TEST_LITELLM_PROXY is the path of its `litellm` program.
"""

import os
import subprocess
from contextlib import suppress
from types import SimpleNamespace
from uuid import uuid4

import httpx
import pytest
import yaml

from dashboard.pages.sources.recipes import recipes
from tests.support.local_server import Handler, LocalServer
from tests.support.manual import blocks
from tests.support.provider import StandInProvider
from tests.support.services import free_port, wait_for
from tests.support.sources import MARKER, counts, database_text

PROGRAM = os.environ.get("TEST_LITELLM_PROXY")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="TEST_LITELLM_PROXY is not set")

# LiteLLM downloads each of these at start, unless it is told to use its own copy. It has no telemetry.
LOCAL_COPIES = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
MODELS = {"anthropic": "claude-opus-4-8", "openai": "gpt-5"}
TIERS = {"anthropic": {"speed": "fast", "inference_geo": "us"}, "openai": {"service_tier": "flex"}}


class Gate(Handler):
    """Stands before the ledger, and fails as a ledger that is down would."""

    def do_POST(self):
        body, gate = self.read_body(), self.server
        if gate.failures:
            if status := gate.failures.pop(0):
                return self.reply(status, {})
            self.close_connection = True
            return None
        headers = {name: self.headers[name] for name in ("Authorization", "Content-Type")}
        answer = httpx.post(gate.ledger + self.path, content=body, headers=headers, timeout=60)
        return self.reply(answer.status_code, answer.content)


def config_for(provider, ledger_url, key):
    (documented,) = (code for code in blocks("docs/recipes.md", "yaml") if "generic_api" in code)
    bases = {"anthropic": provider.url, "openai": f"{provider.url}/v1"}
    models = [
        {"model_name": name, "litellm_params": {"model": f"{name}/{model}", "api_base": bases[name], "api_key": "none"}}
        for name, model in MODELS.items()
    ]
    settings = documented.replace("http://127.0.0.1:8000", ledger_url).replace("YOUR_KEY", key)
    return yaml.safe_dump({"model_list": models}) + settings


@pytest.fixture(scope="module")
def proxy(live, tmp_path_factory):
    home, port, master_key = tmp_path_factory.mktemp("litellm"), free_port(), f"sk-{uuid4().hex}"
    environment = {f"LITELLM_LOCAL_{name}": "True" for name in LOCAL_COPIES}
    environment |= {"PATH": os.environ["PATH"], "HOME": str(home), "LITELLM_MASTER_KEY": master_key}
    environment["DEFAULT_FLUSH_INTERVAL_SECONDS"] = "1"  # The usual 5 would only make the tests wait.
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Bearer {master_key}"})

    def is_up():
        assert process.poll() is None, (home / "log").read_text()
        with suppress(httpx.TransportError):
            return client.get("/health/liveliness").is_success

    with StandInProvider(answer=MARKER) as provider, LocalServer(Gate) as gate, (home / "log").open("w") as log, client:
        gate.ledger, gate.failures = live.url, []
        (home / "config.yaml").write_text(config_for(provider, gate.url, live.create_key("ingest", name="litellm")))
        command = [PROGRAM, "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
        process = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)
        try:
            wait_for(is_up, seconds=300)
            yield SimpleNamespace(client=client, provider=provider, gate=gate)
        finally:
            process.terminate()
            process.wait(60)


def ask(proxy, app, provider, api="chat/completions", stream=False, options=None, tags=""):
    """Makes one call with a new prompt, and gives it as the provider saw it."""
    text = {"type": "text", "text": f"{app} {MARKER} " * 200}
    if provider == "anthropic":
        text["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
    body = {"model": provider, "stream": stream, **(options or TIERS[provider])}
    if api == "responses":
        body["input"] = text["text"]
    else:
        body |= {"max_tokens": 50, "messages": [{"role": "user", "content": [text]}]}
    headers = {"x-litellm-tags": f"app:{app}{tags}"}
    proxy.client.post(f"/v1/{api}", json=body, headers=headers, timeout=60).raise_for_status()
    return proxy.provider.calls[-1]


def arrived(live, app):
    return wait_for(lambda: (totals := live.metrics(app=app)["totals"])["requests"] and totals)


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streaming"])
@pytest.mark.parametrize(
    ("provider", "api"),
    [
        ("anthropic", "chat/completions"),
        ("anthropic", "messages"),
        ("openai", "chat/completions"),
        ("openai", "responses"),
    ],
)
def test_a_call_costs_what_its_raw_response_does(live, proxy, provider, api, stream):
    app = f"litellm-{uuid4().hex}"
    call = ask(proxy, app, provider, api, stream)
    assert TIERS[provider].items() <= call.body.items()
    assert (call.ttl == "1h" and call.cache_write) or provider == "openai"
    logged = arrived(live, app)

    raw = {"id": f"raw-{call.id}", "app": f"{app}-raw", "provider": provider, "response": call.response}
    assert live.api.post("events", json=raw).json()["accepted"] == 1
    direct = arrived(live, f"{app}-raw")
    figures = ("cost", "savings", "estimated_requests")
    assert (counts(logged), *map(logged.get, figures)) == (counts(direct), *map(direct.get, figures))
    assert float(logged["cost"]) > 0
    # Every call has a non-standard tier, and those to Anthropic have a 1-hour write too.
    assert ("estimated" if logged["estimated_requests"] else "exact") == recipes()["LiteLLM"].tier
    with live.orm():
        assert MARKER not in database_text()


@pytest.mark.parametrize(("tags", "estimated"), [("", 1), (",service_tier:standard", 0)], ids=["unstated", "stated"])
def test_a_claude_stream_is_estimated_until_its_tier_is_stated(live, proxy, tags, estimated):
    ask(proxy, app := f"litellm-{uuid4().hex}", "anthropic", "messages", True, {"inference_geo": "global"}, tags)
    assert arrived(live, app)["estimated_requests"] == estimated
    assert recipes()["LiteLLM"].hour_write == "estimated until stated"


def test_a_batch_outlasts_a_broken_connection_and_a_server_error(live, proxy):
    proxy.gate.failures += [None, 503]
    ask(proxy, app := f"litellm-{uuid4().hex}", "openai")
    assert (arrived(live, app)["requests"], proxy.gate.failures) == (1, [])

"""How `release` waits and exits, against scripted answers. test_end_to_end.py has it against the real server."""

import pytest

from tests.client.stand_ins import IntakeHandler, StandInIntake

REGISTERED = (201, {})


class ReleaseHandler(IntakeHandler):
    def do_GET(self):
        self.server.attempts.append((0, self.path))
        replies = self.server.replies
        self.reply(*(replies.pop(0) if len(replies) > 1 else replies[0]))


@pytest.fixture
def server(monkeypatch):
    with StandInIntake(ReleaseHandler) as running:
        monkeypatch.setenv("CACHELEDGER_URL", f"{running.url}/")
        monkeypatch.setenv("CACHELEDGER_API_KEY", "ingest-key\n")
        yield running


def verdict(name):
    return 200, {"verdict": name}


@pytest.mark.parametrize(
    ("last", "wait", "code"),
    [("healthy", 60, 0), ("regressed", 60, 3), ("insufficient_data", 0, 4), ("warming", 0, 5), ("new", 0, 2)],
)
def test_each_verdict_has_its_own_exit_code(command, server, last, wait, code):
    undecided = [verdict("insufficient_data"), (503, {}), verdict("warming")] if wait else []
    server.replies = [REGISTERED, *undecided, verdict(last)]
    options = ["--wait", wait, "--interval", 0.01, "--environment", "prod"]

    assert command("release", "--prompt", "a b", "--version", "v#1", *options)[0] == code
    assert server.attempts[-1][1] == "/api/v1/releases/a%20b/v%231?environment=prod"


def test_a_regression_is_printed_with_the_cause_that_follows_it(command, server):
    regressed = {"verdict": "regressed", "pending": True}
    server.replies = [REGISTERED, (200, regressed), (200, regressed | {"cause": "prefix_drift"})]

    assert command("release", "--prompt", "support", "--version", "v1", "--wait", "--interval", 0.01) == (
        3,
        "Registered support v1.\nVerdict: regressed\nCause: prefix_drift\n",
    )


def test_a_refusal_is_an_error_with_the_servers_reason(command, server):
    server.replies = [(409, {"detail": "v1 has another fingerprint"})]
    code, output = command("release", "--prompt", "support", "--version", "v1", "--wait")

    assert code == 2
    assert "v1 has another fingerprint" in output

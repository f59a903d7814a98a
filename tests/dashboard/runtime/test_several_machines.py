"""Separate web servers and workers on RabbitMQ, with the oldest PostgreSQL that is supported and the newest."""

import os
import shutil

import pytest

from dashboard.runtime.embedded.postgres import INSTALLED_VERSION, OLDEST_VERSION, find_programs
from tests.support.services import run_bench

pytestmark = pytest.mark.skipif(not shutil.which("rabbitmq-server"), reason="rabbitmq-server is not on PATH")


@pytest.fixture(params=[OLDEST_VERSION, INSTALLED_VERSION])
def run(request, monkeypatch):
    if not (folder := find_programs(range(request.param, request.param + 1))):
        pytest.skip(f"PostgreSQL {request.param} is not on PATH")
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def run(*arguments):
        output = run_bench(*arguments, "--rabbitmq", "--seed=1")
        assert f"RabbitMQ and PostgreSQL {request.param}." in output
        return output

    return run


def test_killing_each_part_under_load_loses_no_event_and_no_alert(run):
    assert "Alerts caused and delivered" in run("bench.faults", "--scale=0.014")


def test_two_workers_give_the_answers_of_one(run):
    assert "Answers that were the same in every run" in run("bench.workers", "--scale=0.05", "--runs=free")

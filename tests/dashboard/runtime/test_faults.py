"""The short form of bench.faults and bench.full_disk, which end with an error if anything is lost."""

import shutil
import subprocess

import pytest

from tests.support.services import run_bench


def test_killing_each_part_under_load_loses_no_event_and_no_alert():
    assert "Alerts caused and delivered" in run_bench("bench.faults", "--scale=0.014", "--seed=1")


def test_a_full_disk_gives_503_and_recovers():
    if not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("Mounting a small disk needs root on Linux.")
    assert "Once there is room" in run_bench("bench.full_disk")

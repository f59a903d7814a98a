"""The client installs without the server. This needs a package index, so it runs only on request."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CLIENT = Path(__file__).resolve().parents[2] / "client"

pytestmark = pytest.mark.skipif(not os.environ.get("TEST_CLIENT_INSTALL"), reason="Set TEST_CLIENT_INSTALL=1")


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wheel(folder):
    run("uv", "build", "--wheel", "--out-dir", folder, CLIENT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    shutil.copytree(CLIENT, folder / "client")
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
        run("git", *command.split(), cwd=folder)
    return f"cacheledger-client @ git+{folder.as_uri()}#subdirectory=client"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_client_installs_alone(tmp_path, source):
    venv = tmp_path / "venv"
    run("uv", "venv", "--python", sys.executable, venv)
    run("uv", "pip", "install", "--python", venv, source(tmp_path / "source"))

    installed = {path.name.partition("-")[0] for path in venv.rglob("*.dist-info")}
    assert installed == {"cacheledger_client", "msgspec"}
    assert "probe" in run(venv / "bin" / "cacheledger-client", "--help", cwd=tmp_path)

"""The manual's installation from a clone. This needs a package index, so it runs only on request."""

import os
import re
import subprocess

import httpx
import pytest

from tests.support.manual import ROOT, blocks
from tests.support.services import Installation


@pytest.mark.skipif(not os.environ.get("TEST_CLIENT_INSTALL"), reason="Set TEST_CLIENT_INSTALL=1")
def test_the_installed_package_serves_pages_with_their_styles(tmp_path):
    *install, serve = blocks("docs/operations.md", "sh")[0].replace("/opt/", f"{tmp_path}/").splitlines()
    subprocess.run(["bash", "-ec", "\n".join(install)], cwd=ROOT, check=True)

    program, command = serve.split()
    server = Installation(tmp_path / "home")
    server.program = [program]
    with server.serving(command, "--web-processes=1"):
        style = re.search(r'href="(/static/[^"]+\.css)"', httpx.get(server.link).text)[1]
        assert httpx.get(server.url + style).status_code == 200

import io
import json

import pytest
from django.core.management import call_command


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes or JSON Lines to a file."""

    def write(name, content):
        if isinstance(content, list):
            content = "".join(f"{json.dumps(record)}\n" for record in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def run_import(db):
    def run(*arguments):
        call_command("import", *map(str, arguments), stdout=(printed := io.StringIO()))
        return printed.getvalue()

    return run

import socket

import pytest
from pytest_django.live_server_helper import LiveServer


@pytest.fixture
def server(browser, transactional_db, settings, monkeypatch):
    """In this process and without workers, so that only a form changes anything. No form reaches another host."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1", f"A form tried to reach {host}"
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    server = LiveServer("127.0.0.1", start=False)
    server.thread.static_handler = lambda site: site  # The site serves its own files, and lets the browser keep them.
    server.start()
    settings.BASE_URL = server.url
    yield server
    server.stop()

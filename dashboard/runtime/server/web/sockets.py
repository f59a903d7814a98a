"""Options for clients' sockets that Granian does not offer. Each connection inherits them from the listening socket."""

import socket
import sys
import time

import psutil

from ingest import limits

UNSENT_BYTES = 32 * 1024  # Linux would take 4 MiB of a download, which must be made even if nobody reads it.


def limit_unread_answers() -> None:
    """Have the kernel drop a client that reads nothing. Granian would wait for ever, and keep the answer in memory."""
    if sys.platform != "linux":
        return
    while not (listeners := [each for each in psutil.Process().net_connections("tcp") if each.status == "LISTEN"]):
        time.sleep(0.02)
    with socket.fromfd(listeners[0].fd, listeners[0].family, socket.SOCK_STREAM) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, limits.DOWNLOAD_PAUSE_SECONDS * 1000)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES)

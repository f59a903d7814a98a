import os
import pwd
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psutil
from psycopg import pq

from dashboard.runtime.embedded import programs
from dashboard.runtime.embedded.service import Service
from dashboard.runtime.home import SetupError

OLDEST_VERSION = 15
INSTALLED_VERSION = 18
USER = "cacheledger"
MIB = 1024 * 1024


def tuning() -> dict[str, str]:
    """Durability stays at PostgreSQL's defaults: every commit is flushed to disk."""
    memory, cores = psutil.virtual_memory().total // MIB, max(os.cpu_count() or 1, 2)
    return {
        # Room for what the running statements share. The kernel's cache holds the rest, and gives it back.
        "shared_buffers": f"{min(16 * cores, memory // 8, 256)}MB",
        "effective_cache_size": f"{memory // 2}MB",
        "work_mem": "64MB",  # Rollups group an hour of events in memory.
        "maintenance_work_mem": "128MB",
        "max_wal_size": "4GB",  # Fewer checkpoints, so fewer whole pages in the log during a backfill.
        "checkpoint_timeout": "15min",
        "max_locks_per_transaction": "512",  # One per partition and index.
        "random_page_cost": "1.1",
        "jit": "off",  # Compiling takes longer than a page's query.
        "log_checkpoints": "off",
        "log_min_error_statement": "panic",  # Statements carry users' labels.
        "timezone": "UTC",
    }


def unprivileged() -> dict[str, Any]:
    """Options for subprocess. PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def find_programs(wanted: range) -> Path | None:
    """The folder of the first complete, runnable PostgreSQL whose major version is wanted."""
    packaged = ("usr/lib/postgresql/*", "usr/pgsql-*", "opt/homebrew/opt/postgresql@*")
    off_path = [path for place in packaged for path in sorted(Path("/").glob(f"{place}/bin/postgres"), reverse=True)]
    for server in programs.on_path("postgres") + off_path:
        try:
            banner = subprocess.check_output([server, "--version"], text=True, cwd="/", **unprivileged())
        except (OSError, subprocess.CalledProcessError):
            continue
        version = re.search(r"\) (\d+)", banner)
        if version and int(version[1]) in wanted and server.with_name("initdb").exists():
            return server.parent
    return None


def programs_for(version: int) -> Path:
    return find_programs(range(version, version + 1)) or programs.install("postgresql", version)


@contextmanager
def handed_over(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """A name by which PostgreSQL can reach the folder, and the subprocess options that make it so.

    Under root, the server's user cannot pass through the folders above. It inherits an open descriptor instead.
    """
    options = unprivileged()
    if not options:
        yield str(folder), {}
        return
    if folder.stat().st_uid != options["user"]:
        for path in (*folder.rglob("*"), folder):
            os.lchown(path, options["user"], options["group"])
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}", {**options, "pass_fds": [descriptor]}
    finally:
        os.close(descriptor)


class Postgres(Service):
    name = "postgres"
    pid_file = "postmaster.pid"
    stop_signal = signal.SIGINT  # The fast shutdown, which does not wait for clients.

    @property
    def url(self) -> str:
        return f"postgresql://{USER}@/postgres?host={quote(str(self.home.sockets / self.name))}&port=5432"

    def launch(self) -> None:
        if not self.folder.exists():
            self._create_cluster()
        server = programs_for(int((self.folder / "PG_VERSION").read_text())) / "postgres"
        # The server is known to be gone, but PostgreSQL would trust this if another process now had its id.
        (self.folder / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
        self.folder.chmod(0o700)
        with handed_over(self.folder) as (data, options):
            place = {"listen_addresses": "", "port": "5432", "unix_socket_directories": "."}  # Its own folder.
            self.spawn([server, "-D", data, *(f"--{key}={value}" for key, value in place.items())], **options)

    def answers(self) -> bool:
        return pq.PGconn.ping(self.url.encode()) == pq.Ping.OK

    def _create_cluster(self) -> None:
        """Built under another name, so that an interrupted first start leaves no half-made cluster."""
        folder = find_programs(range(OLDEST_VERSION, 100)) or programs.install("postgresql", INSTALLED_VERSION)
        draft = self.folder.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        with handed_over(draft) as (data, options):
            command = [str(folder / "initdb"), "-D", data, "-U", USER, "--auth=trust", "--encoding=UTF8", "--locale=C"]
            result = subprocess.run(command, cwd="/", capture_output=True, text=True, **options)
        if result.returncode:
            raise SetupError(f"Could not create a database in {self.folder}:\n{result.stderr}")
        with (draft / "postgresql.conf").open("a") as configuration:
            configuration.writelines(f"{key} = '{value}'\n" for key, value in tuning().items())
        draft.rename(self.folder)

"""The memory of a running server, by process and by kind of mapping. It needs Linux."""

from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

from bench.harness import scalar, show

KINDS = ("heap", "files", "shared")
SHARED_BYTES = "SELECT pg_size_bytes(current_setting('shared_memory_size'))"


def kind_of(path):
    if path.startswith(("/dev/zero", "/SYSV")):
        return "shared"
    return "files" if path.startswith("/") else "heap"


def name_of(process, supervisor):
    if process.name() == "postgres":
        return (
            "PostgreSQL's connections" if "[local]" in " ".join(process.cmdline()) else "PostgreSQL's other processes"
        )
    if process.name().startswith(("valkey", "redis")):
        return "Broker"
    if process == supervisor:
        return "Supervisor"
    if process.ppid() != supervisor.pid:
        return "Web processes"
    if process.children():
        return "Granian's main process"
    return "Bulk worker" if process.nice() > supervisor.nice() else "Worker and beat"


def shared_bytes(server):
    """What PostgreSQL's shared memory takes. Only root can see that; others get its full size, about 15 MB more."""
    postmaster = (server.home / "private/postgres/postmaster.pid").read_text().partition("\n")[0]
    with suppress(PermissionError):
        mappings = Path("/proc", postmaster, "map_files").iterdir()
        return sum(path.stat().st_blocks * 512 for path in mappings if kind_of(str(path.readlink())) == "shared")
    return scalar(SHARED_BYTES)


def show_memory(server, title):
    """PSS leaves out the database's buffers that no living process has touched, so a second figure counts them all."""
    supervisor, sizes = psutil.Process(server.process.pid), defaultdict(Counter)
    for process in (supervisor, *supervisor.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):  # Database processes come and go.
            size = sizes[name_of(process, supervisor)]
            for mapping in process.memory_maps():
                size[kind_of(mapping.path)] += mapping.pss / 1e6
            size["processes"] += 1
    total = sum(sizes.values(), Counter())
    pss = sum(total[kind] for kind in KINDS)
    whole = pss - total["shared"] + shared_bytes(server) / 1e6
    show(title, f"{pss:.0f} MB PSS; {whole:.0f} MB with all of PostgreSQL's shared memory")
    for name, size in (*sizes.items(), ("All", total)):
        show(f"  {name} ({size['processes']})", "".join(f"{size[kind]:5.0f} {kind}" for kind in KINDS))

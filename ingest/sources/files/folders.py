from pathlib import Path, PurePath

SUFFIXES = frozenset({".jsonl", ".ndjson", ".json", ".out", ".log", ".csv", ".tsv", ".xlsx", ".gz", ".zip", ".zst"})
# Kept beside the logs: the output of Claude Code's tools, which can look like anything, and the bodies too large for
# Bedrock's log, whose calls that log already counts.
ATTACHMENTS = ("tool-results/*", "data/????????-????-????-????-????????????_*put.json*")


def is_attachment(path: PurePath) -> bool:
    return any(path.match(pattern) for pattern in ATTACHMENTS)


def reading_order(path: PurePath) -> tuple[bool, str, PurePath]:
    """A call's own log, then those that replay it. Codex names a log after its start."""
    return path.name.startswith("agent-"), path.name, path


def files_in(folder: Path) -> list[Path]:
    """The files that may hold usage."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and not is_attachment(path))
    return sorted((path for path in found if path.is_file() and path.stat().st_size), key=reading_order)

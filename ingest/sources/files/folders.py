from pathlib import Path

SUFFIXES = frozenset({".jsonl", ".ndjson", ".json", ".out", ".log", ".csv", ".tsv", ".xlsx", ".gz", ".zip", ".zst"})


def files_in(folder: Path) -> list[Path]:
    """The files that may hold usage, in the order in which a call's own log comes before those that replay it."""
    found = (
        path
        for path in folder.rglob("*")
        # Claude Code keeps its tools' output beside the transcripts, and that can look like anything.
        if path.suffix.lower() in SUFFIXES and path.parent.name != "tool-results"
        if path.is_file() and path.stat().st_size
    )
    # Claude Code names a sub-agent's log agent-…, and Codex names each log after its start.
    return sorted(found, key=lambda path: (path.name.startswith("agent-"), path.name, path))

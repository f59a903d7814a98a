"""Tells the formats of usage files apart by their content."""

from itertools import chain
from typing import Any

from ingest.sources.files import bedrock_logs, cursor, flat, langfuse, responses
from ingest.sources.files.claude_code import ClaudeCode
from ingest.sources.files.claude_stream import ClaudeStream
from ingest.sources.files.codex import Codex
from ingest.sources.files.gemini_cli import GeminiCli
from ingest.sources.files.json_files import Records, Reject
from ingest.sources.files.row_ids import ASIDE, aside_of
from ingest.sources.litellm import payloads, spend_logs
from ingest.sources.records import Record, part
from ingest.usage.parsing import FIELDS

# Logs in which a line means something only beside the others: `matches(first record)` and `read(records, labels)`.
LOGS: tuple[Any, ...] = (Codex, GeminiCli, ClaudeStream, ClaudeCode)
# Records that stand alone: `matches(record)`, and `to_event(record, labels)`, which is None where it is no call.
# It raises ValueError for a record that it cannot read.
RECORDS: tuple[Any, ...] = (bedrock_logs, spend_logs, payloads, langfuse, cursor, responses, flat)

NO_CALL = "Not a usage record: it has no usage, tokens or token counts"
RUN_TOTAL = "This is the total of a Claude Code run, not a call. Run it with --output-format stream-json --verbose"


class Formats:
    """For one import, since some logs refer to one another."""

    def __init__(self, labels: Record) -> None:
        self.labels = labels
        self.logs = [log() for log in LOGS]
        self.is_log = False  # Of the last file.

    def events(self, records: Records, reject: Reject) -> Records:
        records = _without_pages(records)
        if not (first := next(records, None)):
            return records
        records = chain([first], records)
        log = next((log for log in self.logs if log.matches(first[1])), None)
        self.is_log = bool(log) and not langfuse.matches(first[1])
        return log.read(records, self.labels) if log and self.is_log else self._each(records, reject)

    def _each(self, records: Records, reject: Reject) -> Records:
        for line, record in records:
            if record.keys() <= FIELDS and "provider" in record and ("usage" in record or "tokens" in record):
                yield line, record  # The usual case, kept quick.
                continue
            try:
                if event := self._event(record):
                    yield line, event
            except ValueError as error:
                reject(line, str(error))

    def _event(self, record: Record) -> Record | None:
        if record.get("type") == "result" and "num_turns" in record:
            raise ValueError(RUN_TOTAL)
        shape = next((shape for shape in RECORDS if shape.matches(record)), None)
        if ASIDE in record and shape is not flat and (fault := aside_of(record).fault):
            raise ValueError(fault)
        if not shape or record.get("object") == "batch":  # A batch job states the sum of its calls.
            raise ValueError(NO_CALL)
        event: Record | None = shape.to_event(record, self.labels)
        return event


def _without_pages(records: Records) -> Records:
    """The APIs of LiteLLM and Langfuse answer with a page of records."""
    for line, record in records:
        rows = record.get("data")
        if rows and isinstance(rows, list) and (spend_logs.matches(part(rows[0])) or langfuse.matches(part(rows[0]))):
            yield from ((line, part(row)) for row in rows)
        else:
            yield line, record

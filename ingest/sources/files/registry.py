"""Tells the formats of usage files apart by their content."""

from itertools import chain
from typing import Any

from ingest.sources import litellm
from ingest.sources.files import bedrock_logs, flat, responses
from ingest.sources.files.claude_code import ClaudeCode
from ingest.sources.files.codex import Codex
from ingest.sources.files.json_files import Records, Reject
from ingest.sources.records import Record
from ingest.usage.decoding import FIELDS

# Logs in which a line means something only beside the others: `matches(first record)` and `read(records, labels)`.
LOGS: tuple[Any, ...] = (Codex, ClaudeCode)
# Records that stand alone: `matches(record)`, and `to_event(record, labels)`, which is None where it is no call.
RECORDS: tuple[Any, ...] = (bedrock_logs, litellm, responses, flat)


class Formats:
    """For one import, since some logs refer to one another."""

    def __init__(self, labels: Record) -> None:
        self.labels = labels
        self.logs = [log() for log in LOGS]

    def events(self, records: Records, reject: Reject) -> Records:
        if not (first := next(records, None)):
            return records
        records = chain([first], records)
        log = next((log for log in self.logs if log.matches(first[1])), None)
        return log.read(records, self.labels) if log else self._each(records, reject)

    def _each(self, records: Records, reject: Reject) -> Records:
        for line, record in records:
            if record.keys() <= FIELDS and "provider" in record:  # The usual case, kept quick.
                yield line, record
            elif not (shape := next((shape for shape in RECORDS if shape.matches(record)), None)):
                reject(line, "Not a usage record: it has no usage, tokens or token counts")
            elif event := shape.to_event(record, self.labels):
                yield line, event

"""Claude Code's transcripts.

A call is logged once per content block, and again in sub-agents' and resumed sessions' files. Every copy has the
message's id, and is given the first one's time, so the intake keeps one call, with the largest output.
"""

from datetime import datetime, timedelta
from operator import sub
from typing import Any, NamedTuple

from ingest.formats.providers import possible_providers
from ingest.sources.files import flat
from ingest.sources.files.json_files import Records
from ingest.sources.files.responses import provider_of
from ingest.sources.records import Record, part, stated

COUNTS = ("cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
LONGEST_ANSWER = timedelta(hours=1)


class Copy(NamedTuple):
    timestamp: Any
    counts: list[Any]  # Those named in COUNTS.


class ClaudeCode:
    def __init__(self) -> None:
        # Server tools make a prompt grow while it is answered. Minutes later, that would look like another call.
        self.first_copies: dict[str, Copy] = {}

    @staticmethod
    def matches(first: Record) -> bool:
        # A transcript opens with one of many kinds of entry. Elsewhere, only Anthropic's errors have just a type.
        return first.get("type", "error") != "error" and "payload" not in first and flat.SIGNS.isdisjoint(first)

    def read(self, records: Records, labels: Record) -> Records:
        for line, outer in records:
            entry = outer
            if outer.get("type") == "progress":
                entry = part(outer, "data", "message") | {"agentId": part(outer, "data").get("agentId") or "subagent"}
            message = part(entry, "message")
            if entry.get("type") == "assistant" and is_call(message):
                event = to_event(outer | entry, message, labels)
                if "id" in event and "timestamp" in event:
                    event["timestamp"] = self._first_time(event)
                yield line, event

    def _first_time(self, event: Record) -> object:
        copy, key = Copy(event["timestamp"], [part(event, "usage").get(name) or 0 for name in COUNTS]), str(event["id"])
        if key not in self.first_copies or not _may_be_one_answer(self.first_copies[key], copy):
            self.first_copies[key] = copy
        return self.first_copies[key].timestamp


def _may_be_one_answer(one: Copy, other: Copy) -> bool:
    """Some relays give every answer the same id. The counts of one answer only grow, and it ends within the hour."""
    try:
        apart = datetime.fromisoformat(one.timestamp) - datetime.fromisoformat(other.timestamp)
        growth = list(map(sub, one.counts, other.counts))
    except (TypeError, ValueError):
        return False  # Intake will say what is wrong with it.
    return abs(apart) <= LONGEST_ANSWER and not min(growth) < 0 < max(growth)


def is_call(message: Record) -> bool:
    """Claude Code writes its own notices as messages too."""
    return bool(message.get("usage")) and message.get("model") != "<synthetic>"


def to_event(entry: Record, message: Record, labels: Record) -> Record:
    subagent = entry.get("agentId") or (entry.get("isSidechain") and "subagent")
    session = entry.get("sessionId")
    assumed = stated(
        provider=provider_of(message) or "anthropic",
        app="claude-code",
        prompt="claude-code-subagent" if subagent else "claude-code",
        prompt_version=entry.get("version"),  # Each release of the agent has its own system prompt.
    )
    facts = stated(
        id=message.get("id") or entry.get("requestId"),
        timestamp=entry.get("timestamp"),
        model=message.get("model"),
        usage=message["usage"],
        session=f"{session}/{subagent}" if subagent else session,
    )
    event = assumed | labels | facts
    if possible_providers(event["provider"], str(event.get("model")))[0] == "vertex":
        # There, the address decides the region, and no transcript has it.
        event["usage"] = part(message, "usage") | {"incomplete": ["region"]}
    return event

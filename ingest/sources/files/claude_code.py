"""Claude Code's transcripts.

A call is logged once per content block, and again in sub-agents' and resumed sessions' files. Every copy has the
message's id, so the intake keeps one, with the first time and the largest output.
"""

from ingest.sources.files import flat
from ingest.sources.files.json_files import Records
from ingest.sources.files.responses import provider_of
from ingest.sources.records import Record, part, stated


class ClaudeCode:
    @staticmethod
    def matches(first: Record) -> bool:
        # A transcript opens with one of many kinds of entry. No other format has a type and neither usage nor payload.
        return "type" in first and "payload" not in first and not flat.matches(first)

    def read(self, records: Records, labels: Record) -> Records:
        for line, outer in records:
            entry = outer
            if outer.get("type") == "progress":
                entry = part(outer, "data", "message") | {"agentId": part(outer, "data").get("agentId") or "subagent"}
            message = part(entry, "message")
            if entry.get("type") == "assistant" and message.get("usage") and message.get("model") != "<synthetic>":
                yield line, _event(outer | entry, message, labels)


def _event(entry: Record, message: Record, labels: Record) -> Record:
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
    return assumed | labels | facts

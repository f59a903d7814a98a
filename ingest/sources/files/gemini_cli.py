"""Gemini CLI's chats: one JSON object in older versions, and JSON Lines that open with the session in newer ones.

A message is written again whenever it changes, and when its session is resumed. It keeps its id. A message that the
user rewound was still paid for.
"""

from ingest.sources.files.json_files import Records
from ingest.sources.records import Record, part, stated

GEMINI_NAMES = {
    "input": "promptTokenCount",
    "cached": "cachedContentTokenCount",
    "tool": "toolUsePromptTokenCount",
    "output": "candidatesTokenCount",
    "thoughts": "thoughtsTokenCount",
    "total": "totalTokenCount",
}


class GeminiCli:
    @staticmethod
    def matches(first: Record) -> bool:
        return "sessionId" in first and "type" not in first and ("projectHash" in first or "messages" in first)

    def read(self, records: Records, labels: Record) -> Records:
        assumed = {"provider": "google", "app": "gemini-cli", "prompt": "gemini-cli"}
        session = None
        for line, record in records:
            session = record.get("sessionId") or session
            if record.get("kind") == "subagent":
                assumed["prompt"] = "gemini-cli-subagent"
            messages = (part(record, "$set") or record).get("messages")
            for message in map(part, messages if isinstance(messages, list) else [record]):
                if message.get("type") == "gemini" and (tokens := part(message, "tokens")):
                    usage = {GEMINI_NAMES.get(name, f"tokens.{name}"): count for name, count in tokens.items()}
                    facts = stated(
                        id=message.get("id"),
                        timestamp=message.get("timestamp"),
                        model=message.get("model"),
                        usage=usage | {"incomplete": ["region"]},
                        session=session,
                    )
                    yield line, assumed | labels | facts

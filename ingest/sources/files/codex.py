"""Codex CLI's session logs.

Newer logs have a `token_usage_record` per call, with the response's id. All have `token_count` events, which have no
id, are repeated, and are replayed by a session's forks and sub-agents. Such a call is known by its family of sessions
and its counts.
"""

from ingest.formats.withheld import SERVICE_TIER, TOOL_FEES, names_of
from ingest.sources.files.json_files import Records
from ingest.sources.files.row_ids import digest
from ingest.sources.records import Record, dig, part, stated, version_of

CALL_COUNTS = ("input_tokens", "cached_input_tokens", "output_tokens")
TIERS_SINCE = (0, 107)  # Later versions have a fast mode, which only some of their logs record.


class Codex:
    def __init__(self) -> None:
        self.parents: dict[str, str] = {}
        self.recorded: set[bytes] = set()  # The calls that came with an id.

    @staticmethod
    def matches(first: Record) -> bool:
        return "type" in first and "payload" in first

    def read(self, records: Records, labels: Record) -> Records:
        assumed: Record = {"provider": "openai", "app": "codex", "prompt": "codex"}
        session, model, tier = "", None, None
        hides_tier = False
        after_paid_tool: set[str] = set()  # The kinds of record that have not yet followed one.
        counted: dict[bytes, tuple[int, Record]] = {}
        for line, record in records:
            payload = part(record, "payload")
            kind = payload.get("type") if record.get("type") == "event_msg" else record.get("type")
            facts = stated(timestamp=record.get("timestamp"), model=model, session=session, service_tier=tier)
            if kind == "session_meta":
                if self._opens_session(payload, session):
                    session = str(payload.get("id"))
                    assumed |= stated(provider=payload.get("model_provider"), prompt_version=payload.get("cli_version"))
                    hides_tier = version_of(payload.get("cli_version")) >= TIERS_SINCE
            elif kind == "turn_context":
                model = payload.get("model") or model
            elif kind == "thread_settings_applied":
                tier, hides_tier = part(payload, "thread_settings").get("service_tier", tier), False
            elif kind == "response_item" and payload.get("type") in ("web_search_call", "image_generation_call"):
                after_paid_tool = {"token_usage_record", "token_count"}
            elif kind == "token_usage_record" and (usage := part(payload, "usage")):
                self.recorded.add(self._identify(session, usage))
                usage = _with_remark(usage, hides_tier, kind in after_paid_tool)
                after_paid_tool.discard(kind)
                yield line, assumed | labels | facts | stated(id=payload.get("response_id"), usage=usage)
            elif kind == "token_count" and dig(payload, "info", "last_token_usage", "input_tokens"):
                usage = part(payload, "info", "last_token_usage")
                key = self._identify(session, usage, part(payload, "info", "total_token_usage"))
                if key not in counted:
                    usage = _with_remark(usage, hides_tier, kind in after_paid_tool)
                    after_paid_tool.discard(kind)
                    counted[key] = line, assumed | labels | facts | {"id": f"codex-{key.hex()}", "usage": usage}
        for line, event in counted.values():
            if self._identify(event.get("session", ""), event["usage"]) not in self.recorded:
                yield line, event

    def _opens_session(self, meta: Record, current: str) -> bool:
        """A fork's log goes on to replay the opening lines of its ancestors."""
        if parent := meta.get("forked_from_id") or dig(meta, "source", "subagent", "thread_spawn", "parent_thread_id"):
            self.parents[str(meta.get("id"))] = str(parent)
        return str(meta.get("id")) not in self._lineage(current)

    def _lineage(self, session: str) -> list[str]:
        lineage = [session]
        while (parent := self.parents.get(lineage[-1])) and parent not in lineage:
            lineage.append(parent)
        return lineage

    def _identify(self, session: str, *usages: Record) -> bytes:
        return digest([self._lineage(session)[-1], [usage.get(count) for usage in usages for count in CALL_COUNTS]])


def _with_remark(usage: Record, hides_tier: bool, ran_paid_tool: bool) -> Record:
    return usage | {"incomplete": names_of(SERVICE_TIER * hides_tier | TOOL_FEES * ran_paid_tool)}

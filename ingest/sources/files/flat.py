"""Events in CacheLedger's own shape, or with their counts side by side as in a spreadsheet."""

from ingest.sources.files.row_ids import ASIDE, aside_of
from ingest.sources.records import NUMBER_FIELDS, Record, as_number, part, without_implied_ttl
from ingest.usage.parsing import FIELDS

ALIASES = {
    "ts": "timestamp",
    "time": "timestamp",
    "created_at": "timestamp",
    "date": "timestamp",
    "request_id": "id",
    "fingerprint": "prefix",
    "session_id": "session",
}
# Here input excludes the cache.
PLAIN_COUNTS = {
    "input_tokens": "input",
    "cache_read_tokens": "cache_read",
    "cache_read_input_tokens": "cache_read",
    "cache_write_tokens": "cache_write",
    "cache_write_input_tokens": "cache_write",
    "cache_creation_tokens": "cache_write",
    "cache_creation_input_tokens": "cache_write",
    "output_tokens": "output",
    "web_searches": "web_searches",
} | {name: name for name in ("input", "cache_read", "cache_write", "output")}
WRITE_SPLITS = {f"cache_write_{ttl}_tokens": ttl for ttl in ("5m", "30m", "1h", "12h")}
# OpenAI's and Codex's names, under which input includes the cache. Any of the first three settles that.
INCLUSIVE_COUNTS = ("prompt_tokens", "cached_tokens", "cached_input_tokens", "completion_tokens")
COUNTS = frozenset({*PLAIN_COUNTS, *WRITE_SPLITS, *INCLUSIVE_COUNTS})
BLOCKS = ("usage", "response", "tokens")
NAMED_COUNTS = COUNTS - {"input", "output"}
SIGNS = frozenset({*BLOCKS, "provider", "model"}) | NAMED_COUNTS
RESPONSE_USAGE = frozenset({"usage", "usageMetadata", "usage_metadata"})
FAILED = ("error", "cancelled")
EVENT_KEYS = FIELDS | {ASIDE}


def matches(record: Record) -> bool:
    """A setting, a request body or a line of a log may name a model too, so a call needs more than that."""
    if part(record, "usage") or part(record, "tokens") or not NAMED_COUNTS.isdisjoint(record):
        return True
    if not RESPONSE_USAGE.isdisjoint(part(record, "response")):
        return True
    if SIGNS.isdisjoint(record) or "type" in record:
        return False
    # What remains is an event whose usage is missing.
    names = {ALIASES.get(name, name) for name in record}
    if record.get("status") in FAILED or {"provider", "response"} <= names or {"id", "provider", "model"} <= names:
        return True
    return names <= EVENT_KEYS and not names.isdisjoint(("id", "timestamp"))


def to_event(record: Record, labels: Record) -> Record:
    if record.keys() <= EVENT_KEYS:
        return record
    event = dict(record)
    for alias, field in ALIASES.items():
        if alias in event and field not in event:
            event[field] = event.pop(alias)
    if subagent := event.pop("subagent", None):
        event["session"] = f"{event.get('session', '')}/{subagent}"  # It has a conversation of its own.
    if not any(isinstance(event.get(block), dict) for block in BLOCKS) and not COUNTS.isdisjoint(event):
        counts = {name: as_number(event.pop(name)) for name in COUNTS.intersection(event)}
        for block in BLOCKS:
            event.pop(block, None)  # An answer's text, or a total.
        given = {name: count for name, count in counts.items() if count is not None}
        if given and given.keys().isdisjoint(("input", "input_tokens", "prompt_tokens")):
            aside, name = aside_of(event), "prompt_tokens" if "prompt_tokens" in counts else "input_tokens"
            aside.fault = aside.fault or f"{name} is empty or missing"
        event |= _usage(given)
        if "usage" in event:
            aside_of(event).fields["usage"] = _for_intake(event["usage"], given.get("web_searches"))
    for name in event.keys() & NUMBER_FIELDS:
        event[name] = as_number(event[name])
    return event


def _usage(counts: Record) -> Record:
    tokens = {PLAIN_COUNTS[name]: counts[name] for name in sorted(counts) if name in PLAIN_COUNTS}
    split = {WRITE_SPLITS[name]: counts[name] for name in counts if name in WRITE_SPLITS}
    if counts.keys().isdisjoint(INCLUSIVE_COUNTS[:3]):
        if "completion_tokens" in counts:
            tokens.setdefault("output", counts["completion_tokens"])
        if tokens:
            tokens.setdefault("input", None)
        return {"tokens": tokens | {"cache_write_by_ttl": split} if split else tokens}
    details = {
        "cached_tokens": counts.get("cached_tokens", counts.get("cached_input_tokens", tokens.get("cache_read"))),
        "cache_write_tokens": tokens.get("cache_write"),
        "cache_write_tokens_details": {f"ttl_{ttl}_tokens": count for ttl, count in split.items()},
    }
    usage = {
        "prompt_tokens": counts.get("prompt_tokens", tokens.get("input")),
        "completion_tokens": counts.get("completion_tokens", tokens.get("output")),
        "prompt_tokens_details": details,
    }
    return {"usage": usage}


def _for_intake(usage: Record, searches: object) -> Record:
    block = without_implied_ttl(usage)
    return block | {"server_tool_use_details": {"web_search_requests": searches}} if searches else block

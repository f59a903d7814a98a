"""Helpers for reading other tools' JSON, in which any part may be missing or of another type."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec

from cacheledger_client.hosts import labels_of_host
from ingest.formats.names import host_name
from ingest.usage import tags
from ingest.usage.bodies import JsonText, without_lone_surrogates
from ingest.usage.models import DIMENSIONS

Record = dict[str, Any]

# The event fields that a sender may set as free attributes, tags or metadata in another tool.
TEXT_FIELDS = frozenset(
    {
        *DIMENSIONS,
        "tenant",
        "tenant_name",
        "session",
        "cache_key",
        "prefix",
        "prefix_scope",
        "request_hash",
        "status",
        "service_version",
    }
)
NUMBER_FIELDS = frozenset({"prefix_tokens", "ttft_ms", "latency_ms", "quality"})
USUAL = {"service_tier": "standard", "region": "global"}
# In JSON text: the parts of an answer, in a provider's or LangChain's terms, which show that a paid tool ran.
PAID_TOOL = re.compile(
    r'"type": ?"(server_tool_(use|call)|(web_search|file_search|code_interpreter|image_generation)_call)"'
    r'|"(web_search_queries|webSearchQueries)": ?\[\s*"'
)

_decode_object = msgspec.json.Decoder(dict).decode


def decode_json(text: JsonText, decode: Callable[[JsonText], Any] = _decode_object) -> Any:
    """By default one JSON object. A ValueError quotes none of the text."""
    try:
        try:
            return decode(text)
        except msgspec.DecodeError:
            return decode(without_lone_surrogates(text))  # JavaScript cuts long texts in the middle of a character.
    except UnicodeError:
        raise ValueError("The text is not valid UTF-8") from None
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def dig(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def part(value: Any, *path: str) -> Record:
    """The object at a path, or an empty one."""
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def stated(**fields: Any) -> Record:
    return {name: value for name, value in fields.items() if value is not None and value != ""}


def event_fields(metadata: Record) -> Record:
    """The entries that are named after an event field. All others may be content, and are dropped."""
    fields: Record = {}
    for name, value in metadata.items():
        if name in TEXT_FIELDS and isinstance(value, str | int | float) and value != "":
            fields[name] = str(value)
        elif name in NUMBER_FIELDS:
            fields[name] = as_number(value)
        elif name.startswith("segments."):
            fields.setdefault("segments", {})[name.removeprefix("segments.")] = value
        elif name.startswith(tags.PREFIX):
            fields.setdefault("tags", {})[name.removeprefix(tags.PREFIX)] = value
    return fields


def as_number(value: Any) -> Any:
    """Tags and attributes often hold numbers as text. What is no number is left for the intake to reject."""
    try:
        number = float(value) if isinstance(value, str) else value
    except ValueError:
        return value
    return int(number) if isinstance(number, float) and number.is_integer() else number


def embedded_json(record: Record, name: str) -> Any:
    """A field that an export may hold as JSON text."""
    value = record.get(name)
    try:
        return decode_json(value.encode(), msgspec.json.decode) if value and isinstance(value, str) else value
    except ValueError:
        raise ValueError(f"{name} is not valid JSON") from None


def unix_time(value: Any) -> Any:
    """A time from a tool that keeps UTC and may not say so. What is no time is left for the intake to reject."""
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        return value
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if isinstance(moment, datetime) else value


def ms_between(start: object, end: object) -> float | None:
    if isinstance(start, int | float) and isinstance(end, int | float) and start <= end:
        return round((end - start) * 1000, 1)
    return None


@lru_cache(maxsize=256)
def region_of_host(host: str) -> str:
    """Where the address that was called decides the price. On Vertex, an address without a region is the global one."""
    labels = labels_of_host(host_name(host))
    if labels.get("provider") == "bedrock" and "-gov-" not in labels["region"]:
        return ""  # The model's name decides it.
    return labels.get("region", "global" if labels.get("provider") == "vertex" else "")


def over_usual(own: Record, reported: Record) -> Record:
    """An app states the usual tier and region for all of its calls. What is reported for one call goes before that."""
    return own | {name: reported[name] for name, usual in USUAL.items() if own.get(name) == usual and name in reported}


def version_of(text: object) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", str(text))))


def without_implied_ttl(block: Record) -> Record:
    """For a block in OpenAI's shape that OpenAI did not write, and that may have lost the split of its writes.

    Under OpenAI's own name, writes without a split last 30 minutes. Under LiteLLM's, their lifetime is unknown.
    """
    details = dict(part(block, "prompt_tokens_details"))
    written = details.pop("cache_write_tokens", None)
    if not written or details.get("cache_creation_tokens") not in (None, 0, written):
        return block
    return block | {"prompt_tokens_details": details | {"cache_creation_tokens": written}}

"""A request body in the order in which the provider reads it, and the fingerprint of its stable prefix.

One reading serves OpenAI's Chat and Responses and Anthropic's Messages, for the wrapper and the prompt tools alike.
"""

import hmac
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from cacheledger_client.events import encoder
from cacheledger_client.sender import default_fingerprint_key

Body = dict[str, Any]

MARKERS = ("cache_control", "prompt_cache_breakpoint")  # How Anthropic and OpenAI mark a breakpoint.
NESTED = ("content", "output")  # Where messages and tool results hold further blocks.
SYSTEM_ROLES = ("system", "developer")
SCHEMA_FIELDS = (("response_format", "json_schema"), ("text", "format"), ("output_config", "format"))


class Block(NamedTuple):
    segment: str
    path: str
    role: str
    value: Any  # Plain text as a string, anything else as sent. Without markers: the model never sees them.
    markers: list[Body]


def markers_in(items: Iterable[Any]) -> list[Body]:
    found = []
    for item in items:
        if type(item) is dict:
            for key in NESTED:
                if type(item.get(key)) is list:
                    found += markers_in(item[key])
            for key in MARKERS:
                if marker := item.get(key):
                    if type(marker) is not dict:
                        raise ValueError(f"`{key}` must be an object.")
                    found.append(marker)
    return found


def without_markers(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    return {
        key: [without_markers(inner) for inner in value] if key in NESTED and isinstance(value, list) else value
        for key, value in item.items()
        if key not in MARKERS
    }


def _content_blocks(segment: str, path: str, role: str, content: Any) -> Iterator[Block]:
    if not isinstance(content, list):
        if content:
            yield Block(segment, path, role, content, [])
        return
    for index, item in enumerate(content):
        value = without_markers(item)
        if isinstance(value, dict) and value.keys() == {"type", "text"}:
            value = value["text"]
        yield Block(segment, f"{path}[{index}]", role, value, markers_in([item]))


class Layout:
    """`prefix` is the stable part, `context` is system text behind it, and the conversation follows."""

    def __init__(self, body: Body, stable_messages: int | None = None) -> None:
        self.body = body
        self.field = "messages" if "messages" in body else "input"
        turns = body.get(self.field) or []
        self.turns: list[Body] = [{"role": "user", "content": turns}] if isinstance(turns, str) else turns
        if not (isinstance(self.turns, list) and all(isinstance(turn, dict) for turn in self.turns)):
            raise ValueError(f"`{self.field}` must be a list of objects.")
        if not isinstance(stable_messages, int | None):
            raise ValueError("`stable_messages` must be a whole number.")
        self.cache_options: Body = body.get("prompt_cache_options") or {}
        if not isinstance(self.cache_options, dict):
            raise ValueError("`prompt_cache_options` must be an object.")

        self._system_turns = sum(1 for _ in takewhile(lambda turn: turn.get("role") in SYSTEM_ROLES, self.turns))
        self.stable_turns = self._system_turns if stable_messages is None else stable_messages
        # A marker at the top level lets the provider place a breakpoint at the very end.
        self.later_markers = markers_in(
            [*self.turns[self.stable_turns :], {"cache_control": body.get("cache_control")}]
        )

        head = list(self._head())
        end = self._prefix_length(head)
        self.prefix = head[:end]
        self.context = [block._replace(segment="context") for block in head[end:]]

    @property
    def markers(self) -> list[Body]:
        return [marker for block in self.prefix for marker in block.markers] + self.later_markers

    def history(self, limit: int | None = None) -> Iterator[Block]:
        for index in range(self.stable_turns, len(self.turns))[:limit]:
            yield from self._turn_blocks("history", index)

    def _head(self) -> Iterator[Block]:
        for field in ("tools", "functions"):
            yield from _content_blocks("tools", field, "", self.body.get(field))
        for field, part in SCHEMA_FIELDS:
            if isinstance(options := self.body.get(field), dict) and options.get(part):
                yield Block("schema", f"{field}.{part}", "", options[part], [])
        for field in ("system", "instructions"):
            yield from _content_blocks("system", field, "system", self.body.get(field))
        if isinstance(stored := self.body.get("prompt"), dict):
            yield Block("system", "prompt", "system", [stored.get("id"), stored.get("version")], [])
        for index in range(len(self.turns))[: self.stable_turns]:
            yield from self._turn_blocks("system" if index < self._system_turns else "messages", index)

    def _turn_blocks(self, segment: str, index: int) -> Iterator[Block]:
        turn, path = self.turns[index], f"{self.field}[{index}]"
        role = turn.get("role", "")
        yield from _content_blocks(segment, f"{path}.content", role, turn.get("content"))
        rest = {key: value for key, value in turn.items() if key not in ("role", "content", "type")}
        if rest:  # Tool calls and their results.
            yield Block(segment, path, role, without_markers(rest), markers_in([rest]))

    def _prefix_length(self, head: list[Block]) -> int:
        """A breakpoint in the system text ends the prefix. One on the tools does only if none follows."""
        marked = [index for index, block in enumerate(head) if block.markers]
        if not marked or head[-1].segment == "messages" or (head[marked[-1]].segment == "tools" and self.later_markers):
            return len(head)
        return marked[-1] + 1


def serialise(blocks: Iterable[Block]) -> bytes:
    """White space and the order of tools and keys all survive, because each changes what the provider caches."""
    return msgspec.json.encode([(block.role, block.value) for block in blocks])


def keyed_hash(content: bytes, key: str) -> str:
    return hmac.digest(key.encode(), content, "sha256")[:16].hex()


def fingerprint_of(layout: Layout, key: str) -> dict[str, Any]:
    def hashes(blocks: Iterable[Block]) -> dict[str, str]:
        grouped: dict[str, list[Block]] = {}
        for block in blocks:
            grouped.setdefault(block.segment, []).append(block)
        return {segment: keyed_hash(serialise(members), key) for segment, members in grouped.items()}

    stable = hashes(layout.prefix)
    # The first message stands for the history: it stays the same as long as a conversation only grows.
    behind = hashes([*(layout.context if layout.later_markers else ()), *layout.history(limit=1)])
    fields: dict[str, Any] = {"segments": stable | behind}
    if stable:
        fields["prefix"] = keyed_hash(msgspec.json.encode(stable), key)
    return fields


def fingerprint(request: Body, *, stable_messages: int | None = None, key: str | None = None) -> dict[str, Any]:
    """The `prefix` and `segments` labels of a request body."""
    body = msgspec.json.decode(encoder.encode(request))  # Apps put the SDK's own objects back into a conversation.
    return fingerprint_of(Layout(body, stable_messages), key or default_fingerprint_key())

"""Reading usage and the first token out of a stream as it passes."""

import base64
import re
import time
from contextlib import suppress
from typing import Any

from cacheledger_client.wrapping.decoders import STREAM_EVENT, decoded

EVENT_END = re.compile(rb"\n\r?\n")
BEDROCK_CHUNK = re.compile(rb'"bytes":\s*"([^"]*)"')
# After the first token only events with one of these need parsing, so a long answer costs next to nothing.
USAGE_OR_ERROR = re.compile(rb'"(?:usage":\s*\{|error")')


class StreamReader:
    """Puts together the response that a call would have had without streaming, as far as usage goes."""

    def __init__(self, *, hide_usage: bool, bedrock: bool) -> None:
        self.response: dict[str, Any] = {}
        self.first_token_at: float | None = None
        self.complete = False  # The provider has stated the final usage.
        self.done = False  # The provider has ended the stream, with or without usage.
        self.failed = False
        self._hide_usage, self._bedrock = hide_usage, bedrock
        self._unfinished = bytearray()
        self._skimming = False  # Past the first token, and between two events.

    def feed(self, chunk: bytes) -> bytes:
        """Read a chunk, and return what the SDK is to see of it."""
        if self._skimming and chunk.endswith(b"}\n\n") and not USAGE_OR_ERROR.search(chunk):
            return chunk
        searched = max(len(self._unfinished) - 3, 0)
        self._unfinished += chunk
        start, shown = 0, []
        if self._bedrock:  # Binary frames, each with one event in base64.
            for frame in BEDROCK_CHUNK.finditer(self._unfinished):
                with suppress(ValueError):
                    self._read(b"data: " + base64.b64decode(frame[1]))
                start = frame.end()
        else:
            for end in [match.end() for match in EVENT_END.finditer(self._unfinished, searched)]:
                event, start = self._unfinished[start:end], end
                if not self._read(event):
                    shown.append(event)
        del self._unfinished[:start]
        self._skimming = bool(self.first_token_at) and not (self._unfinished or self._bedrock)
        return b"".join(shown) if self._hide_usage else chunk

    def end(self) -> bytes:
        """Read a last event that lacks its closing blank line."""
        rest, self._unfinished = bytes(self._unfinished), bytearray()
        return rest if not self._read(rest) and self._hide_usage else b""

    def _read(self, raw: bytes | bytearray) -> bool:
        """True for Chat's extra chunk that holds only usage."""
        if self.first_token_at and b"[DONE]" not in raw[-16:] and not USAGE_OR_ERROR.search(raw):
            return False
        data = raw.partition(b"data:")[2].partition(b"\n")[0].strip()
        if data == b"[DONE]":
            self.done, self.complete = True, self.complete or "usage" in self.response
        elif data:
            # What to do about a malformed event is the SDK's business.
            with suppress(TypeError, AttributeError):
                return self._take(decoded(data, STREAM_EVENT))
        return False

    def _take(self, event: dict[str, Any]) -> bool:
        kind = event.get("type", "")
        if self.first_token_at is None and _carries_output(kind, event):
            self.first_token_at = time.perf_counter()

        if kind == "error" or event.get("error"):
            self.failed = True
        elif kind == "message_start":
            self.response = event.get("message") or {}
        elif kind == "message_delta":
            # Anthropic's counts are running totals, and null means unchanged.
            changed = {name: count for name, count in event.get("usage", {}).items() if count is not None}
            self.response |= event.get("delta", {}) | {"usage": self.response.get("usage", {}) | changed}
            self.complete = True
        elif "response" in event:
            self.response = event["response"]
            self.complete = bool(self.response.get("usage"))
            self.failed = kind == "response.failed"
        elif "choices" in event or "usage" in event:
            self.response |= {name: value for name, value in event.items() if value}
            choices = event.get("choices") or []
            if event.get("usage") or (event.get("x_groq") or {}).get("usage"):
                # Some servers put a running total in every chunk.
                self.complete = all(choice.get("finish_reason") or not choice.get("delta") for choice in choices)
                return not choices
        return False


def _carries_output(kind: str, event: dict[str, Any]) -> bool:
    deltas = (choice.get("delta") or {} for choice in event.get("choices") or ())
    return (
        kind == "content_block_delta"
        or kind.endswith(".delta")
        or any(value for delta in deltas for name, value in delta.items() if name != "role")
    )

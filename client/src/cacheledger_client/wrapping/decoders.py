"""JSON decoders that skip an answer's text and echoed prompt: quicker, and unharmed by half a character in them."""

from typing import Any, TypedDict

from msgspec.json import Decoder

from cacheledger_client.events import KEPT


def _only(fields: dict[str, Any]) -> Any:
    return TypedDict("Fields", fields, total=False)  # type: ignore[operator]


_ANSWER_FIELDS = dict.fromkeys((*KEPT, "error", "background", "created_at"), Any)
_Answer = _only(_ANSWER_FIELDS)
_EVENT_FIELDS = {"type": str, "choices": Any, "delta": Any, "message": _Answer | str | None, "response": _Answer}

REQUEST = Decoder(dict[str, Any])
ANSWER = Decoder(_Answer)
STREAM_EVENT = Decoder(_only(_ANSWER_FIELDS | _EVENT_FIELDS))


def decoded(content: bytes | bytearray, decoder: Decoder[Any]) -> dict[str, Any]:
    try:
        return decoder.decode(content)
    except (ValueError, RecursionError):
        return {}

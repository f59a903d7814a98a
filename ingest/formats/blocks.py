"""What the readers of usage blocks share."""

import re
from typing import Annotated, Any, TypeVar

import msgspec

from ingest import limits
from ingest.formats.tokens import Flag, FormatError, Tokens, Ttl, Usage, default_ttl

Block = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0, le=limits.TOKENS_PER_REQUEST)]
Label = Annotated[str, msgspec.Meta(max_length=limits.LABEL_LENGTH)]
Shape = TypeVar("Shape")

HAS_USAGE, REPORTS_READS, REPORTS_WRITES = Flag.HAS_USAGE.value, Flag.REPORTS_READS.value, Flag.REPORTS_WRITES.value
STATES_CHARGE, CONTRADICTORY, MEDIA_TOKENS = Flag.STATES_CHARGE.value, Flag.CONTRADICTORY.value, Flag.MEDIA_TOKENS.value


def fault_of(error: msgspec.ValidationError) -> FormatError:
    reason, _, path = str(error).partition(" - at `")
    field = path.rpartition("$")[2].strip(".`")
    if named := re.search(r"(?:missing required|unknown) field `(.*)`", reason):
        field = f"{field}.{named[1]}".lstrip(".")
    return FormatError(field[:100], reason[:200].replace("`", ""))


def parse(block: Block, shape: type[Shape]) -> Shape:
    try:
        # Not strict, because exports and some gateways spell a count as 31422.0 or "31422".
        return msgspec.convert(block, shape, strict=False)
    except msgspec.ValidationError as error:
        raise fault_of(error) from None


def first_reported(*counts: int | None) -> int | None:
    """One count that a block may give under several names, where a gateway may have zeroed some of them."""
    reported = None
    for count in counts:
        if count:
            return count
        if count is not None:
            reported = 0
    return reported


def exclusive(uncached: int, read: int | None, write: int | None, output: int) -> Usage:
    """Usage from counts that do not overlap. None is a count that the block does not report."""
    flags = HAS_USAGE | (0 if read is None else REPORTS_READS) | (0 if write is None else REPORTS_WRITES)
    return Usage(Tokens(uncached, read or 0, 0, 0, 0, 0, output), flags, unassigned_write=write or 0)


def inclusive(prompt: int, read: int | None, write: int | None, output: int) -> Usage:
    """Usage from a prompt count that includes the cached tokens."""
    uncached = prompt - (read or 0) - (write or 0)
    if uncached >= 0:
        return exclusive(uncached, read, write, output)
    # Providers do send this. Tokens reported as both read and written count once, as read.
    read = read and min(read, prompt)
    write = write and min(max(write - (read or 0), 0), prompt - (read or 0))
    usage = exclusive(prompt - (read or 0) - (write or 0), read, write, output)
    usage.flags |= CONTRADICTORY
    return usage


def assign_writes(usage: Usage, ttl: Ttl, count: int | None) -> None:
    """File `count` of the written tokens under a lifetime."""
    if not count:
        return
    if count > usage.unassigned_write:
        count = usage.unassigned_write
        usage.flags |= CONTRADICTORY
    usage.unassigned_write -= count
    setattr(usage.tokens, f"write_{ttl}", getattr(usage.tokens, f"write_{ttl}") + count)


def settle_writes(usage: Usage, model: str, requested_ttl: Ttl | None) -> None:
    """Writes that the block does not split have the lifetime that the request asked for, or the model's default."""
    assign_writes(usage, requested_ttl or default_ttl(model), usage.unassigned_write)

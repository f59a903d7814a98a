"""What the readers of usage blocks share."""

from collections.abc import Iterable
from types import ModuleType
from typing import Annotated, Any

import msgspec

from ingest import limits
from ingest.formats import leftovers
from ingest.formats.cache_rules import cache_rules
from ingest.formats.faults import fault_of
from ingest.formats.tokens import TTL_SECONDS, Flag, Leftovers, Tokens, Ttl, Usage, default_ttl

Block = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0, le=limits.TOKENS_PER_REQUEST)]
Label = Annotated[str, msgspec.Meta(max_length=limits.LABEL_LENGTH)]
# A field that needs no reading: a part of a count that is priced whole, something free, or not a count at all.
Ignored = Any

HAS_USAGE, REPORTS_READS, REPORTS_WRITES = Flag.HAS_USAGE.value, Flag.REPORTS_READS.value, Flag.REPORTS_WRITES.value
STATES_CHARGE, CONTRADICTORY, MEDIA_TOKENS = Flag.STATES_CHARGE.value, Flag.CONTRADICTORY.value, Flag.MEDIA_TOKENS.value
UNREAD_COUNTS, ASSUMED_TTL = Flag.UNREAD_COUNTS.value, Flag.ASSUMED_TTL.value
SUMMED_CALLS, INCOMPLETE = Flag.SUMMED_CALLS.value, Flag.INCOMPLETE.value
WRITE_METERS = {ttl: f"write_{ttl}" for ttl in TTL_SECONDS}


class Shape(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """An object in a usage block. A non-zero count in a field that it does not declare becomes a leftover."""


def read_block(block: Block, readers: Iterable[ModuleType], provider: str, model: str) -> Usage | None:
    """Read a block with the first reader that knows its shape. None means that there is none, or no counts."""
    for reader in readers:
        if shape := reader.shape_of(block):
            break
    else:
        return None
    usage: Usage | None
    try:
        # Not strict, because exports and some gateways spell a count as 31422.0 or "31422".
        given = msgspec.convert(block, shape, strict=False)
    except msgspec.ValidationError:
        # Most blocks hold only declared fields, and are spared this search.
        found: Leftovers = {}
        if usage := reader.read(_parse(leftovers.separate(block, shape, found), shape), provider, model):
            for name, count in found.items():
                leave_over(usage, name, count)
    else:
        usage = reader.read(given, provider, model)
    return usage


def _parse(block: Block, shape: type) -> Any:
    try:
        return msgspec.convert(block, shape, strict=False)
    except msgspec.ValidationError as error:
        raise fault_of(error, shape) from None


def leave_over(usage: Usage, name: str, count: float | None) -> None:
    """Keep a count that was not used, and mark the call as estimated."""
    if count:
        usage.leftovers = usage.leftovers or {}
        leftovers.keep(usage.leftovers, name, count)
        usage.flags |= UNREAD_COUNTS


def expect(usage: Usage, name: str, stated: int | None, expected: int | None) -> None:
    """A stated total, or a second name for a count, must agree with what was read. Zero is a field left unfilled."""
    if stated and stated != expected:
        leave_over(usage, name, stated)


def total_of(usage: Usage) -> int:
    tokens = usage.tokens
    return tokens.input + tokens.cache_read + tokens.cache_write + usage.unassigned_write + tokens.output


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
    return Usage(Tokens(uncached, read or 0, 0, 0, 0, 0, output), flags, write or 0)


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
    leave_over(usage, "cached tokens beyond the prompt", -uncached)
    return usage


def assign_writes(usage: Usage, ttl: Ttl, count: int | None) -> None:
    """File `count` of the written tokens under a lifetime."""
    if not count:
        return
    if count > usage.unassigned_write:
        leave_over(usage, f"{ttl} writes beyond the total", count - usage.unassigned_write)
        count = usage.unassigned_write
        usage.flags |= CONTRADICTORY
    usage.unassigned_write -= count
    tokens, meter = usage.tokens, WRITE_METERS[ttl]
    setattr(tokens, meter, getattr(tokens, meter) + count)


def settle_writes(usage: Usage, provider: str, model: str, requested_ttl: Ttl | None) -> None:
    """Writes that the block does not split have the lifetime that the request asked for, or the model's default."""
    ttl = requested_ttl or default_ttl(model)
    is_known = requested_ttl or usage.charge is not None or (usage.shows_12h_writes and ttl == "30m")
    if usage.unassigned_write and not is_known and _sells_several_ttls(provider, model):
        usage.flags |= ASSUMED_TTL
    assign_writes(usage, ttl, usage.unassigned_write)


def _sells_several_ttls(provider: str, model: str) -> bool:
    ttls = cache_rules(provider, model).ttls
    # On Bedrock, a name that says nothing, such as an inference profile's ARN, usually stands for Claude.
    return len(ttls) > 1 or (not ttls and provider in ("anthropic", "bedrock"))

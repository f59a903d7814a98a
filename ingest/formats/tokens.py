"""The token counts that every format is read into."""

from decimal import Decimal
from enum import IntFlag
from operator import attrgetter
from typing import Literal

from msgspec import Struct

Ttl = Literal["5m", "30m", "1h", "12h"]
TTL_SECONDS: dict[Ttl, int] = {"5m": 300, "30m": 1_800, "1h": 3_600, "12h": 43_200}
Leftovers = dict[str, float]  # Counts that no reader used, by their dotted path in the usage block.
# A leftover which says that the output count is a guess. Its value is the count that is known to have been reached.
PLACEHOLDER_OUTPUT = "placeholder_output_tokens"


def default_ttl(model: str) -> Ttl:
    """The lifetime of a write that names none. OpenAI's models keep 30 minutes wherever they are hosted."""
    return "30m" if "gpt-" in model.lower() else "5m"


class Tokens(Struct, gc=False):
    """What one request, or a sum of them, is charged for. The counts are disjoint."""

    input: int = 0
    cache_read: int = 0
    write_5m: int = 0
    write_30m: int = 0
    write_1h: int = 0
    write_12h: int = 0
    output: int = 0
    web_searches: int = 0

    @property
    def cache_write(self) -> int:
        return self.write_5m + self.write_30m + self.write_1h + self.write_12h

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


METERS = Tokens.__struct_fields__
_meters_of = attrgetter(*METERS)


def tokens_of(row: object) -> Tokens:
    """From anything that has an attribute for each meter."""
    return Tokens(*_meters_of(row))


class Flag(IntFlag):
    """What is known about a request's counts. The values are stored, so they never change."""

    HAS_USAGE = 1
    REPORTS_READS = 2
    REPORTS_WRITES = 4
    STATES_CHARGE = 8
    CONTRADICTORY = 16  # The provider's counts did not add up, and were clamped.
    MEDIA_TOKENS = 32  # Some tokens may be audio, images or video, and it is not wholly known which.
    REUSED_ID = 64  # An earlier, different call has the same id.
    STATES_TIER = 128  # The service tier is the one that the response names, not only the one asked for.
    UNREAD_COUNTS = 256  # A count is unknown here, or disagrees with the others. The event keeps it as a leftover.
    ASSUMED_TTL = 512  # The model sells several cache lifetimes, and nothing says which one the writes had.
    SUMMED_CALLS = 1024  # The counts may be a sum over several calls, so their size is not that of one prompt.
    INCOMPLETE = 2048  # The tool that sent the usage leaves out something that the price depends on. See Withheld.
    INFERRED_VERSION = 4096  # The sender stated no prompt version, and the event's was inferred.
    INFERRED_PROMPT = 8192  # Likewise for the prompt's name.
    ERASED = 16384  # Its tenant was erased, and no repeat may bring an identity back.


# A request with any of these flags counts as estimated.
ESTIMATED_IF = (Flag.MEDIA_TOKENS | Flag.UNREAD_COUNTS | Flag.ASSUMED_TTL | Flag.INCOMPLETE).value


class Usage(Struct, gc=False):
    """One call's usage block, understood."""

    tokens: Tokens
    flags: int  # Bits of Flag, as a plain int because IntFlag arithmetic is too slow for intake.
    unassigned_write: int = 0  # Written tokens whose lifetime the block does not give; not yet part of `tokens`.
    charge: Decimal | None = None  # US dollars, where the response states what it cost.
    model: str = ""  # Only where the block itself names the model: a fallback or an advisor.
    service_tier: str = ""
    region: str = ""
    side_calls: tuple["Usage", ...] = ()  # Calls on other models that the same response bills.
    leftovers: Leftovers | None = None
    media: list[int] | None = None  # See ingest.formats.media.
    lists_media: bool = False  # The block says which of its tokens are text, even if all of them are.
    shows_12h_writes: bool = False  # The block is OpenAI's own kind, which lists any 12-hour writes apart.
    withheld: int = 0  # Bits of Withheld: what the block cannot show, whether or not it matters to this model.
    bad_values: tuple[str, ...] = ()  # Optional fields that were left out because their value cannot be read.


class FormatError(ValueError):
    """A block that cannot be read. `field` is the dotted path to the fault, from the block's root."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(reason)
        self.field = field
        self.reason = reason

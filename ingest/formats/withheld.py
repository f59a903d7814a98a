"""Facts that a price can depend on, and that some tools do not pass on."""

from enum import IntFlag


class Withheld(IntFlag):
    """The values are stored, so they never change. A block's `incomplete` lists them by name, in lower case."""

    COUNTS = 1
    SERVICE_TIER = 2
    FAST_MODE = 4  # Claude's, which its responses state apart from the tier.
    REGION = 8
    TOOL_FEES = 16  # Web searches and the other tools that a provider runs and charges for.


COUNTS, SERVICE_TIER, FAST_MODE, REGION, TOOL_FEES = (fact.value for fact in Withheld)
OPTIONS = SERVICE_TIER | FAST_MODE | REGION | TOOL_FEES
BY_NAME = {name.lower(): fact.value for name, fact in Withheld.__members__.items()}


def names_of(facts: int) -> list[str]:
    return [name for name, fact in BY_NAME.items() if facts & fact]


def facts_in(remark: object) -> int:
    """What a block's `incomplete` says. `true`, or a name that is not known, stands for some count."""
    if not isinstance(remark, list):
        return COUNTS if remark else 0
    return sum({BY_NAME.get(str(name), COUNTS) for name in remark})


def lost_in_summary(provider: str, model: str) -> int:
    """What Claude's own block says, and a framework's summary of it does not."""
    return OPTIONS if provider == "anthropic" else TOOL_FEES if "claude" in model else 0

"""Wording that pages, messages and commands share."""


def counted(count: int, noun: str) -> str:
    """1 request, 1,200 requests. The noun's plural must end in a plain s."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""How numbers are written. Rounding happens here and nowhere earlier; None is unknown and shows as a dash."""

from datetime import timedelta
from decimal import MAX_PREC, ROUND_HALF_UP, Context, Decimal
from functools import cache

from babel.numbers import get_currency_precision, get_currency_symbol
from django.conf import settings

Number = Decimal | int | float
UNKNOWN = "–"
MINUS = "−"
MAGNITUDES = (("T", 10**12), ("B", 10**9), ("M", 10**6), ("k", 10**3))
DURATIONS = (("days", 86_400_000, 2), ("h", 3_600_000, 2), ("min", 60_000, 2), ("s", 1000, 1))
DISPLAY = Context(prec=MAX_PREC, rounding=ROUND_HALF_UP)


def rounded(value: Number, places: int) -> Decimal:
    return Decimal(str(value)).quantize(Decimal(1).scaleb(-places), context=DISPLAY)


def number(value: Number | None, places: int = 0) -> str:
    """12,345"""
    if value is None:
        return UNKNOWN
    return f"{rounded(value, places):z,f}".replace("-", MINUS)


def compact(value: Number | None) -> str:
    """12.3k"""
    if value is None:
        return UNKNOWN
    for suffix, size in MAGNITUDES:
        if abs(float(value)) >= size * 0.99995:  # So that 999,999 is 1M and not 1,000k.
            return number(Decimal(str(value)) / size, 1).removesuffix(".0") + suffix
    return number(value)


def exact(value: Number | None) -> str:
    """Every digit, without trailing zeros."""
    if value is None:
        return UNKNOWN
    return f"{Decimal(str(value)).normalize(DISPLAY):z,f}".replace("-", MINUS)


def percent(ratio: Number | None, places: int = 1) -> str:
    """94.2%. Only none and all are written as 0% and 100%."""
    if ratio is None:
        return UNKNOWN
    step = Decimal(1).scaleb(-places)
    shown = rounded(ratio * 100, places)
    if shown == 0 and ratio:
        return f"{MINUS if ratio < 0 else ''}<{step}%"
    if shown == 100 and ratio < 1:
        return f">{100 - step}%"
    return number(shown, places) + "%"


def duration(value: timedelta | Number | None) -> str:
    """840 ms, 1.2 s, 5 min. A plain number is milliseconds."""
    if value is None:
        return UNKNOWN
    milliseconds = value.total_seconds() * 1000 if isinstance(value, timedelta) else float(value)
    for unit, size, at_least in DURATIONS:
        if abs(milliseconds) >= size * at_least:
            places = 1 if abs(milliseconds) < 10 * size else 0
            return f"{number(milliseconds / size, places).removesuffix('.0')} {unit}"
    return f"{number(milliseconds)} ms"


def money(amount: Number | None, currency: str = "", extra_places: int = 0) -> str:
    """$1,204.50, or <$0.01 for what would round to nothing."""
    if amount is None:
        return UNKNOWN
    symbol, places = currency_style(currency or settings.REPORTING_CURRENCY)
    places += extra_places
    sign = MINUS if amount < 0 else ""
    if amount and not rounded(amount, places):
        return f"{sign}<{symbol}{Decimal(1).scaleb(-places)}"
    return f"{sign}{symbol}{number(rounded(amount, places).copy_abs(), places)}"


def fine_money(amount: Number | None, currency: str = "") -> str:
    """$0.0053, for the price of one request."""
    return money(amount, currency, extra_places=2)


def about(amount: Decimal | None, currency: str = "") -> str:
    """$8,670, $98, $2.03: an estimate, to three significant digits at most, and without cents from $10."""
    if amount is None:
        return UNKNOWN
    _, places = currency_style(currency or settings.REPORTING_CURRENCY)
    digits = 2 if 10 <= abs(amount) < 100 else 3
    estimate = Context(prec=digits, rounding=ROUND_HALF_UP).plus(amount)
    return money(estimate, currency, extra_places=-places if abs(estimate) >= 10 else 0)


def signed_money(amount: Number | None, currency: str = "") -> str:
    """+$12.00, but <$0.01"""
    text = money(amount, currency)
    return text if amount is None or text.startswith("<") else plus(amount) + text


def exact_money(amount: Number | None, currency: str = "") -> str:
    """$72.9261052, $3.00"""
    if amount is None:
        return UNKNOWN
    symbol, places = currency_style(currency or settings.REPORTING_CURRENCY)
    places = max(places, len(exact(amount).partition(".")[2]))
    return f"{MINUS if amount < 0 else ''}{symbol}{number(Decimal(str(amount)).copy_abs(), places)}"


def plus(value: Number) -> str:
    return "+" if value > 0 else ""


@cache
def currency_style(currency: str) -> tuple[str, int]:
    """The symbol and the number of decimal places."""
    symbol = get_currency_symbol(currency, locale="en_US")
    return symbol + "\N{NO-BREAK SPACE}" * symbol[-1].isalpha(), get_currency_precision(currency)


def short_form(value: Number | None, kind: str, currency: str = "") -> str:
    """A value as a page shows it, for any kind of figure."""
    match kind:
        case "money":
            return money(value, currency)
        case "estimate":
            return about(None if value is None else Decimal(value), currency)
        case "count" | "tokens":
            return compact(value)
        case "percent":
            return percent(value)
        case "ms":
            return duration(value)
    return number(value, 2)


def long_form(value: Number | None, kind: str, currency: str = "") -> str:
    """The digits behind the short form, for a tooltip."""
    match kind:
        case "money":
            return exact_money(value, currency)
        case "estimate":
            return f"About {money(value, currency)}"
        case "count" | "tokens":
            return number(value)
        case "percent":
            return percent(value, 4)
        case "ms" if value is not None:
            return f"{number(value)} ms"
    return number(value, 4)

"""Numbers and dates as people spell them. A ValueError here finishes the sentence '"the value" …'."""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation

from dateutil import parser

_UNIT = r"(?:[A-Z]{0,2}[$€£¥₹₩]|USD|EUR|GBP|CNY|元)?"
_NUMBER = re.compile(rf"([-+]?){_UNIT}(-?)([\d.,]+(?:[eE][-+]?\d+)?){_UNIT}")
_GROUPING = str.maketrans("−", "-", " '’")
_TWO_READINGS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_SPELLINGS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?"),
}
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")
_ROUNDED_TIME = re.compile(r"\d([.,]\d{1,6})?[eE]\+\d+")
_COUNTED_TIME = re.compile(r"(\d{5}|\d{10}|\d{13}|\d{16}|\d{19})([.,]\d+)?")
_SERIAL_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001 - a spreadsheet's dates have no zone.
# Far beyond any count or amount, and within what PostgreSQL stores.
_LARGEST_EXPONENT, _SMALLEST_EXPONENT = 17, -60


def _split_number(text: str) -> tuple[str, str] | None:
    """The sign and the digits, without the currency symbol, spaces or accountant's brackets."""
    text = unicodedata.normalize("NFKC", text).translate(_GROUPING)
    match = _NUMBER.fullmatch(f"-{text[1:-1]}" if text.startswith("(") and text.endswith(")") else text)
    return match and ("-" if "-" in match[1] + match[2] else "", match[3])


def _marks_that_fit(digits: str) -> list[str]:
    return [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(digits)]


def decimal_mark_shown(text: str) -> str:
    """The decimal mark that this value proves, or nothing."""
    number = _split_number(text) if "." in text or "," in text else None
    marks = _marks_that_fit(number[1]) if number else []
    return marks[0] if len(marks) == 1 else ""


def parse_number(text: str, decimal_mark: Callable[[], str]) -> Decimal:
    """`decimal_mark` is asked only about values such as 1.234 and 1,234."""
    try:
        plain = text[-4:-3] != "." or not _TWO_READINGS.fullmatch(text)
        number = Decimal(text) if plain else _parse_spelled(text, decimal_mark)
    except InvalidOperation:
        number = _parse_spelled(text, decimal_mark)
    if not number:
        return Decimal(0)  # OpenAI writes 0E-6176.
    if not number.is_finite() or not _SMALLEST_EXPONENT <= number.adjusted() <= _LARGEST_EXPONENT:
        raise ValueError("is not a number in a usable range")
    return number


def _parse_spelled(text: str, decimal_mark: Callable[[], str]) -> Decimal:
    sign, digits = _split_number(text) or ("", "?")
    marks = _marks_that_fit(digits)
    if marks:
        mark = decimal_mark() if _TWO_READINGS.fullmatch(digits) else marks[0]
        try:
            return Decimal(sign + digits.replace("," if mark == "." else ".", "").replace(",", "."))
        except InvalidOperation:
            pass
    raise ValueError("is not a number")


def date_order_shown(text: str) -> str:
    """The order, dmy or mdy, that this value proves, or nothing."""
    match = _NUMERIC_DATE.match(text)
    if not match:
        return ""
    return "dmy" if match[2] == "." or int(match[1]) > 12 else "mdy" if int(match[3]) > 12 else ""


def parse_moment(text: str, date_order: Callable[[], str]) -> datetime:
    """A date with or without a time. The result is naive unless the text fixes a zone."""
    spelled = text if text[4:5] == "-" else _year_first(text, date_order)
    try:
        moment = _parse_count(spelled) or _parse_words(spelled)
    except (ValueError, OverflowError, OSError):
        raise ValueError("is not a date. Write it like 2026-12-31") from None
    if not 1970 <= moment.year < 2200:
        raise ValueError("is not a date between 1970 and 2199")
    return moment


def _year_first(text: str, date_order: Callable[[], str]) -> str:
    if _ROUNDED_TIME.fullmatch(text):
        raise ValueError("is a time that a spreadsheet has rounded. Use the original export")
    if not (match := _NUMERIC_DATE.match(text)):
        return text
    first, second, year = int(match[1]), int(match[3]), f"20{match[4]}"[-4:]
    day_first = first == second or match[2] == "." or date_order() == "dmy"
    day, month = (first, second) if day_first else (second, first)
    return f"{year}-{month:02}-{day:02}{text[match.end() :]}"


def _parse_count(text: str) -> datetime | None:
    """Days as a spreadsheet counts them, or Unix time in seconds or a finer unit."""
    if not (match := _COUNTED_TIME.fullmatch(text)):
        return None
    count, digits = float(text.replace(",", ".")), len(match[1])
    if digits == 5:
        return _SERIAL_EPOCH + timedelta(seconds=round(count * 86_400))
    return datetime.fromtimestamp(count / 10 ** (digits - 10), UTC)


def _parse_words(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        text = re.sub("[年月]", "-", text).replace("日", " ")
    # dateutil fills in what the text leaves out, so a whole date is one that ignores the default.
    first, second = (parser.parse(text, default=_SERIAL_EPOCH + timedelta(days), tzinfos=_zone) for days in (0, 400))
    if first != second:
        raise ValueError(text)
    return first


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(name)  # CST is in Chicago and in Shanghai.
    return offset

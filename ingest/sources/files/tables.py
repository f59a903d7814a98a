"""The rows of a CSV file or worksheet, as flat records with typed values."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

from ingest.sources.files import flat
from ingest.sources.files.json_files import Records, Reject
from ingest.sources.files.options import Options
from ingest.sources.records import NUMBER_FIELDS, Record, decode_json
from ingest.tables import Ambiguous, Member, Row, Table, TableError, column_key, find_tables
from ingest.usage.decoding import FIELDS

JSON_COLUMNS = ("usage", "response", "tokens", "segments", "response_cache")
NAMES = {column_key(name): name for name in (*FIELDS, *flat.ALIASES, *flat.COUNTS, "subagent")}
NAMES |= {column_key(f"tokens.{name}"): name for name in ("input", "cache_read", "cache_write", "output")}
USAGE_KEYS = frozenset(key for key, name in NAMES.items() if name in (*flat.COUNTS, "usage", "response"))


class Column(NamedTuple):
    heading: str
    name: str
    read: Callable[[Row, str], Any]
    parents: Sequence[str] = ()  # `usage.input_tokens` is a path.


def usage_tables(member: Member, options: Options) -> Iterator[Table]:
    def is_header(keys: set[str]) -> bool:
        return len(keys) > 1 and any(key in USAGE_KEYS or (key.startswith("usage") and "tokens" in key) for key in keys)

    return find_tables(member, is_header, date_order=options.date_order)


def read_rows(table: Table, member: Member, options: Options, reject: Reject) -> Records:
    columns = [_column(heading, options) for heading in _headings(table)]
    counts_end = max(position for position, key in enumerate(table.keys, 1) if key in USAGE_KEYS or "tokens" in key)

    def reject_row(line: int, error: TableError) -> None:
        reject(line, str(error).partition(": ")[2])

    full_width = len(table.header)  # Unless the file's writer leaves out empty cells at the end of a row.
    for row, following in pairwise(chain(table.rows(reject_row), [None])):
        assert row
        try:
            if row.width < (counts_end if following else full_width) and not member.is_workbook:
                raise row.error(f"the row is cut off: it has {row.width} of {len(table.header)} cells")
            full_width = min(full_width, row.width)
            yield row.line, _record(row, columns)
        except Ambiguous:
            raise
        except TableError as error:
            reject_row(row.line, error)


def _headings(table: Table) -> list[str]:
    """Beside a column whose name is plain, one with a vaguer name holds something else: text, a total or a duration."""
    names = {NAMES.get(key) for key in table.keys}
    vague = {"input", "output", *flat.BLOCKS} if names & {"input_tokens", "prompt_tokens"} else set()
    vague |= {"time", "date"} if names & {"timestamp", "ts"} else set()
    return [heading for heading, key in zip(table.header, table.keys, strict=True) if key and key not in vague]


def _column(heading: str, options: Options) -> Column:
    name = NAMES.get(column_key(heading))
    if name is None:
        *parents, name = (heading if heading[0].islower() else heading.lower()).split(".")
        if not parents or parents[0] not in JSON_COLUMNS:
            return Column(heading, heading, Row.text)
        is_count = parents[0] == "tokens" or "token" in name.lower()
        return Column(heading, name, Row.integer if is_count else Row.text, parents)
    if flat.ALIASES.get(name, name) == "timestamp":
        return Column(heading, name, partial(_moment, options=options))
    if name in flat.COUNTS or name == "prefix_tokens":
        return Column(heading, name, Row.integer)
    return Column(heading, name, _json if name in JSON_COLUMNS else _float if name in NUMBER_FIELDS else Row.text)


def _record(row: Row, columns: list[Column]) -> Record:
    record: Record = {}
    for heading, name, read, parents in columns:
        if (value := read(row, heading)) is None or value == "":
            continue
        owner = record
        for parent in parents:
            owner = owner.setdefault(parent, {})
            if not isinstance(owner, dict):
                raise row.error(f"{parent} is given twice")
        owner[name] = value
    return record


def _moment(row: Row, column: str, options: Options) -> datetime | None:
    moment = row.moment(column, options.zone)  # type: ignore[arg-type]
    if moment and not moment.tzinfo:
        raise row.error(f'{column} "{row.text(column)}" has no time zone. State one, as in --zone UTC', Ambiguous)
    return moment


def _float(row: Row, column: str) -> float | None:
    number = row.decimal(column)
    return None if number is None else float(number)


def _json(row: Row, column: str) -> Record | None:
    try:
        return decode_json(text.encode()) if (text := row.text(column)) else None
    except ValueError:
        raise row.error(f"{column} is not a JSON object") from None

"""The rows of a CSV file or worksheet, as flat records with typed values."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

from ingest.sources.files import cursor, flat, langfuse
from ingest.sources.files.counts import is_count_name
from ingest.sources.files.empty_cells import EmptyCells
from ingest.sources.files.json_files import Records, Reject
from ingest.sources.files.options import Options
from ingest.sources.files.row_ids import LATER_DIMENSIONS, aside_of
from ingest.sources.litellm import spend_logs
from ingest.sources.records import NUMBER_FIELDS, Record, decode_json
from ingest.tables import Ambiguous, Member, Row, Table, TableError, column_key, find_tables
from ingest.usage.parsing import FIELDS

JSON_COLUMNS = ("usage", "response", "tokens", "segments", "response_cache")
NAMES = {column_key(name): name for name in (*FIELDS, *flat.ALIASES, *flat.COUNTS, "subagent")}
NAMES = {key: name for key, name in NAMES.items() if key not in LATER_DIMENSIONS}
NAMES |= {column_key(f"tokens.{name}"): name for name in ("input", "cache_read", "cache_write", "output")}
USAGE_KEYS = frozenset(key for key, name in NAMES.items() if name in (*flat.COUNTS, "usage", "response"))
TIME_NAMES = frozenset({"timestamp", *(name for name, field in flat.ALIASES.items() if field == "timestamp")})
GROUPED_BY_DOT = re.compile(r"[1-9]\d{0,2}\.\d{3}")
# A bad value in one of these costs only that value.
OPTIONAL = frozenset({*NUMBER_FIELDS, "segments"})
# Other tools' exports, in UTC. Each names its REQUIRED_COLUMNS, TIMES, COUNT_COLUMNS and TEXT_COLUMNS.
EXPORTS: tuple[Any, ...] = (spend_logs, langfuse, cursor)


class Column(NamedTuple):
    heading: str
    name: str
    read: Callable[[Row, str], Any]
    parents: Sequence[str] = ()  # `usage.input_tokens` is a path.


def usage_tables(member: Member, options: Options) -> Iterator[Table]:
    def is_header(keys: set[str]) -> bool:
        if _export_with(keys):
            return True
        return len(keys) > 1 and any(key in USAGE_KEYS or (key.startswith("usage") and "tokens" in key) for key in keys)

    return find_tables(member, is_header, date_order=options.date_order, decimal_mark=options.decimal_mark)


def read_rows(table: Table, member: Member, options: Options, reject: Reject, notes: Counter[str]) -> Records:
    if export := _export_with(set(table.keys)):
        columns, empty_cells = _export_columns(table, export), None
        blank = dict.fromkeys(export.REQUIRED_COLUMNS)  # So that a row with an empty cell is still recognised.
        counts_end = max(table.position(name) or 0 for name in (*export.REQUIRED_COLUMNS, *export.COUNT_COLUMNS)) + 1
    else:
        columns, blank = [_column(heading, options) for heading in _headings(table)], {}
        empty_cells = EmptyCells([column.heading for column in columns], options.labels)
        counts_end = max(place for place, key in enumerate(table.keys, 1) if key in USAGE_KEYS or "tokens" in key)

    def reject_row(line: int, error: TableError) -> None:
        reject(line, str(error).partition(": ")[2])

    full_width = len(table.header)  # Unless the file's writer leaves out empty cells at the end of a row.
    for row, following in pairwise(chain(table.rows(reject_row), [None])):
        assert row
        try:
            if row.width < (counts_end if following else full_width) and not member.is_workbook:
                raise row.error(f"the row is cut off: it has {row.width} of {len(table.header)} cells")
            full_width = min(full_width, row.width)
            record = blank | _record(row, columns, notes)
            if empty_cells:
                empty_cells.check(row, record)
            yield row.line, record
        except Ambiguous:
            raise
        except TableError as error:
            reject_row(row.line, error)


def _export_with(keys: set[str]) -> Any:
    return next((export for export in EXPORTS if keys >= set(map(column_key, export.REQUIRED_COLUMNS))), None)


def _export_columns(table: Table, export: Any) -> list[Column]:
    readers: dict[str, Callable[[Row, str], Any]] = dict.fromkeys(export.TEXT_COLUMNS, Row.text)
    readers |= dict.fromkeys(export.COUNT_COLUMNS, _count)
    readers |= dict.fromkeys(export.TIMES, partial(Row.moment, zone=UTC))
    known = set(map(column_key, readers))
    readers |= {name: Row.text for name in table.header if column_key(name) not in known and is_count_name(name)}
    return [Column(name, name, read) for name, read in readers.items() if name in table]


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
        return Column(heading, name, _count if is_count else Row.text, parents)
    if name in TIME_NAMES:
        return Column(heading, name, partial(_moment, options=options))
    if name in flat.COUNTS or name == "prefix_tokens":
        return Column(heading, name, _count)
    return Column(heading, name, _json if name in JSON_COLUMNS else _float if name in NUMBER_FIELDS else Row.text)


def _record(row: Row, columns: list[Column], notes: Counter[str]) -> Record:
    record: Record = {}
    for heading, name, read, parents in columns:
        try:
            value = read(row, heading)
        except TableError:
            if name not in OPTIONAL:
                raise
            value, aside_of(record).lost_a_value = None, True
            notes[f"a value of {heading[:60]} that could not be read, which is left out"] += 1
        if value is None or value == "":
            if name in TIME_NAMES and not parents:
                aside_of(record).lost_its_time = True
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


def _count(row: Row, column: str) -> int | None:
    """In a file with commas between its cells, a dot is usually the decimal mark. But that would make 1.000 a 1."""
    text = row.text(column)
    if text.isdecimal() and len(text) < 18:
        return int(text)
    if GROUPED_BY_DOT.fullmatch(text):
        mark = row.table.proved_mark(column)
        if not mark or (mark == "." and not text.endswith("000")):
            problem = f'{column} "{text}" may have a decimal mark or a thousands separator'
            advice = "If the dot separates thousands, state the decimal mark, as in --decimal-mark comma"
            raise row.error(f"{problem}. {advice}", TableError if mark else Ambiguous)
    return row.integer(column)


def _float(row: Row, column: str) -> float | None:
    number = row.decimal(column)
    return None if number is None else float(number)


def _json(row: Row, column: str) -> Record | None:
    try:
        return decode_json(text.encode()) if (text := row.text(column)) else None
    except ValueError:
        raise row.error(f"{column} is not a JSON object") from None

"""A statement as a file."""

from collections.abc import Callable
from decimal import Decimal
from io import BytesIO
from typing import Any

from django.http import FileResponse, HttpResponseBase

from dashboard.finance.models import Close
from dashboard.finance.statement import Statement
from dashboard.finance.tables import Row, statement_tables
from dashboard.reports.export import csv_response
from ingest.api import to_json

WIDEST_COLUMN = 70
MONEY = "#,##0.00"
PERCENT = "0.00%"
EVERY_DIGIT = "0.00##########"


def columns_of(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def as_csv(statement: Statement, close: Close | None, name: str) -> HttpResponseBase:
    """One rectangular table, so that it can be filtered by section and read by a program."""
    tables = statement_tables(statement, close)
    rows = [{"section": section} | row for section, table in tables.items() for row in table]
    columns = columns_of(rows)
    return csv_response(name, [columns, *([row.get(column) for column in columns] for row in rows)])


def as_workbook(statement: Statement, close: Close | None, name: str) -> HttpResponseBase:
    from openpyxl import Workbook  # Slow to load, and rarely needed.

    workbook = Workbook()
    workbook.remove(workbook.worksheets[0])
    for title, rows in statement_tables(statement, close).items():
        _fill(workbook.create_sheet(title), rows)
    workbook.save(file := BytesIO())
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=name)


def _fill(sheet: Any, rows: list[Row]) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font

    sheet.freeze_panes = "A2"
    for position, column in enumerate(columns_of(rows), start=1):
        heading = sheet.cell(1, position, column.replace("_", " ").capitalize())
        heading.font, width = Font(bold=True), len(column)
        for number, row in enumerate(rows, start=2):
            if (value := row.get(column)) is None:
                continue
            cell = sheet.cell(number, position)
            if isinstance(value, str) and column in ("events", "bill_lines"):
                cell.value, cell.hyperlink, cell.style = "Open", value, "Hyperlink"
            elif isinstance(value, str):
                cell.value = ILLEGAL_CHARACTERS_RE.sub("", value)
                cell.data_type = "s"  # Text that starts with = would otherwise be stored as a formula.
            else:
                cell.value = value
            if isinstance(value, Decimal):
                cell.number_format = EVERY_DIGIT if column.endswith("rate") else MONEY
            elif isinstance(value, float):  # An amount of money is never a float.
                cell.number_format = PERCENT
            width = max(width, 12 if isinstance(value, Decimal | float) else len(str(cell.value)))
        sheet.column_dimensions[heading.column_letter].width = min(width, WIDEST_COLUMN) + 2


def as_json(statement: Statement, close: Close | None, name: str) -> HttpResponseBase:
    """For a closed month, the very bytes whose SHA-256 was signed."""
    content = close.content.encode() if close else to_json(statement)
    return FileResponse(BytesIO(content), as_attachment=True, filename=name)


EXPORTS: dict[str, Callable[[Statement, Close | None, str], HttpResponseBase]] = {
    "csv": as_csv,
    "xlsx": as_workbook,
    "json": as_json,
}


def export(statement: Statement, close: Close | None, extension: str) -> HttpResponseBase:
    state = f"revision-{close.revision}" if close else "draft"
    return EXPORTS[extension](statement, close, f"statement-{statement.figures.month:%Y-%m}-{state}.{extension}")

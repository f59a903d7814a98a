"""A report as a table for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dashboard.pages.components import NOT_SET
from dashboard.pages.usage.coverage import GAPS
from dashboard.reports import numbers
from dashboard.reports.figures import FIGURES
from dashboard.reports.query import UsageQuery
from dashboard.reports.report import Report, Row, period_name
from ingest import calendar

COLUMNS = {
    "requests": "Requests",
    "hit_rate": "Hit rate",
    "cold_write_ratio": "Cold writes",
    "cost": "Cost",
    "savings": "Net savings",
    "savings_per_1k_requests": "Saved per 1k",
}
NEVER_WRAP = 10_000  # Columns. A figure that is cut short would be wrong.


def report_text(query: UsageQuery, report: Report) -> str:
    if not report.totals["requests"]:
        return "No requests match. `cacheledger import PATH` adds some."
    console = Console(width=NEVER_WRAP, color_system=None)
    with console.capture() as capture:
        console.print(_table(query, report))
    first, last = calendar.day_of(report.start), calendar.day_of(report.end - calendar.INSTANT)
    caveats = [f"Requests {why}: {report.totals[name]:,}" for name, why, _ in GAPS if report.totals[name]]
    without_caching = numbers.money(report.totals["baseline_cost"], report.currency)
    lines = [f"{first} to {last}", "", capture.get(), f"Cost without caching: {without_caching}"]
    return "\n".join([*lines, *caveats, *report.missing_rates])


def _table(query: UsageQuery, report: Report) -> Table:
    table = Table(box=box.SIMPLE, show_edge=False, pad_edge=False, show_footer=True)
    headings = [name for name in (query.interval, *query.group_by) if name]
    for position, name in enumerate(headings):
        table.add_column(name.replace("_", " ").capitalize(), "" if position else "Total")
    for heading, total in zip(COLUMNS.values(), _figures(report.totals, report.currency), strict=True):
        table.add_column(heading, total, justify="right")
    rows = report.rows if query.interval else sorted(report.rows, key=lambda row: row["cost"] or 0, reverse=True)
    for row in rows:
        labels = [period_name(row["period"], query.interval)] if query.interval else []
        labels += [row[name] for name in query.group_by]
        table.add_row(*map(_label, labels), *_figures(row, report.currency))
    return table


def _figures(row: Row, currency: str) -> list[str]:
    kinds = {name: FIGURES[name].kind for name in COLUMNS}
    return [
        numbers.number(row[name]) if kind == "count" else numbers.short_form(row[name], kind, currency)
        for name, kind in kinds.items()
    ]


def _label(value: str | None) -> Text:
    """A label is the sender's text, so it is neither markup nor a control sequence."""
    return Text(NOT_SET if not value else value if value.isprintable() else ascii(value))

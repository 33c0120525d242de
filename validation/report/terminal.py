"""Results in the terminal: the verdict, a short table, and what went wrong."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from validation import wording
from validation.content import Table
from validation.report.text import FAMILY_COLUMNS, family_rows, troubles
from validation.results import Results

COLOURS = {
    "pass": "green",
    "FAIL": "bold red",
    "fail": "bold red",
    "inconclusive": "yellow",
    "finding": "blue",
}
MOST_TROUBLES = 6


def console() -> Console:
    """On standard output. Users' text is never read as markup, and a pipe gets whole lines."""
    made = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    made.width = made.width if made.is_terminal else 200
    return made


def show_table(table: Table) -> None:
    """Print a table, with statuses in colour."""
    shown = RichTable(*table.columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in table.rows:
        shown.add_row(*(Text(text, COLOURS.get(text, "")) for text in map(wording.number, row)))
    console().print(*filter(None, [table.title, shown]), soft_wrap=False)
    console().print()


def show(results: Results, by_family: bool = True) -> None:
    """Print a run, with a row for each family of checks if asked, and end on its verdict."""
    out = console()
    out.print(results.subject)
    for notice in results.notices:
        out.print(f"Note: {notice}", style="yellow")
    out.print()
    if results.checks and by_family:
        show_table(Table("", FAMILY_COLUMNS, tuple(family_rows(results))))
    for table in results.summary_tables:
        show_table(table)
    wrong = troubles(results)
    for check in wrong[:MOST_TROUBLES]:
        out.print(f"{wording.status_name(check)} {wording.outcome(check)}")
    if len(wrong) > MOST_TROUBLES:
        out.print(f"... and {len(wrong) - MOST_TROUBLES} more.")
    out.print(results.sentence, style=COLOURS[results.verdict] if results.checks else "")

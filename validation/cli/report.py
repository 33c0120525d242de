"""Render a run's report again from its stored results."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "run", metavar="RUN_FOLDER", help="what `validate`, `calibrate` or `reproduce` wrote"
    )


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    from lisa_noise.files import replacing
    from validation.report.folder import REPORT, check_report
    from validation.report.html import render
    from validation.results import read_results
    from validation.suite import page as suite_page

    folder = Path(typed["run"])
    results = read_results(folder)
    check_report(folder, results.title)
    page = suite_page.render(results) if "scenarios" in results.data else render(results)
    with replacing(folder / REPORT) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    print(f"Report: {folder / REPORT}")
    return 0

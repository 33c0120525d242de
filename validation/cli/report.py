"""Render a run's report again from its stored results."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN_FOLDER", help="what `validate`, `calibrate` or `reproduce` wrote"
    )


def run(typed: dict[str, Any]) -> int:
    from lisa_noise.files import replacing
    from validation.report.folder import REPORT
    from validation.report.html import render
    from validation.results import read_results

    folder = Path(typed["run"])
    page = render(read_results(folder))
    with replacing(folder / REPORT) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    print(f"Report: {folder / REPORT}")
    return 0

"""Accept a passing run as the baseline that later runs are compared with."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("run", metavar="RUN_FOLDER", help="what `validate` wrote")
    parser.add_argument("--out", metavar="FILE.json", required=True, help="the file to write")
    parser.add_argument(
        "--reason", metavar="TEXT", required=True, help="why this run is the one to keep to"
    )


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    from validation.baselines.file import accept, write_baseline
    from validation.cli.outputs import output_file

    folder = Path(typed["run"])
    baseline = accept(folder, typed["reason"])
    out = output_file(typed["out"], folder / "results.json", folder / "plots.json")
    write_baseline(baseline, out)
    print(f"Baseline: {out}")
    return 0

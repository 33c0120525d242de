"""Accept a passing run as the baseline that later runs are compared with."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN_FOLDER", help="what `validate` wrote")
    parser.add_argument("--out", metavar="FILE.json", required=True, help="the file to write")
    parser.add_argument(
        "--reason", metavar="TEXT", required=True, help="why this run is the one to keep to"
    )


def run(typed: dict[str, Any]) -> int:
    from validation.baselines.file import accept, write_baseline
    from validation.cli.shared import output_file

    folder = Path(typed["run"])
    baseline = accept(folder, typed["reason"])
    out = output_file(typed, str(folder / "results.json"), str(folder / "plots.json"))
    write_baseline(baseline, out)
    print(f"Baseline: {out}")
    return 0

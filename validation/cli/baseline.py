"""Accept a run, or a suite, as the baseline that later ones are compared with."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("run", metavar="RUN_FOLDER", help="what `validate` wrote")
    add("--out", metavar="FILE.json", required=True, help="the file to write")
    add("--reason", metavar="TEXT", required=True, help="why this run is the one to keep to")
    add(
        "--known-failures",
        action="store_true",
        help="accept a run that failed: later ones fail only on a new failure or a worse score",
    )


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    from validation.baselines.file import accept, write_baseline
    from validation.cli.outputs import output_file

    folder = Path(typed["run"])
    baseline = accept(folder, typed["reason"], typed.get("known_failures", False))
    out = output_file(typed["out"], folder / "results.json", folder / "plots.json")
    write_baseline(baseline, out)
    print(f"Baseline: {out}")
    return 0

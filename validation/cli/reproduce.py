"""Run the paper's analysis, and test each of its claims."""

from argparse import ArgumentParser
from typing import Any

from validation.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "--paper", action="store_true", help="full fidelity and every segment, which takes hours"
    )
    parser.add_argument("--out", metavar="FOLDER", help="for the report (reports/reproduce)")
    arguments.add_config(parser)
    arguments.add_orbits(parser)


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    from validation.cli import shared
    from validation.report.folder import check_folder, write_run
    from validation.reproduce import run as reproduce
    from validation.reproduce.settings import ReproduceSettings
    from validation.settings import config

    options = shared.options(typed, ReproduceSettings)
    settings = config.build(ReproduceSettings, options)
    out = check_folder(options.get("out", "reports/reproduce"), "The paper, reproduced")
    results = reproduce(settings, out)
    return shared.finish(results, write_run(out, results))

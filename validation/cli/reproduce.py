"""Run the paper's analysis, and test each of its claims."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from validation.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--paper", action="store_true", help="full fidelity and every segment, which takes hours"
    )
    parser.add_argument("--out", metavar="FOLDER", help="for the report (reports/reproduce)")
    arguments.add_config(parser)
    arguments.add_orbits(parser)


def run(typed: dict[str, Any]) -> int:
    from validation.cli import shared
    from validation.report.folder import check_folder
    from validation.reproduce import run as reproduce
    from validation.reproduce.settings import ReproduceSettings
    from validation.settings import config

    options = shared.options(typed, ReproduceSettings)
    settings = config.build(ReproduceSettings, options)
    out = check_folder(Path(options.get("out", "reports/reproduce")))
    return shared.finish(out, reproduce(settings, out))

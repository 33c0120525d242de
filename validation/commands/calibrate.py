"""Measure the checks' false alarms and power, and the bands' coverage, over many realisations."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from validation.commands import arguments


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, metavar="N", help="realisations (100)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster (a local one, on 127.0.0.1)")
    parser.add_argument("--out", metavar="FOLDER", help="run again with the same one to resume (reports/calibration)")
    arguments.add_config(parser)
    arguments.add_orbits(parser)


def run(typed: dict[str, Any]) -> int:
    from validation import calibration, config
    from validation.calibration.settings import CalibrationSettings
    from validation.commands import shared
    from validation.folder import check_folder

    options = shared.options(typed, CalibrationSettings)
    settings = config.build(CalibrationSettings, options)
    out = check_folder(Path(options.get("out", "reports/calibration")))
    return shared.finish(out, calibration.run(settings, out))

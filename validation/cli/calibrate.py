"""Measure the checks' false alarms and power, and the bands' coverage, over many realisations."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from validation.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.epilog = (
        f"Here the defaults are --fidelity spectral and --sampler laplace. {parser.epilog}"
    )
    parser.add_argument(
        "--runs", type=int, metavar="N", help="realisations, each with its own epoch and seed (100)"
    )
    parser.add_argument(
        "--thorough", type=int, metavar="N", help="further ones through lisainstrument and NUTS (0)"
    )
    parser.add_argument(
        "--unequal", type=int, metavar="N", help="further ones with unequal link noises (0)"
    )
    parser.add_argument(
        "--power-runs", type=int, metavar="N", help="how many of --runs get the planted faults (20)"
    )
    parser.add_argument(
        "--last-start-day",
        type=float,
        metavar="DAY",
        help="epochs run from --start-day to here (all)",
    )
    parser.add_argument(
        "--estimator",
        metavar="FILE.py:FUNCTION",
        help="calibrate this, or a built-in estimator (our own fit)",
    )
    parser.add_argument(
        "--out",
        metavar="FOLDER",
        help="run again with the same one to resume (reports/calibration)",
    )
    arguments.add_config(parser)
    arguments.add_cluster(parser)
    arguments.add_scenario(parser)
    arguments.add_fit(parser)


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    from validation.calibration import campaign
    from validation.cli import shared
    from validation.report.folder import write_run

    options = shared.options(typed, *campaign.SETTINGS)
    out = Path(options.get("out", "reports/calibration"))
    results = campaign.run(options, out)
    return shared.finish(results, write_run(out, results))

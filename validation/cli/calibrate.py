"""Measure the checks' false alarms and power, and the bands' coverage, over many realisations."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from validation.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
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
        "--scheduler", metavar="ADDRESS", help="of a Dask cluster (a local one, on 127.0.0.1)"
    )
    parser.add_argument(
        "--workers", type=int, metavar="N", help="of the local cluster (one per core)"
    )
    parser.add_argument(
        "--out",
        metavar="FOLDER",
        help="run again with the same one to resume (reports/calibration)",
    )
    arguments.add_config(parser)
    arguments.add_scenario(parser)
    arguments.add_fit(parser)


def run(typed: dict[str, Any]) -> int:
    from validation.calibration import campaign
    from validation.cli import shared

    options = shared.options(typed, *campaign.SETTINGS)
    out = Path(options.get("out", "reports/calibration"))
    return shared.finish(out, campaign.run(options, out))

"""Fit simulated or given data, check the fit, and write a report."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from lisa_noise.errors import InputError
from validation.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "data", nargs="?", metavar="DATA", help="a data file; without one, data are simulated"
    )
    parser.add_argument(
        "--out", metavar="FOLDER", help="for the report and the results (reports/latest)"
    )
    parser.add_argument(
        "--quick", action="store_true", help="spectral data, the laplace sampler and --no-compare"
    )
    parser.add_argument(
        "--no-compare", action="store_true", help="do not fit the paper's model beside ours"
    )
    parser.add_argument(
        "--estimator",
        action="append",
        metavar="FILE.py:FUNCTION",
        help="judge this, or one of matrix, akima, welch and parametric; repeat it to rank others beside the first",
    )
    parser.add_argument(
        "--fit", metavar="FILE", help="judge a stored fit, or a Mojito noise estimate"
    )
    parser.add_argument(
        "--baseline", metavar="FILE.json", help="run its scenario, and compare with it"
    )
    arguments.add_config(parser)
    arguments.add_scenario(parser)
    arguments.add_data(parser)
    arguments.add_fit(parser)


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    from validation.cli import shared

    options = shared.pipeline_options(typed)
    if "data" in options and (idle := [name for name in arguments.SCENARIO if name in typed]):
        raise InputError(
            f"--{idle[0].replace('_', '-')} sets up a simulation, but the data come from {options['data']}. "
            "Leave it out; --start and --stop pick days from a file."
        )
    out = Path(options.pop("out", "reports/latest"))

    from validation.report.folder import check_folder, write_run
    from validation.request import resolve

    request = resolve(options)
    check_folder(out, fits=request.fit_names)

    from validation.run import run as run_request

    done = run_request(request)
    return shared.finish(done, write_run(out, done, done.files))

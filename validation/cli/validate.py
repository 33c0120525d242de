"""Fit simulated or given data, check the fit, and write a report."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from lisa_noise.errors import InputError
from validation.cli import arguments

SUITE_ONLY = ("only", "workers", "scheduler")


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA", help="a data file; without one, data are simulated")
    add("--out", metavar="FOLDER", help="for the report and the results (reports/latest)")
    add("--quick", action="store_true", help="spectral data, the laplace sampler and --no-compare")
    add("--no-compare", action="store_true", help="do not fit the paper's model beside ours")
    add(
        "--estimator",
        action="append",
        metavar="FILE.py:FUNCTION",
        help="judge this, or one of matrix, instrument, akima, welch and parametric; repeat it to "
        "rank others beside the first",
    )
    add("--fit", metavar="FILE", help="judge a stored fit, or a Mojito noise estimate")
    add("--baseline", metavar="FILE.json", help="run its scenario, and compare with it")
    arguments.add_config(parser)
    add = parser.add_argument_group("suite").add_argument
    add("--suite", metavar="standard|FILE.toml", help="run each scenario of a suite")
    add("--only", metavar="NAME,NAME", help="just these of its scenarios")
    arguments.add_cluster(parser)
    arguments.add_scenario(parser)
    arguments.add_data(parser)
    arguments.add_fit(parser)


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    from validation.cli import shared

    options = shared.pipeline_options(typed)
    _refuse_idle(typed, options)
    out = Path(options.pop("out", "reports/latest"))
    from validation.report.folder import REPORT, check_folder, write_run

    if "suite" in options:
        from validation.suite.running import run_suite

        return shared.finish(run_suite(options, out=out), out / REPORT, by_family=False)

    from validation.request import resolve
    from validation.run import run as run_request

    request = resolve({key: value for key, value in options.items() if key not in SUITE_ONLY})
    check_folder(out, fits=request.fit_names)
    results = run_request(request)
    return shared.finish(results, write_run(out, results, results.files))


def _refuse_idle(typed: dict[str, Any], options: dict[str, Any]) -> None:
    """Refuse a typed option that this run would ignore. A settings file may serve other runs."""
    for name in typed:
        if name in SUITE_ONLY and "suite" not in options:
            raise InputError(f"--{name} is for a suite, but none was named. Add --suite standard.")
        idle = name in arguments.SIMULATION_ONLY or (name == "tdi" and "orbits" not in options)
        if idle and "data" in options:
            raise InputError(
                f"--{name.replace('_', '-')} sets up a simulation, but the data come from "
                f"{options['data']}. Leave it out; --start and --stop pick days from a file."
            )

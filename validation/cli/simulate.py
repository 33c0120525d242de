"""Simulate noise-only X, Y and Z into a Mojito L1 file."""

from argparse import ArgumentParser
from typing import Any

from validation.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="FILE.h5", help="the file to write")
    arguments.add_config(parser)
    arguments.add_scenario(parser)


def run(typed: dict[str, Any]) -> int:
    import simulate
    from validation.cli import shared
    from validation.settings import config

    options = shared.pipeline_options(typed)
    scenario = config.build(simulate.Scenario, options)
    if "fmax" in options:
        scenario = scenario.for_band(float(options["fmax"]))
    out = shared.output_file(options)
    plan = simulate.write(scenario, out)
    shared.write_settings(out, plan.scenario)
    for notice in plan.notices:
        print(f"Note: {notice}")
    print(f"Data: {out}")
    return 0

"""Simulate noise-only X, Y and Z into a Mojito L1 file."""

from argparse import ArgumentParser
from typing import Any

from validation.cli import arguments


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("--out", metavar="FILE.h5", help="the file to write")
    arguments.add_config(parser)
    arguments.add_scenario(parser)


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    import simulate
    from lisa_noise.files import SIMULATION, replacing
    from validation.cli import outputs, shared
    from validation.settings import config

    options = shared.pipeline_options(typed)
    scenario = config.build(simulate.Scenario, options)
    if "fmax" in options:
        scenario = scenario.for_band(float(options["fmax"]))
    out = outputs.output_file(options.get("out"), typed.get("config"))
    outputs.check_outputs(out, [out], SIMULATION, typed)

    plan = simulate.write(scenario, out)
    with replacing(outputs.settings_path(out)) as scratch:
        scratch.write_bytes(outputs.settings_text([out], plan.scenario))
    for notice in plan.notices:
        print(f"Note: {notice}")
    injected = plan.injected
    events = {name: getattr(injected, name) for name in ("glitches", "gaps", "steps", "drifts")}
    events["glitches"] += injected.kicks
    for name, items in events.items():
        if items:
            print(f"Injected {name}: {len(items):,}")
    print(f"Data: {out}")
    return 0

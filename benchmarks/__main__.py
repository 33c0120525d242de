"""Print the tables of docs/performance.md. Run it on an idle machine: `make benchmark`."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import estimators, interfaces

PARTS = ("estimators", "interfaces", "simulation")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--peer",
        type=Path,
        default=Path(".tools/peer/bin/python"),
        help="a Python with logpsplinepsd",
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--days", nargs="+", type=float, default=[1, 7, 70], help="record lengths for `interfaces`"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "estimators" in options.only:
            print(estimators.run(Path(scratch), options.peer, options.seed), flush=True)
        if "interfaces" in options.only:
            print(interfaces.run(Path(scratch), options.days, options.seed), flush=True)
        if "simulation" in options.only:
            print(interfaces.simulation())


main()

"""Print the tables of docs/results.md. Run it on an idle machine: `make benchmark`."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import estimators, interfaces, releases, suite

PARTS = ("estimators", "suite", "releases", "interfaces", "simulation")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--seed", type=int, default=0)
    add("--peer", default=".tools/peer/bin/python", help="a Python with logpsplinepsd")

    add = parser.add_argument_group("suite").add_argument
    add("--suite", default="standard", help="or a TOML file")
    add("--estimators", nargs="+", choices=suite.ESTIMATORS, default=list(suite.ESTIMATORS))
    add("--out", type=Path, default=Path("reports/benchmark"), help="for each estimator's pages")

    add = parser.add_argument_group("releases").add_argument
    add("--old", type=Path, help="a checkout of release 0.2.0 (one is made from git)")
    add("--rows", nargs="+", choices=releases.ROWS, default=list(releases.ROWS))
    add("--inputs", type=int, default=10, help="for each row")

    add = parser.add_argument_group("interfaces").add_argument
    add("--days", nargs="+", type=float, default=[1, 7, 365], help="lengths of the records")
    return parser.parse_args()


def _run(part: str, folder: Path, options: argparse.Namespace) -> str:
    match part:
        case "estimators":
            return estimators.run(folder, options.seed)
        case "suite":
            return suite.run(options.out.resolve(), options.suite, options.seed, options.estimators)
        case "releases":
            old = options.old and options.old.resolve()
            return releases.run(folder, old, options.rows, options.inputs, options.seed)
        case "interfaces":
            return interfaces.run(folder, options.days, options.seed)
    return interfaces.simulation()


def main() -> None:
    options = _options()
    os.environ["LOGPSPLINE_PYTHON"] = str(Path(options.peer).absolute())
    for part in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            print(_run(part, Path(scratch), options), flush=True)


if __name__ == "__main__":
    main()

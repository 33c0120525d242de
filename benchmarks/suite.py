"""The standard suite for five estimators, as one table of scenarios against estimators."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measure import COMMAND, measure, number, table

ESTIMATORS = {
    "Welch": "welch",
    "Akima": "akima",
    "LogPSplinePSD": f"{Path(__file__).with_name('logpspline.py')}:estimate",
    "Matrix": "matrix",
    "Instrument": "instrument",
}
LEGEND = (
    "Each cell gives the KL [nats], and in brackets the fit's wall time [s]. The lowest KL of a "
    "row is bold. F marks a failed validation, and ? an inconclusive one.\n"
)


def run(out: Path, suite: str, seed: int, names: Sequence[str] = tuple(ESTIMATORS)) -> str:
    """Each estimator's pages stay in a folder of `out`."""
    found = {}
    for name in names:
        print(f"The suite {suite} for {name}", file=sys.stderr, flush=True)
        options = "--suite", suite, "--estimator", ESTIMATORS[name], "--seed", seed
        measure(*COMMAND, "validate", "--quick", *options, "--out", out / name)
        found[name] = json.loads((out / name / "results.json").read_text())["data"]["scenarios"]
    rows = []
    for scenario in found[names[0]]:
        results = [found[name][scenario] for name in names]
        lowest = min((each["kl"] for each in results if each.get("kl") is not None), default=None)
        rows.append((scenario, *(_cell(each, lowest) for each in results)))
    title = f"The suite {suite}, with --quick and seed {seed}"
    return f"{table(title, ('Scenario', *names), rows)}\n{LEGEND}"


def _cell(result: dict, lowest: float | None) -> str:
    mark = {"pass": "", "fail": " F", "inconclusive": " ?"}[result["verdict"]]
    if result.get("kl") is None:
        return f"no finite KL{mark}" if "kl" in result else "refused"
    bold = "**" if result["kl"] == lowest else ""
    return f"{bold}{number(result['kl'])}{bold} ({number(result['fit_seconds'])}){mark}"

"""Every path through a week's fit, timed beside release 0.2.0 on the same varied inputs."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.signal

import simulate
from benchmarks.measure import COMMAND, ROOT, measure, table

OLD_COMMIT = "6688cfe"  # release 0.2.0
# On ESA's trailing orbits the arms are almost equal on day 666, and the nulls stand still on 589
# and drift fastest on 65.
START_DAYS = (30, 666, 589, 65, 200, 400, 900, 1500, 2200, 3000)
DAYS = 7.0

type Timing = tuple[float, bool]  # wall time [s], and whether it converged or passed


def _week(rng: np.random.Generator, scenario: simulate.Scenario) -> np.ndarray:
    return simulate.run(scenario).series.values


def _with_gaps(rng: np.random.Generator, scenario: simulate.Scenario) -> np.ndarray:
    gaps = [simulate.Gap(day, 100) for day in rng.uniform(0.1, DAYS - 0.1, rng.integers(20, 31))]
    return _week(rng, replace(scenario, inject=simulate.Injections(gaps=gaps)))


def _with_lines(rng: np.random.Generator, scenario: simulate.Scenario) -> np.ndarray:
    lines = [
        simulate.Tone(frequency, str(rng.choice(list("XYZ"))), rng.uniform(15, 300))
        for frequency in rng.uniform(1e-3, 28e-3, 200)
    ]
    return _week(rng, replace(scenario, inject=simulate.Injections(lines=lines)))


def _eight_channels(rng: np.random.Generator, scenario: simulate.Scenario) -> np.ndarray:
    """Mixtures of eight red noises, each with its own corner, over white noise."""
    white = rng.standard_normal((2, 8, scenario.size))
    poles = rng.uniform(0.5, 0.99, 8)
    red = [
        scipy.signal.lfilter([1], [1, -pole], x) for pole, x in zip(poles, white[0], strict=True)
    ]
    return rng.standard_normal((8, 8)) @ red + white[1]


def _calls(call: str, inputs: Sequence[Path], checkout: Path, folder: Path) -> list[Timing]:
    script = Path(__file__).with_name("timed_calls.py")
    usage = measure(sys.executable, script, call, *inputs, cache=folder / "warm", checkout=checkout)
    return json.loads(usage.output.splitlines()[-1])


def _processes(kind: str, inputs: Sequence[Path], checkout: Path, folder: Path) -> list[Timing]:
    timings = []
    for path in inputs:
        if kind == "validate":
            words = "validate", "--quick", "--config", path.with_suffix(".toml"), "--out", folder
        else:
            words = "fit", path.with_suffix(".npy"), "--dt", 2, "--out", folder / "one.nc"
        cache = folder / (path.stem if kind == "cold" else "warm")
        usage = measure(*COMMAND, *words, cache=cache, checkout=checkout)
        timings.append((usage.seconds, usage.status == 0))
    return timings[1:]


@dataclass(frozen=True)
class Row:
    label: str
    aim: float  # times faster than release 0.2.0
    time: Callable[[Sequence[Path], Path, Path], list[Timing]]
    values: Callable[[np.random.Generator, simulate.Scenario], np.ndarray] = _week


ROWS = {
    "nuts": Row("A NUTS fit in a running process", 1.6, partial(_calls, "nuts")),
    "process": Row("`lisa-noise fit` as a whole process", 2.5, partial(_processes, "warm")),
    "cold": Row("The same with empty caches", 2, partial(_processes, "cold")),
    "validate": Row("`validate --quick`", 2, partial(_processes, "validate")),
    "gaps": Row("A fit with 20 to 30 short gaps", 3, partial(_calls, "nuts"), _with_gaps),
    "update": Row("`update`", 5, partial(_calls, "update")),
    "update-gaps": Row("`update` with gaps", 50, partial(_calls, "update"), _with_gaps),
    "wide": Row("A band up to 0.2 Hz", 6, partial(_calls, "wide")),
    "lines": Row("200 lines", 5, partial(_calls, "nuts"), _with_lines),
    "channels": Row("8 channels", 3, partial(_calls, "nuts"), _eight_channels),
    "eryn": Row("The paper's blocked fit under Eryn", 2, partial(_calls, "eryn")),
}
COLUMNS = (
    *("On a week", "0.2.0 [s]", "Now [s]", "Slowest now [s]", "Times faster", "Aim"),
    "Converged or passed: 0.2.0, now",
)


def run(folder: Path, old: Path | None, names: Sequence[str], count: int, seed: int) -> str:
    """Time the rows `names` on `count` inputs each. One more input comes first, to compile."""
    old = old or _checked_out(folder / "old")
    rows = []
    for name in names:
        print(f"Timing the row {name}", file=sys.stderr, flush=True)
        row = ROWS[name]
        inputs = [_input(folder, row, number, seed) for number in (count, *range(count))]
        before = np.array(row.time(inputs, old, folder / f"{name} before"))
        now = np.array(row.time(inputs, ROOT, folder / f"{name} now"))
        medians = np.median(before[:, 0]), np.median(now[:, 0])
        converged = f"{before[:, 1].sum():.0f}, {now[:, 1].sum():.0f}"
        faster = medians[0] / medians[1]
        rows.append((row.label, *medians, now[:, 0].max(), faster, row.aim, converged))
    return table(f"Beside release 0.2.0: medians over {count} inputs, seed {seed}", COLUMNS, rows)


def _checked_out(folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", OLD_COMMIT], cwd=folder, check=True)
    return folder


def _input(folder: Path, row: Row, number: int, seed: int) -> Path:
    """The samples as NUMBER.npz and .npy, and their scenario as .toml. Odd ones are unequal."""
    rng = np.random.default_rng([seed, number])
    own_seed, day = int(rng.integers(2**32)), START_DAYS[number % len(START_DAYS)]
    noise = simulate.Noise.unequal(own_seed) if number % 2 else simulate.Noise()
    scenario = simulate.Scenario(DAYS, day, own_seed, fidelity="spectral", noise=noise)
    values, path = row.values(rng, scenario), folder / f"{number}.npz"
    np.savez(path, values=values, dt=scenario.dt)
    np.save(path.with_suffix(".npy"), values)
    testmass, oms = map(list, noise.per_link)
    path.with_suffix(".toml").write_text(
        f"start_day = {day}\nseed = {own_seed}\n[noise]\ntestmass = {testmass}\noms = {oms}\n"
    )
    return path

"""Every command and public function, cold and warm, on records of several lengths."""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import COMMAND, measure, table


def time_functions(path: str) -> None:
    """Print the time of each public function's first and second call in this process."""
    import lisa_noise
    from lisa_noise.conditioning import prepare

    seconds: dict[str, list[float]] = {}

    def timed[T](name: str, call: Callable[[], T]) -> T:
        for _ in range(2):
            began = time.perf_counter()
            result = call()
            seconds.setdefault(name, []).append(time.perf_counter() - began)
        return result

    series = timed("read", lambda: lisa_noise.read(path))
    week = min(7, series.duration / 86400)
    data, stored = prepare(series.between(0, week)), Path(path).with_suffix(".nc")
    timed("fit, laplace", lambda: lisa_noise.fit(series, sampler="laplace"))
    fit = timed("fit", lambda: lisa_noise.fit(series))
    timed("fit_segments, laplace", lambda: lisa_noise.fit_segments(series, sampler="laplace"))
    timed("Fit.spectrum, a week's bins", lambda: fit.spectrum(data.f))
    timed("Fit.between, a day", lambda: fit.between(0, min(week, 1)).spectrum(data.f[::7]))
    timed(
        "Fit.draws, 100 at 1,000 bins",
        lambda: fit.draws(data.f[:: len(data.f) // 1000][:1000], 100),
    )
    timed("Fit.update", lambda: fit.update(series))
    timed("whiten", lambda: lisa_noise.whiten(fit, data.f, data.d))
    timed("inverse_covariance", lambda: lisa_noise.inverse_covariance(fit, data.f))
    timed("log_determinant", lambda: lisa_noise.log_determinant(fit, data.f))
    timed("Fit.save", lambda: fit.save(stored))
    timed("load", lambda: lisa_noise.load(stored))
    print(json.dumps(seconds))


def _commands(folder: Path, days: float, seed: int) -> dict[str, tuple]:
    """By label, in an order in which each finds its input."""
    data, mission, fit, out = (folder / name for name in ("data.h5", "mission.h5", "fit.nc", "run"))
    scenario = "--days", days, "--seed", seed
    commands = {
        "simulate": (*scenario, "--out", data),
        "simulate --mission": (*scenario, "--out", mission),
        "fit --model instrument": (data, "--out", fit),
        "fit --sampler laplace": (data, "--out", fit),
        "fit mission.h5": ("--out", fit),
        "fit": (data, "--out", fit),
        "export --format mojito": (fit, "--out", folder / "export.h5"),
        "validate --quick": (*scenario, "--out", out),
    }
    if days == 7:  # these cost the same at any length, or as much again for every week
        commands |= {
            "baseline --known-failures": (out, "--out", folder / "b.json", "--reason", "Timing"),
            "validate --no-compare": (*scenario, "--out", out),
            "validate": (*scenario, "--out", out),
            "validate --suite standard --quick": ("--seed", seed, "--out", out),
            "--help": (),
        }
    return {
        label: (*(mission if word == mission.name else word for word in label.split()), *rest)
        for label, rest in commands.items()
    }


def run(folder: Path, lengths: list[float], seed: int) -> str:
    """A command is cold with empty caches on disk, and a function on its first call."""
    cells: dict[str, dict[float, str]] = defaultdict(dict)
    for days in lengths:
        for label, words in _commands(folder, days, seed).items():
            cache = folder / f"cache {label} {days}"
            cold, warm = (measure(*COMMAND, *words, cache=cache) for _ in range(2))
            status = f", exit {warm.status}" if warm.status else ""
            times = f"{cold.seconds:.1f} / {warm.seconds:.1f} s"
            cells[f"`{label}`"][days] = f"{times}, {warm.gigabytes:.2f} GB{status}"
        cache = folder / f"cache fit {days}"
        usage = measure(sys.executable, "-m", __spec__.name, folder / "data.h5", cache=cache)
        for name, (cold, warm) in json.loads(usage.output.splitlines()[-1]).items():
            cells[name][days] = f"{cold:.2f} / {warm:.2f} s"
    rows = [(name, *(row.get(days, "") for days in lengths)) for name, row in cells.items()]
    columns = ("", *(f"{days:g} d" for days in lengths))
    return table("Commands and functions, cold / warm", columns, rows)


def simulation() -> str:
    rows, script = [], Path(__file__).with_name("simulate_reference.py")
    for fidelity, days in (("fast", 7), ("full", 0.25)):
        plain, ours = (
            measure(sys.executable, script, "--days", days, "--fidelity", fidelity, *x)
            for x in ([], ["--ours"])
        )
        ratios = plain.seconds / ours.seconds, plain.gigabytes / ours.gigabytes
        rows.append(
            (
                f"`{fidelity}`, {days:g} d",
                ours.seconds,
                ours.gigabytes,
                plain.seconds,
                plain.gigabytes,
                *ratios,
            )
        )
    columns = (
        "",
        "Ours [s]",
        "Ours [GB]",
        "Plain [s]",
        "Plain [GB]",
        "Times faster",
        "Times smaller",
    )
    return table("Simulation against exporting everything and calling pytdi", columns, rows)


if __name__ == "__main__":
    time_functions(sys.argv[1])

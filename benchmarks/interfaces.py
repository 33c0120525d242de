"""Every command and public function, cold and warm, on records of several lengths."""

import json
import sys
import time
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
    data, stored = prepare(series), Path(path).with_suffix(".nc")
    timed("fit, laplace", lambda: lisa_noise.fit(series, sampler="laplace"))
    fit = timed("fit", lambda: lisa_noise.fit(series))
    timed("fit_segments, laplace", lambda: lisa_noise.fit_segments(series, sampler="laplace"))
    timed("Fit.spectrum, every bin", lambda: fit.spectrum(data.f))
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


def run(folder: Path, lengths: list[float], seed: int) -> str:
    """A command is cold with empty caches on disk; a function, on its first call in a process whose caches are full."""
    cells: dict[str, dict[float, str]] = {}

    def command(label: str, days: float, *arguments: object) -> None:
        cache = folder / f"cache {label} {days}"
        cold, warm = (measure(COMMAND, *arguments, cache=cache) for _ in range(2))
        status = f", exit {warm.status}" if warm.status else ""
        text = f"{cold.seconds:.1f} / {warm.seconds:.1f} s, {warm.gigabytes:.2f} GB{status}"
        cells.setdefault(f"`{label}`", {})[days] = text

    for days in lengths:
        data, fit, out = folder / "data.h5", folder / "fit.nc", folder / "run"
        command("simulate", days, "simulate", "--days", days, "--seed", seed, "--out", data)
        command("fit", days, "fit", data, "--segment-days", days, "--out", fit)
        command(
            "export", days, "export", fit, "--format", "lisatools", "--out", folder / "export.npz"
        )
        command(
            "validate --quick",
            days,
            "validate",
            "--quick",
            "--days",
            days,
            "--seed",
            seed,
            "--out",
            out,
        )
        if days == 7:  # the others cost the same at any length, or as much again for every week
            command(
                "baseline",
                days,
                "baseline",
                out,
                "--out",
                folder / "baseline.json",
                "--reason",
                "Timing",
            )
            command(
                "validate --no-compare",
                days,
                "validate",
                "--no-compare",
                "--seed",
                seed,
                "--out",
                out,
            )
            command("validate", days, "validate", "--seed", seed, "--out", out)
            command("--help", days, "--help")
        usage = measure(
            sys.executable, "-m", __spec__.name, data, cache=folder / f"cache fit {days}"
        )
        for name, (cold, warm) in json.loads(usage.output.splitlines()[-1]).items():
            cells.setdefault(name, {})[days] = f"{cold:.2f} / {warm:.2f} s"
    rows = [(name, *(row.get(days, "") for days in lengths)) for name, row in cells.items()]
    return table(
        "Commands and functions, cold / warm", ("", *(f"{days:g} d" for days in lengths)), rows
    )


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

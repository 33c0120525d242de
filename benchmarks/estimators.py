"""Our fit beside LogPSplinePSD, Welch and the parametric floor, on the same week of data."""

import json
import pickle
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import lisa_noise
import simulate
from benchmarks.measure import COMMAND, measure, table
from lisa_noise.conditioning import prepare
from validation.checks import scores
from validation.estimators.welch import Welch, welch
from validation.parametric import parametric

REFERENCE = {
    "n_knots": 48,
    "coarse_grain_config": {"enabled": True, "Nc": 2014},
    "num_chains": 2,
    "n_warmup": 500,
    "n_samples": 500,
}
VARIATIONAL = REFERENCE | {"method": "vi", "vi_steps": 6000, "vi_posterior_draws": 100}
NEAR_NULL = 0.03  # relative distance within which the score "outside the nulls" leaves bins out
GRID = np.geomspace(1e-4, 0.1, 300)  # where coverage is judged [Hz]
COLUMNS = (
    *("Estimator", "Time [s]", "Speed-up", "Memory [GB]", "KL", "KL outside nulls", "RIAE"),
    *("90% coverage of PSDs", "R-hat", "ESS/s"),
)


@dataclass
class Outcome:
    seconds: float
    spectrum: np.ndarray  # on the Fourier bins
    draws: np.ndarray | None = None  # on GRID
    rhat: float = np.nan
    ess: float = np.nan
    gigabytes: float = np.nan


def _outcome(estimate: object, seconds: float, f: np.ndarray) -> Outcome:
    draws = estimate.draws(GRID, 100) if hasattr(estimate, "draws") else None
    found = getattr(estimate, "diagnostics", None)
    return Outcome(
        seconds, estimate.spectrum(f), draws, *((found.max_rhat, found.min_ess) if found else ())
    )


def in_process(name: str, first: str, second: str, target: str) -> None:
    """Estimate one data set, then time the estimate of another: the cost of a further fit."""
    for path in (first, second):
        series, response = lisa_noise.read(path), simulate.read_truth(path).response
        began = time.perf_counter()
        if name in ("nuts", "laplace"):
            estimate = lisa_noise.fit(series, sampler=name)
        else:
            estimate = welch(series) if name == "welch" else parametric(series, response)
        seconds = time.perf_counter() - began
    Path(target).write_bytes(pickle.dumps(vars(_outcome(estimate, seconds, prepare(series).f))))


def peer_settings(nulls: np.ndarray) -> dict[str, dict]:
    """The reference, and the best of the settings listed in docs/performance.md. `nulls` (null, channel) [Hz]."""
    cuts = [
        [(1 - NEAR_NULL) * centre, (1 + NEAR_NULL) * centre]
        for centre in nulls.mean(axis=1).tolist()
    ]
    return {
        "reference": REFERENCE,
        "best overall": VARIATIONAL
        | {"n_knots": 384, "knot_kwargs": {"method": "uniform"}, "diffMatrixOrder": 1},
        "best outside nulls": VARIATIONAL | {"n_knots": 96, "exclude_freq_bands": cuts},
    }


def _peer(
    python: Path, settings: dict, series: lisa_noise.TimeSeries, f: np.ndarray, folder: Path
) -> Outcome:
    np.savez(folder / "series.npz", values=series.values, dt=series.dt)
    script = Path(__file__).with_name("peer.py")
    usage = measure(
        python, script, folder / "series.npz", folder / "peer.npz", json.dumps(settings)
    )
    found = dict(np.load(folder / "peer.npz"))
    draws = np.array(
        [Welch(found["f"], one).spectrum(GRID) for one in found["draws"]]
    )  # interpolated, as Welch's is
    mean = Welch(found["f"], found["mean"]).spectrum(f)
    return Outcome(
        float(found["seconds"]),
        mean,
        draws,
        float(found["rhat"]),
        float(found["ess"]),
        usage.gigabytes,
    )


def run(folder: Path, peer_python: Path, seed: int) -> str:
    first, second = folder / "first.h5", folder / "second.h5"
    simulate.write(simulate.Scenario(seed=seed + 1, start_day=400), first)
    truth = simulate.write(simulate.Scenario(seed=seed), second).truth
    series = lisa_noise.read(second)
    f, outcomes = prepare(series).f, {}
    names = {
        "nuts": "Ours, a further fit",
        "laplace": "Ours, laplace",
        "welch": "Welch",
        "floor": "Parametric floor",
    }
    for name, label in names.items():
        usage = measure(
            sys.executable, "-m", __spec__.name, name, first, second, folder / "out.pickle"
        )
        outcomes[label] = Outcome(
            **pickle.loads((folder / "out.pickle").read_bytes()) | {"gigabytes": usage.gigabytes}
        )
    usage = measure(COMMAND, "fit", second, "--out", folder / "fit.nc")
    outcomes["Ours, `lisa-noise fit`"] = _outcome(
        lisa_noise.load(folder / "fit.nc"), usage.seconds, f
    )
    outcomes["Ours, `lisa-noise fit`"].gigabytes = usage.gigabytes
    exact, nulls = truth.spectrum(f), np.sort([null.frequency for null in truth.nulls(f[0], f[-1])])
    for name, settings in peer_settings(nulls.reshape(-1, 3)).items():
        outcomes[f"LogPSplinePSD, {name}"] = _peer(peer_python, settings, series, f, folder)

    outside = np.abs(f[:, None] / nulls - 1).min(axis=1) > NEAR_NULL
    rows = []
    for label, one in outcomes.items():
        covered = (
            np.nan
            if one.draws is None
            else scores.coverage(one.draws, truth.spectrum(GRID))["PSDs"].mean()
        )
        cost = (
            one.seconds,
            outcomes["LogPSplinePSD, reference"].seconds / one.seconds,
            one.gigabytes,
        )
        errors = scores.kl(one.spectrum, exact), scores.kl(one.spectrum[outside], exact[outside])
        rhat = "" if np.isnan(one.rhat) else f"{one.rhat:.3f}"
        rows.append(
            (
                label,
                *cost,
                *errors,
                scores.riae(one.spectrum, exact),
                covered,
                rhat,
                one.ess / one.seconds,
            )
        )
    return table("Estimators on 7 days", COLUMNS, rows)


if __name__ == "__main__":
    in_process(*sys.argv[1:])

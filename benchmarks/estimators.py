"""Our fit beside LogPSplinePSD, Welch and the parametric floor, on the same week of data."""

import pickle
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import lisa_noise
import simulate
from benchmarks import logpspline
from benchmarks.measure import COMMAND, measure, table
from lisa_noise.conditioning import prepare
from validation.checks import scores
from validation.estimators.welch import welch
from validation.parametric import parametric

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
    """Estimate one data set, then time the estimate of another: the cost after compilation."""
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
    """The reference, and the best that we found. `nulls` is (null, channel) [Hz]."""
    cuts = [
        [(1 - NEAR_NULL) * centre, (1 + NEAR_NULL) * centre]
        for centre in nulls.mean(axis=1).tolist()
    ]
    return {
        "reference": logpspline.REFERENCE,
        "best overall": logpspline.BEST,
        "best outside nulls": logpspline.VARIATIONAL | {"n_knots": 96, "exclude_freq_bands": cuts},
    }


def _peer(settings: dict, series: lisa_noise.TimeSeries, f: np.ndarray, folder: Path) -> Outcome:
    usage = measure(*logpspline.command(series, settings, folder))
    found = dict(np.load(folder / "peer.npz"))
    outcome = _outcome(logpspline.Posterior(found), float(found["seconds"]), f)
    rhat, ess = float(found["rhat"]), float(found["ess"])
    return replace(outcome, rhat=rhat, ess=ess, gigabytes=usage.gigabytes)


def run(folder: Path, seed: int) -> str:
    first, second = folder / "first.h5", folder / "second.h5"
    simulate.write(simulate.Scenario(seed=seed + 1, start_day=400), first)
    truth = simulate.write(simulate.Scenario(seed=seed), second).truth
    series = lisa_noise.read(second)
    f, outcomes = prepare(series).f, {}
    names = {
        "nuts": "Ours, NUTS after compilation",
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
    usage = measure(*COMMAND, "fit", second, "--out", folder / "fit.nc")
    outcomes["Ours, `lisa-noise fit`"] = _outcome(
        lisa_noise.load(folder / "fit.nc"), usage.seconds, f
    )
    outcomes["Ours, `lisa-noise fit`"].gigabytes = usage.gigabytes
    exact, nulls = truth.spectrum(f), np.sort([null.frequency for null in truth.nulls(f[0], f[-1])])
    for name, settings in peer_settings(nulls.reshape(-1, 3)).items():
        outcomes[f"LogPSplinePSD, {name}"] = _peer(settings, series, f, folder)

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

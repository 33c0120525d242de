"""Accuracy and cost of one fit to a year: `python -m benchmarks.years --seeds 1 2 3 [--mission]`.

Each seed draws its own epoch on ESA's trailing orbits. The scores are taken on a sample of weeks
and days, spread evenly over the record.
"""

import argparse
import time

import numpy as np

import lisa_noise
import simulate
from benchmarks.measure import table
from lisa_noise.constants import DAY
from validation.checks import scores

DECADES = [(1e-4, 1e-3), (1e-3, 1e-2), (1e-2, 1e-1)]  # [Hz]
LAST_DAY = 3900  # of the orbits
DRAWS = 99
NEAR_NULL, THINNING = 0.005, 8  # further from a null, one Fourier bin stands for so many


def kl_of(fit: lisa_noise.Fit, truth: simulate.Truth, start: float, days: float) -> float:
    """Return the KL of the stretch from day `start`, scaled to a week [nats]."""
    truth, duration = truth.between(start, start + days), days * DAY
    index = np.arange(np.ceil(fit.fmin * duration), fit.fmax * duration)
    nulls = np.array([null.frequency for null in truth.nulls()])
    near = np.abs(index[:, None] / duration / nulls - 1).min(axis=1) < NEAR_NULL
    weight = np.where(near | (index < 100 * THINNING), 1, THINNING * (index % THINNING == 0))
    f = index[weight > 0] / duration
    estimate = fit.between(start, start + days).spectrum(f)
    return float(scores.divergence(estimate, truth.spectrum(f)) @ weight[weight > 0] * 7 / days)


def coverage_of(fit: lisa_noise.Fit, truth: simulate.Truth, start: float) -> np.ndarray:
    """Return the coverage of a week's 90% bands, (quantity, decade)."""
    f = np.concatenate([np.geomspace(*decade, 100) for decade in DECADES])
    draws = fit.between(start, start + 7).draws(f, DRAWS)
    covered = scores.coverage(draws, truth.between(start, start + 7).spectrum(f))
    return np.array([share.reshape(len(DECADES), -1).mean(axis=1) for share in covered.values()])


def measured(seed: int, options: argparse.Namespace) -> tuple[list[object], np.ndarray]:
    """Return one record's row of the table, and its coverage."""
    start_day = int(np.random.default_rng(seed).integers(30, LAST_DAY - options.days))
    scenario = simulate.Scenario(
        days=options.days,
        start_day=start_day,
        seed=seed,
        orbits="esa-trailing",
        fidelity="spectral",
        dt=4,
        inject=simulate.Injections(mission=options.mission),
    )
    run = simulate.run(scenario)
    wall, cpu = time.perf_counter(), time.process_time()
    fit = lisa_noise.fit(run.series, sampler=options.sampler)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    weeks = 7 * np.linspace(0, options.days // 7 - 1, options.samples).round()
    by_week = np.mean([kl_of(fit, run.truth, day, 7) for day in weeks])
    by_day = np.mean([kl_of(fit, run.truth, day + 3, 1) for day in weeks])
    coverage = np.mean([coverage_of(fit, run.truth, day) for day in weeks], axis=0)
    row = [seed, start_day, by_week, by_day, fit.theta.shape[1], fit.diagnostics.converged]
    return [*row, wall, cpu], coverage


def main() -> None:
    """Print each record's scores as they come, and then the tables."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.years", description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--days", type=int, default=364)
    parser.add_argument("--mission", action="store_true", help="with all that a mission brings")
    parser.add_argument("--sampler", default="laplace")
    parser.add_argument("--samples", type=int, default=13, help="weeks and days that are scored")
    options = parser.parse_args()
    rows, coverages = [], []
    for seed in options.seeds:
        row, coverage = measured(seed, options)
        print(row, coverage.round(3).tolist(), flush=True)
        rows.append(row)
        coverages.append(coverage)
    columns = ["Seed", "From day", "KL, weeks", "KL, days", "Parameters", "Converged"]
    print(table("KL per week [nats]", [*columns, "Wall [s]", "CPU [s]"], rows))
    names = scores.quantities(np.eye(3)[None])
    percent = 100 * np.mean(coverages, axis=0)
    decades = [f"{1e3 * low:g} to {1e3 * high:g} mHz" for low, high in DECADES]
    rows = [[name, *cells] for name, cells in zip(names, percent, strict=True)]
    print(table("Coverage of the weeks' 90% bands [%]", ["Quantity", *decades], rows))


if __name__ == "__main__":
    main()

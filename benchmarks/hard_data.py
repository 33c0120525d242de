"""Print the tables of docs/results.md: fits of weeks with glitches, bad samples and gaps.

`python -m benchmarks.hard_data` takes about 20 CPU-minutes. `--only` picks some of its rows.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import lisa_noise
import simulate
from benchmarks.measure import table
from lisa_noise import TimeSeries
from lisa_noise.conditioning import condition
from simulate.injections import LINKS, Glitch, Injections
from validation.checks import scores

# Of ESA's trailing orbits: the nulls stand still on day 600, and the arms almost agree on day 666.
START_DAYS = (600, 666, *range(10, 730, 40))
F = np.arange(61, 60_481) / 604_800  # a week's Fourier bins from 0.1 to 100 mHz
LOW, ABOVE = F < 2e-4, F >= 5e-4
SHORT_GAP, HOUR = 50, 1800  # samples

type Spoiler = Callable[[simulate.Scenario, np.random.Generator], TimeSeries]


def injected(scenario: simulate.Scenario, **what: object) -> TimeSeries:
    return simulate.run(replace(scenario, inject=Injections(**what))).series


def clean(scenario: simulate.Scenario, rng: np.random.Generator) -> TimeSeries:
    series = injected(scenario)
    return replace(series, values=series.values.copy())


def pathfinder(scenario: simulate.Scenario, rng: np.random.Generator) -> TimeSeries:
    return injected(scenario, pathfinder_glitches=True)


def seven_glitches(scenario: simulate.Scenario, rng: np.random.Generator) -> TimeSeries:
    glitches = [
        Glitch(rng.uniform(0.4, 6.6), snr, str(rng.choice(LINKS)), 10 ** rng.uniform(0, 2))
        for snr in np.geomspace(10, 1e4, 7)
    ]
    return injected(scenario, glitches=glitches)


def bad_sample(size: float) -> Spoiler:
    def spoil(scenario: simulate.Scenario, rng: np.random.Generator) -> TimeSeries:
        series = clean(scenario, rng)
        series.values[rng.integers(3), rng.integers(series.size)] += size * series.values.std()
        return series

    return spoil


def chirp(scenario: simulate.Scenario, rng: np.random.Generator) -> TimeSeries:
    """An inspiral's sweep from 1 mHz to ten times that, in 1 to 4 hours, with an SNR of 1,000."""
    run, length = simulate.run(scenario), int(rng.uniform(1, 4) * HOUR)
    elapsed = np.linspace(0, 1, length)
    frequency = 1e-3 * (1 - (1 - 10 ** (-8 / 3)) * elapsed) ** (-3 / 8)
    phase = 2 * np.pi * np.cumsum(frequency) * run.series.dt
    envelope = frequency**2 * np.minimum(np.sin(np.pi * elapsed) * 10, 1) ** 2
    wave, first = np.zeros(run.series.values.shape), rng.integers(20_000, 270_000)
    wave[:, first : first + length] = envelope * np.cos(phase + 2 * np.pi / 3 * np.c_[:3])
    d = np.fft.rfft(wave)[:, 61:60_481] * np.sqrt(2 * run.series.dt / run.series.size)
    snr = np.sqrt(2 * np.sum(np.abs(lisa_noise.whiten(run.truth, F, d)) ** 2))
    return replace(run.series, values=run.series.values + 1000 / snr * wave)


def bridge(scenario: simulate.Scenario, rng: np.random.Generator) -> TimeSeries:
    """A straight line across a gap of 100 s to 3 hours."""
    series, length = clean(scenario, rng), int(SHORT_GAP * 108 ** rng.random())
    gap = series.values[:, rng.integers(20_000, 270_000) :][:, :length]
    gap[:] = np.linspace(gap[:, 0], gap[:, -1], length).T
    return series


def gaps(starts: Callable[[np.random.Generator], np.ndarray]) -> Spoiler:
    def spoil(scenario: simulate.Scenario, rng: np.random.Generator) -> TimeSeries:
        series = clean(scenario, rng)
        series.values[:, starts(rng)[:, None] + np.arange(SHORT_GAP)] = np.nan
        return series

    return spoil


ROWS: dict[str, Spoiler] = {
    "clean": clean,
    "pathfinder": pathfinder,
    "seven-glitches": seven_glitches,
    "bad-sample-10": bad_sample(10),
    "bad-sample-1000": bad_sample(1000),
    "chirp": chirp,
    "bridge": bridge,
    "28-gaps": gaps(lambda rng: rng.integers(0, 302_000, 28)),
    "80-gaps": gaps(lambda rng: rng.integers(0, 302_000, 80)),
    "hourly-gaps": gaps(lambda rng: HOUR * np.arange(168) + rng.integers(HOUR - SHORT_GAP)),
}


class Score(NamedTuple):
    kl: float  # [nats]
    kl_above: float  # from 0.5 mHz
    kl_off_nulls: float  # further than 3% from each null
    covered: dict[str, float]  # by the 90% bands, from 0.1 to 0.2 mHz
    seconds: float  # CPU


def week(seed: int) -> simulate.Scenario:
    day = START_DAYS[seed % len(START_DAYS)]
    return simulate.Scenario(fidelity="spectral", orbits="esa-trailing", start_day=day, seed=seed)


def score(series: TimeSeries, truth: np.ndarray, near_null: np.ndarray) -> Score:
    began = time.process_time()
    fit = lisa_noise.fit(series, sampler="laplace")
    seconds = time.process_time() - began
    lost = scores.divergence(fit.spectrum(F), truth)
    covered = scores.coverage(fit.draws(F[LOW], 400), truth[LOW])
    shares = {name: float(np.mean(inside)) for name, inside in covered.items()}
    return Score(lost.sum(), lost[ABOVE].sum(), lost[~near_null].sum(), shares, seconds)


def fits(names: list[str], seeds: range) -> str:
    results: dict[str, list[Score]] = {name: [] for name in names}
    for seed in seeds:
        truth = simulate.run(week(seed)).truth
        spectrum, nulls = truth.spectrum(F), [null.frequency for null in truth.nulls()]
        near_null = (np.abs(F[:, None] / nulls - 1) < 0.03).any(axis=1)
        for name in names:
            series = ROWS[name](week(seed), np.random.default_rng([seed, list(ROWS).index(name)]))
            results[name].append(score(series, spectrum, near_null))
            print(name, week(seed).start_day, seed, results[name][-1], flush=True)
    rows = []
    for name, found in results.items():
        *kls, covered, seconds = zip(*found, strict=True)
        spreads = [f"{np.median(kl):.0f}, {max(kl):.0f}" for kl in kls]
        shares = ", ".join(f"{np.mean([one[key] for one in covered]):.0%}" for key in covered[0])
        rows.append([name, *spreads, shares, float(np.median(seconds))])
    columns = ["", "KL", "above 0.5 mHz", "off the nulls", ", ".join(covered[0]), "CPU [s]"]
    return table(f"Median and worst of {len(seeds)} weeks", columns, rows)


def false_removals(seeds: range) -> str:
    conditioned = (condition(simulate.run(week(seed)).series) for seed in seeds)
    count = sum(bool(one.transients or any(one.dropped) or one.heavy_tailed) for one in conditioned)
    return f"{count} of {len(seeds)} clean weeks lost anything, or were called heavy-tailed."


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hard_data", description=__doc__)
    parser.add_argument("--only", nargs="*", choices=ROWS, default=list(ROWS))
    parser.add_argument("--weeks", type=int, default=20, help="for each row")
    parser.add_argument("--clean-weeks", type=int, default=300, help="for the false removals")
    parser.add_argument("--seed", type=int, default=1200, help="of the first week")
    options = parser.parse_args()
    if options.only:
        print(fits(options.only, range(options.seed, options.seed + options.weeks)))
    if options.clean_weeks:
        print(false_removals(range(options.seed, options.seed + options.clean_weeks)))


if __name__ == "__main__":
    main()

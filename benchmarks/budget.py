"""Measure the instrument model: its KL divergences, its coverage and its false detections.

    python -m benchmarks.budget CASE [--runs N] [--first SEED] [--each]

Each run has its own seed, epoch on ESA's trailing orbits, and twelve unequal levels. Fits use
Laplace's approximation, and times are CPU seconds. docs/results.md quotes the results.
"""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import scipy.linalg

import lisa_noise
import simulate
from lisa_noise.bins import Bins, TimeSlice
from lisa_noise.constants import LINKS
from lisa_noise.inference.likelihood import Likelihood
from lisa_noise.linalg.matrices import definite
from lisa_noise.models.instrument import terms
from lisa_noise.settings import InstrumentSettings
from simulate import Bend, Bump, CommonNoise, Injections, Noise, Scenario
from simulate.sources.curves import BEND_BAND
from validation.budget import background_detected, true_parameters
from validation.checks.scores import kl

LAST_EPOCH = 3000  # [days]
CHEAP = {"days": 7, "dt": 14}  # sampled for a band up to 28 mHz
CHEAP_BAND = 0.028  # [Hz]
FISHER_BINS = 64
CLEAN = ("known", "fitted")
WEEKS = (*CLEAN, "backlink", "bump", "common")
BEND_POINTS, LOWEST_BEND = 20, 0.1  # the limits of a simulated `Bend`
LOUDEST_OMEGA = 1e-11  # about seven errors of a week
NINETY_PERCENT = 1.645  # of a normal distribution lie within this many standard deviations


def simulation(
    seed: int, inject: Injections, days: float = 7, dt: float = 4, noise: Noise | None = None
) -> simulate.Simulation:
    start_day = np.random.default_rng(seed).uniform(10, LAST_EPOCH)
    scenario = Scenario(days, start_day, seed, "esa-trailing", "spectral", dt=dt, inject=inject)
    return simulate.run(replace(scenario, noise=noise or Noise.unequal(seed)))


def timed(series: lisa_noise.TimeSeries, **options: object) -> tuple[lisa_noise.Fit, float]:
    began = time.process_time()
    fit = lisa_noise.fit(series, **({"model": "instrument", "sampler": "laplace"} | options))
    return fit, time.process_time() - began


def divergence(fit: lisa_noise.Fit, truth: simulate.Truth) -> float:
    f = np.arange(np.ceil(fit.fmin / fit.df), fit.fmax / fit.df) * fit.df
    return kl(fit.spectrum(f), truth.spectrum(f))


def pulls(fit: lisa_noise.Fit, truth: simulate.Truth) -> dict[str, float]:
    draws = fit.parameters
    true = true_parameters(fit, truth)
    return {name: (draws[name].mean() - x) / draws[name].std() for name, x in true.items()}


def unknown_noise(case: str, seed: int) -> Injections:
    rng = np.random.default_rng([seed, 1])
    if case == "backlink":
        return Injections(backlink=3e-12)
    if case == "bump":
        return Injections(bumps=[Bump(1e-3 * 80 ** rng.random(), str(rng.choice(list("XYZ"))))])
    return Injections(common=[CommonNoise(tuple(map(str, rng.choice(LINKS, 2, replace=False))))])


def week(case: str, seed: int) -> simulate.Simulation:
    """A week on known or on fitted arms, or with an unknown noise."""
    run = simulation(seed, Injections() if case in CLEAN else unknown_noise(case, seed))
    arms = None if case == "fitted" else run.series.light_travel_times
    return replace(run, series=replace(run.series, light_travel_times=arms))


def weeks(case: str, seeds: range) -> Iterator[dict[str, float]]:
    """The KL of a `week`, the pulls of its levels, and the bands of any excess."""
    for seed in seeds:
        run = week(case, seed)
        fit, seconds = timed(run.series)
        found = pulls(fit, run.truth)
        row = {"KL": divergence(fit, run.truth), "seconds": seconds}
        row["has an excess"] = "excess" in fit.model.spectral.kinds or bool(fit.lines)
        row["has a foreground"] = "foreground" in fit.parameters
        row |= {f"|pull| of {name}": abs(found[name]) for name in ("testmass", "oms")}
        if case not in CLEAN and row["has an excess"]:
            row |= excess_coverage(fit, run.truth)
            draws = fit.draws(np.geomspace(fit.fmin, fit.fmax, 400), 20)
            row["draws are definite"] = definite(draws).all()
        yield row


def excess_coverage(fit: lisa_noise.Fit, truth: simulate.Truth) -> dict[str, float]:
    """The share of the true PSDs of the unknown noise that lie in the excess's 90% bands."""
    f = np.geomspace(fit.fmin, fit.fmax, 400)
    unknown = truth.components[truth.noises[-1].name].spectrum(f)
    true = np.einsum("fii->fi", unknown).real
    draws = np.einsum("dfii->dfi", fit.components["excess"].draws(f, 100)).real
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    total = np.einsum("fii->fi", truth.spectrum(f)).real
    there = true > 0.01 * total
    inside = (low <= true) & (true <= high)
    return {"in the bands, where over 1% of the PSD": inside[there].mean()} if there.any() else {}


def levels_from_prior(rng: np.random.Generator) -> Noise:
    """The default mean levels, with the links scattered about them as the model's prior has it."""
    differences = terms.LINK_SIGMA * rng.standard_normal((2, 5)) @ scipy.linalg.helmert(6)
    powers = terms.positive(differences, terms.LEVEL_FLOOR)
    return Noise(*map(tuple, (np.sqrt(powers) * Noise().per_link).tolist()))


def bend_from_prior(noise: str, rng: np.random.Generator) -> Bend:
    """A curve from the prior of a fit with a background, among those that can be simulated."""
    f = np.append(terms.PIVOTS[noise], np.geomspace(*BEND_BAND, BEND_POINTS))
    splines = terms.log_splines(f, BEND_BAND, terms.CURVE_KNOTS)
    while True:
        bend = InstrumentSettings().curve_sigma * rng.standard_normal(len(splines)) @ splines
        factors = 1 + bend[1:] - bend[0]
        if factors.min() > LOWEST_BEND:
            return Bend(noise, tuple(factors.tolist()))


def intervals(case: str, seeds: range) -> Iterator[dict[str, float]]:
    """Cheap weeks with the foreground, and with truths drawn from the prior where one matters."""
    background = case == "background"
    for seed in seeds:
        rng = np.random.default_rng([seed, 2])
        inject = Injections(foreground=1.0)
        if background:
            bends = [bend_from_prior(noise, rng) for noise in terms.NOISES]
            inject = replace(inject, bends=bends, background=rng.uniform(0, LOUDEST_OMEGA))
        run = simulation(seed, inject, **CHEAP, noise=levels_from_prior(rng))
        fit, seconds = timed(run.series, fmax=CHEAP_BAND, background=background)
        covered = defaultdict(list)
        for name, x in true_parameters(fit, run.truth).items():
            low, high = np.quantile(fit.parameters[name], [0.05, 0.95])
            covered[name.rstrip("123")].append(low <= x <= high)
        row = {f"covers {name}": np.mean(hits) for name, hits in covered.items()}
        row |= {"seconds": seconds, "has a foreground": "foreground" in fit.parameters}
        row["has an excess"] = "excess" in fit.model.spectral.kinds
        if background:
            row["error of Omega"] = fit.parameters["background"].std()
            row["over Fisher's"] = row["error of Omega"] / fisher_error(fit)
        yield row


def detections(case: str, seeds: range) -> Iterator[dict[str, float]]:
    """Cheap weeks with both curves bent by 30% and no background. Half have the foreground."""
    options = {"fmax": CHEAP_BAND, "background": True}
    for seed in seeds:
        run = simulation(seed, Injections(foreground=seed % 2, random_bend=0.3), **CHEAP)
        fit, _ = timed(run.series, **options)
        omega = fit.parameters["background"]
        row = {"detected": background_detected(fit), "pull of Omega": omega.mean() / omega.std()}
        row[f"has a foreground, {seed % 2} injected"] = "foreground" in fit.parameters
        row["covers testmass"] = abs(pulls(fit, run.truth)["testmass"]) < NINETY_PERCENT
        if case == "nuts":
            sampled, row["seconds"] = timed(run.series, **options, sampler="nuts")
            draws = sampled.parameters["background"]
            row["detected by NUTS"] = background_detected(sampled)
            row["converged"] = sampled.diagnostics.converged
            row["divergences"] = sampled.diagnostics.divergences
            row["shift from Laplace's [errors]"] = (draws.mean() - omega.mean()) / omega.std()
            row["error over Laplace's"] = draws.std() / omega.std()
        yield row


def fisher_error(fit: lisa_noise.Fit, widening: float = 1.0) -> float:
    """Omega's error from the Fisher matrix, with the prior's bends `widening` times the fit's."""
    model = fit.model
    slices = []
    for one in fit.fitted_slices:
        edges = np.geomspace(fit.fmin, fit.fmax, 1 + FISHER_BINS)
        f, count = np.sqrt(edges[1:] * edges[:-1]), np.diff(edges) * one.stretch.duration
        power = model.spectral.evaluate(model.start, f, one.stretch)
        slices.append(TimeSlice(one.stretch, edges, Bins(f, count, power)))
    fisher = Likelihood(model.spectral, slices).expansion(model.start).fisher
    sigmas = model.spectral.values(model.prior.sigma)
    sigmas |= {name: widening * sigmas[name] for name in ("testmass 0: curve", "oms 0: curve")}
    prior = replace(model.prior, sigma=model.spectral.theta(sigmas))
    covariance = np.linalg.inv(fisher + prior.precision())
    variances = model.spectral.values(np.diag(covariance))
    (term,) = (term for term in model.spectral.terms if term.kind == "background")
    return term.scale * float(np.sqrt(variances["background 0: omega"][0]))


def years(case: str, seeds: range) -> Iterator[dict[str, float]]:
    """A year with the modulated foreground: the KL summed over its weeks."""
    for seed in seeds:
        run = simulation(seed, Injections(foreground=1.0), days=364)
        fit, seconds = timed(run.series)
        spans = [(day, day + 7) for day in range(0, 364, 7)]
        total = sum(divergence(fit.between(*span), run.truth.between(*span)) for span in spans)
        worst = max(map(abs, pulls(fit, run.truth).values()))
        yield {"KL": total, "seconds": seconds, "worst |pull|": worst}


def sensitivity(case: str, seeds: range) -> Iterator[dict[str, float]]:
    """The error of Omega in 28 days, for curves that are known, known to 30%, and free."""
    for seed in seeds:
        run = simulation(seed, Injections(foreground=1.0), 28, CHEAP["dt"])
        fit, _ = timed(run.series, fmax=CHEAP_BAND, background=True)
        widenings = {"known": 1e-4, "known to 30%": 1.0, "free": 30.0}
        yield {name: fisher_error(fit, widening) for name, widening in widenings.items()}


def speed(case: str, seeds: range) -> Iterator[dict[str, float]]:
    """CPU seconds beside the matrix model's, on the data of each of the `WEEKS`.

    Each fit is made twice and the second is timed, so that nothing is compiled.
    """
    sampler = "nuts" if case == "speed-nuts" else "laplace"
    for seed, kind in product(seeds, WEEKS):
        series, seconds = week(kind, seed).series, {}
        for model in ("instrument", "matrix"):
            timed(series, model=model, sampler=sampler)
            seconds[f"{kind}, {model}"] = timed(series, model=model, sampler=sampler)[1]
        yield seconds


CASES = dict.fromkeys(WEEKS, weeks)
CASES |= {"coverage": intervals, "background": intervals, "year": years}
CASES |= {"false": detections, "nuts": detections}
CASES |= {"sensitivity": sensitivity, "speed": speed, "speed-nuts": speed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", choices=CASES, metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--first", type=int, default=9000, help="the first seed")
    parser.add_argument("--each", action="store_true", help="print every run too")
    given = parser.parse_args()
    for case in given.cases:
        columns = defaultdict(list)
        for row in CASES[case](case, range(given.first, given.first + given.runs)):
            if given.each:
                print(
                    case, {name: float(f"{value:.3g}") for name, value in row.items()}, flush=True
                )
            for name, value in row.items():
                columns[name].append(float(value))
        print(f"{case:44} {'runs':>5} {'mean':>9} {'median':>9} {'largest':>9}")
        for name, x in columns.items():
            print(f"  {name:42} {len(x):5} {np.mean(x):9.3g} {np.median(x):9.3g} {max(x):9.3g}")
        sys.stdout.flush()


if __name__ == "__main__":
    main()

"""The paper's two preliminary studies, each on one day of SciRDv1 noise: Eryn's settings, and the number of knots."""

import logging
import time
from dataclasses import replace

import numpy as np

import simulate
from lisa_noise.akima.blocks import locate_nulls, place_knots, psd_block
from lisa_noise.akima.climb import climb_psd
from lisa_noise.akima.knot_count import count_knots
from lisa_noise.conditioning import prepare
from lisa_noise.constants import DAY
from lisa_noise.inference.samplers import eryn
from lisa_noise.inference.samplers.chains import thinned
from lisa_noise.instrument.links import SPEED_OF_LIGHT
from lisa_noise.periodogram import Periodogram
from lisa_noise.settings.paper import ErynSettings
from validation.content import Curve, Figure, Panel, Section, Table
from validation.reproduce.claims import Claim
from validation.reproduce.settings import ReproduceSettings

PAPER = ErynSettings("paper")
LIGHTER = (
    replace(PAPER, walkers=56, temperatures=2, burn=350, steps=140, max_steps=140),
    replace(PAPER, walkers=100, temperatures=4, burn=1500, steps=600, max_steps=600),
)
REPEATS = 2
BINS = 128  # a day has a seventh of a week's Fourier bins
DRAWS = 400

log = logging.getLogger(__name__)


def sampler_study(
    settings: ReproduceSettings, ladder: tuple[ErynSettings, ...] | None = None
) -> tuple[Section, list[Claim]]:
    """The PSD of X from independent runs at each of `ladder`, and at our default as the reference."""
    ladder = ladder or ((*LIGHTER, PAPER) if settings.paper else LIGHTER)
    base = settings.fit("blocked")
    scenario = simulate.Scenario(
        1, settings.start_day, settings.seed, "constant", "spectral", noise=simulate.Noise.scirdv1()
    )
    data, akima = (
        prepare(simulate.run(scenario).series, base.fmin, base.fmax),
        replace(base.akima, bins=BINS),
    )
    block = psd_block(
        data.select([0]),
        place_knots((base.fmin, base.fmax), akima),
        locate_nulls(data, akima).of(0),
        akima,
    )
    mode, f = climb_psd(block), np.geomspace(data.f[0], data.f[-1], 200)
    rows, curves, reference = [], [], None
    for each in (settings.eryn, *ladder):
        plan, start = each.schedule, time.perf_counter()
        each = replace(each, checkpoint=settings.eryn.checkpoint)
        runs = [replace(base, eryn=each, seed=(base.seed + k) % 2**32) for k in range(REPEATS)]
        eryn.announce(
            REPEATS * eryn.expected_seconds(block.model, block.bins, plan), replace(base, eryn=each)
        )
        chains = eryn.run_in_processes([(mode, block.bins, run) for run in runs])
        draws = [thinned(one.pooled, DRAWS) for one in chains]
        low, median, high = np.quantile(
            np.log(block.shape.evaluate(np.array(draws), f).re[:, :, 0, 0]),
            [0.05, 0.5, 0.95],
            axis=1,
        )
        reference = median.mean(axis=0) if reference is None else reference
        name = f"{plan.walkers} x {plan.temperatures}, {plan.burn} + {plan.steps}, from the {plan.start}"
        scatter, error = (
            np.sqrt(median.var(axis=0, ddof=1).mean()),
            np.sqrt(np.mean((median - reference) ** 2)),
        )
        rhat = max(one.diagnostics.max_rhat for one in chains)
        rows.append(
            (
                name,
                plan.moves,
                100 * scatter,
                100 * np.median(high - low),
                100 * error,
                rhat,
                round(time.perf_counter() - start),
            )
        )
        curves.append(Curve(name, 1e3 * f, 100 * (high - low).mean(axis=0)))
    columns = (
        "Walkers x temperatures, burn-in + steps",
        "Moves",
        "Scatter of medians [%]",
        "90% width [%]",
    )
    note = (
        f"{REPEATS} independent runs a row. Scatter (between their median PSDs) and error (from the first row's) are "
        "rms over ln f; the width is the median over ln f. R-hat is the worst run's, with each walker as a chain."
    )
    table = Table(
        "Eryn's settings", (*columns, "Error [%]", "R-hat", "Time [s]"), tuple(rows), note
    )
    panel = Panel(
        tuple(curves), "Width of the 90% band on ln S", "Frequency [mHz]", "[%]", True, True
    )
    text = (
        "The PSD of X on one day of stationary SciRDv1 noise, with the paper's priors. The first row is our default; "
        "the others are the paper's way, with rising effort."
        + (
            ""
            if PAPER in ladder
            else " Its own settings, 800 x 8 for 5000 + 2000 steps, run with --paper."
        )
    )
    first, last = rows[1], rows[-1]
    claim = Claim(
        "settings",
        "Stricter settings steady the median PSD and narrow its band",
        "yes",
        f"scatter {first[2]:.3g}% to {last[2]:.2g}%, width {first[3]:.3g}% to {last[3]:.3g}% "
        f"(our default: {rows[0][3]:.3g}%)",
        "Both fall from the lightest to the strictest settings of the sampler study.",
        last[2] < first[2] and last[3] < first[3],
    )
    figure = Figure("The mean over the runs of each setting.", (panel,), 1)
    return Section("The sampler study", text, tables=(table,), figures=(figure,)), [claim]


def broadband(f: np.ndarray) -> np.ndarray:
    """SciRDv1's OMS noise plus four times its test-mass noise, in fractional frequency [1/Hz]: X without its nulls."""
    (testmass, *_), (oms, *_) = simulate.Noise.scirdv1().per_link
    w = 2 * np.pi * f
    readout = (oms * w) ** 2 * (1 + (2e-3 / f) ** 4)
    return (
        readout + 4 * (testmass / w) ** 2 * (1 + (4e-4 / f) ** 2) * (1 + (f / 8e-3) ** 4)
    ) / SPEED_OF_LIGHT**2


def knot_study(settings: ReproduceSettings, steps: int = 4000) -> tuple[Section, list[Claim]]:
    log.info("Reversible jump over the number of knots")
    base = settings.fit("blocked")
    f = np.arange(np.ceil(base.fmin * DAY), base.fmax * DAY + 0.5) / DAY
    d = np.sqrt(broadband(f) / 2) * (
        np.random.default_rng(settings.seed).standard_normal((len(f), 2)) @ [1, 1j]
    )
    found = count_knots(
        Periodogram(f, d[None], ("X",), 1 / DAY),
        base.akima,
        most=12,
        steps=steps,
        seed=settings.seed,
    )
    shares, diagnostics = found.probabilities, found.diagnostics
    best, counts = max(shares, key=shares.__getitem__), np.arange(2, 13)
    answers = {7 <= np.bincount(walker).argmax() <= 9 for walker in found.counts}
    curve = Curve("", counts, np.array([shares.get(count, 0.0) for count in counts]), "steps")
    text = (
        "Reversible jump on one day of the analytic test-mass and OMS noise, without nulls. The paper does not say how "
        "long its data were or whether its knots could move. Here they can, so fewer may do than on its even grid. "
        f"The count has R-hat {diagnostics.max_rhat:.3f} and ESS {diagnostics.min_ess:.0f}: take its "
        "probabilities as rough unless these are near 1 and over 100."
    )
    claim = Claim(
        "knots",
        "Reversible jump prefers 8 knots",
        "slightly",
        f"{best} knots ({shares[best]:.0%}); 8 have {shares.get(8, 0):.1%}; R-hat {diagnostics.max_rhat:.2f}",
        "The most probable count is 7, 8 or 9, with knots free to move. Open unless all walkers agree.",
        answers.pop() if len(answers) == 1 else None,
    )
    panel = Panel(
        (curve,), "Knots from 0.05 to 100 mHz", "Count", "Posterior probability", vlines=(8.0,)
    )
    figure = Figure("Every count from 2 to 12 is equally likely beforehand.", (panel,), 2)
    return Section("The number of knots", text, figures=(figure,)), [claim]

"""The paper's two preliminary studies on a day of SciRDv1 noise: Eryn's settings, and knots."""

import logging
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import simulate
from lisa_noise.akima.blocks import Block, psd_blocks
from lisa_noise.akima.builder import AkimaBuilder
from lisa_noise.akima.knot_count import count_knots
from lisa_noise.akima.modes import psd_mode
from lisa_noise.bins import average, unbinned
from lisa_noise.conditioning import prepare
from lisa_noise.constants import DAY
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers import eryn
from lisa_noise.inference.samplers.chains import thinned
from lisa_noise.instrument.noises import oms_psd, testmass_psd
from lisa_noise.periodogram import Periodogram
from lisa_noise.settings import FitSettings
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


class _Runs(NamedTuple):
    """Independent runs at one setting of Eryn."""

    name: str
    moves: str
    median: np.ndarray  # (run, frequency): of ln S
    width: np.ndarray  # (run, frequency): of the 90% band on ln S
    rhat: float
    seconds: float

    @property
    def scatter_percent(self) -> float:
        return 100 * float(np.sqrt(self.median.var(axis=0, ddof=1).mean()))

    @property
    def width_percent(self) -> float:
        return 100 * float(np.median(self.width))

    def row(self, reference: "_Runs") -> tuple[str | float, ...]:
        error = 100 * np.sqrt(np.mean((self.median - reference.median.mean(axis=0)) ** 2))
        percents = self.scatter_percent, self.width_percent, error
        return self.name, self.moves, *percents, self.rhat, round(self.seconds)


def sampler_study(
    settings: ReproduceSettings, ladder: tuple[ErynSettings, ...] | None = None
) -> tuple[Section, list[Claim]]:
    """The PSD of X at each of the settings `ladder`, and at our default as the reference."""
    ladder = ladder or ((*LIGHTER, PAPER) if settings.paper else LIGHTER)
    base = settings.fit("blocked")
    block = _one_day(settings, base)
    mode, f = psd_mode(block), np.geomspace(base.fmin, base.fmax, 200)
    kept = [replace(each, checkpoint=base.eryn.checkpoint) for each in (base.eryn, *ladder)]
    runs = [_repeated(block, mode, replace(base, eryn=each), f) for each in kept]
    columns = (
        "Walkers x temperatures, burn-in + steps",
        "Moves",
        "Scatter of medians [%]",
        "90% width [%]",
        "Error [%]",
        "R-hat",
        "Time [s]",
    )
    note = (
        f"{REPEATS} independent runs a row. Scatter (between their median PSDs) and error (from "
        "the first row's) are rms over ln f; the width is the median over ln f. R-hat is the "
        "worst run's, with each walker as a chain."
    )
    table = Table("Eryn's settings", columns, tuple(one.row(runs[0]) for one in runs), note)
    curves = tuple(Curve(one.name, 1e3 * f, 100 * one.width.mean(axis=0)) for one in runs)
    panel = Panel(curves, "Width of the 90% band on ln S", "Frequency [mHz]", "[%]", True, True)
    text = (
        "The PSD of X on one day of stationary SciRDv1 noise, with the paper's priors. The first "
        "row is our default; the others are the paper's way, with rising effort."
    )
    if PAPER not in ladder:
        text += " Its own settings, 800 x 8 for 5000 + 2000 steps, run with --paper."
    ours, first, last = runs[0], runs[1], runs[-1]
    claim = Claim(
        "settings",
        "Stricter settings steady the median PSD and narrow its band",
        "yes",
        f"scatter {first.scatter_percent:.3g}% to {last.scatter_percent:.2g}%, width "
        f"{first.width_percent:.3g}% to {last.width_percent:.3g}% (our default: "
        f"{ours.width_percent:.3g}%)",
        "Both fall from the lightest to the strictest settings of the sampler study.",
        last.scatter_percent < first.scatter_percent and last.width_percent < first.width_percent,
    )
    figure = Figure("The mean over the runs of each setting.", (panel,), 1)
    return Section("The sampler study", text, tables=(table,), figures=(figure,)), [claim]


def _one_day(settings: ReproduceSettings, base: FitSettings) -> Block:
    noise, akima = simulate.Noise.scirdv1(), replace(base.akima, bins=BINS)
    day = simulate.Scenario(
        1, settings.start_day, settings.seed, "constant", "spectral", noise=noise
    )
    data = prepare(simulate.run(day).series, base.fmin, base.fmax)
    model = AkimaBuilder(data, replace(base, akima=akima)).first_guess(unbinned(data))
    return psd_blocks(model, average(data, model.edges))[0]


def _repeated(block: Block, mode: Mode, settings: FitSettings, f: np.ndarray) -> _Runs:
    plan, start = settings.eryn.schedule, time.perf_counter()
    seeded = [replace(settings, seed=(settings.seed + k) % 2**32) for k in range(REPEATS)]
    eryn.announce([(block.model, block.bins)] * REPEATS, settings)
    chains = eryn.run_in_processes([(mode, block.bins, one) for one in seeded])
    draws = np.array([thinned(one.pooled, DRAWS) for one in chains])
    log_psd = np.log(block.model.spectral.evaluate(draws, f).re[:, :, 0, 0])
    low, median, high = np.quantile(log_psd, [0.05, 0.5, 0.95], axis=1)
    name = (
        f"{plan.walkers} x {plan.temperatures}, {plan.burn} + {plan.steps}, from the {plan.start}"
    )
    rhat = max(one.diagnostics.max_rhat for one in chains)
    return _Runs(name, plan.moves, median, high - low, rhat, time.perf_counter() - start)


def broadband(f: np.ndarray) -> np.ndarray:
    """SciRDv1's OMS noise plus four times its test-mass noise [1/Hz]: X without its nulls."""
    (testmass, *_), (oms, *_) = simulate.Noise.scirdv1().per_link
    return oms**2 * oms_psd(f) + 4 * testmass**2 * testmass_psd(f)


def knot_study(settings: ReproduceSettings, steps: int = 4000) -> tuple[Section, list[Claim]]:
    """The posterior of the number of knots, by reversible jump."""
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
        "Reversible jump on one day of the analytic test-mass and OMS noise, without nulls. The "
        "paper does not say how long its data were or whether its knots could move. Here they "
        "can, so fewer may do than on its even grid. The count has R-hat "
        f"{diagnostics.max_rhat:.3f} and ESS {diagnostics.min_ess:.0f}: take its probabilities as "
        "rough unless these are near 1 and over 100."
    )
    claim = Claim(
        "knots",
        "Reversible jump prefers 8 knots",
        "slightly",
        f"{best} knots ({shares[best]:.0%}); 8 have {shares.get(8, 0):.1%}; R-hat "
        f"{diagnostics.max_rhat:.2f}",
        "The most probable count is 7, 8 or 9, with knots free to move. Open unless all walkers "
        "agree.",
        answers.pop() if len(answers) == 1 else None,
    )
    panel = Panel(
        (curve,), "Knots from 0.05 to 100 mHz", "Count", "Posterior probability", vlines=(8.0,)
    )
    figure = Figure("Every count from 2 to 12 is equally likely beforehand.", (panel,), 2)
    return Section("The number of knots", text, figures=(figure,)), [claim]

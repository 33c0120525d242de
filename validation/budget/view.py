"""The report's section on the noise budget."""

import numpy as np

import lisa_noise
from lisa_noise.inference.samplers.chains import thinned
from lisa_noise.models.instrument.terms import NOISES
from validation.budget.agreement import agreement_check
from validation.budget.fitting import instrument_of, is_physical
from validation.budget.tables import NAMES, levels_table
from validation.checks.judge import Judgement
from validation.content import Curve, Figure, Panel, Section
from validation.wording import frequency_unit

TITLE = "The noise budget"
TEXT = (
    "The instrument model explains the spectrum as test-mass and OMS noise on the instrument's "
    "arms. The Galactic foreground and an excess of unknown origin are added only if the data ask "
    "for them. Errors are one standard deviation, and levels suppose data in fractional frequency."
)
CAPTION = (
    "The terms of the budget, with their 90% bands. PSDs are averaged over the channels, and leave "
    "out narrow lines. An excess that a known noise could hide has a band that reaches below zero."
)
COLOURS = dict(zip(NAMES, ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00"), strict=True))
DRAWS = 100
BAND = (0.05, 0.5, 0.95)
POINTS = 256
DEPTH = 1e-3  # of the total's lowest PSD away from the nulls: where the first panel ends


def section(shown: Judgement, physical: lisa_noise.Fit | None) -> Section:
    """The check on the stretch `shown`, with the budget of its `physical` fit.

    If the estimate under test is of the instrument model, the budget is that estimate's own.
    """
    if is_physical(shown.estimate):
        physical = shown.estimate
    check = agreement_check(shown, physical)
    if physical is None:
        return Section(TITLE, checks=(check,))
    return Section(TITLE, TEXT, (check,), (levels_table(physical),), (figure(physical),))


def figure(fit: lisa_noise.Fit) -> Figure:
    """Each component's PSD and share by frequency, and the noise curves over the textbook's."""
    spectral = instrument_of(fit)
    f = np.geomspace(fit.fmin, fit.fmax, POINTS)
    unit_name, unit = frequency_unit(fit.fmax)
    x, xlabel = f / unit, f"Frequency [{unit_name}]"
    theta = thinned(fit.theta, DRAWS // 2)
    theta = np.vstack([theta, 2 * fit.theta.mean(axis=0) - theta])  # mirrored, for smooth medians
    components = spectral.components()
    psds = {
        kind: np.einsum("diif->df", components[kind].evaluate(theta, f, fit.stretch).re)
        / len(fit.channels)
        for kind in dict.fromkeys(spectral.kinds)
    }
    total = np.sum(list(psds.values()), axis=0)
    shares = {kind: 100 * psd / total for kind, psd in psds.items()}
    curves = {kind: one for kind, one in spectral.curves(theta, f).items() if kind in NOISES}
    whole = Curve("Total", x, np.median(total, axis=0), "dashed", colour="black")
    limits = DEPTH * np.quantile(total, 0.05), 3 * total.max()
    panels = (
        Panel((*_bands(x, psds), whole), "PSD", xlabel, "[unit²/Hz]", True, True, ylim=limits),
        Panel(_bands(x, shares), "Share of the PSD", xlabel, "[%]", xlog=True, hlines=(0.0,)),
        Panel(_bands(x, curves), "Noise curve over the textbook's", xlabel, xlog=True, hlines=(1,)),
    )
    return Figure(CAPTION, panels)


def _bands(x: np.ndarray, draws: dict[str, np.ndarray]) -> tuple[Curve, ...]:
    curves = []
    for kind, values in draws.items():
        low, median, high = np.quantile(values, BAND, axis=0)
        curves.append(Curve("", x, low, "band", high, COLOURS[kind]))
        curves.append(Curve(NAMES[kind], x, median, colour=COLOURS[kind]))
    return tuple(curves)

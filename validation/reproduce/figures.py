"""The paper's five figures, drawn from our fits."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from lisa_noise.akima.model import akima_of, psd_parts
from lisa_noise.bins import average, edges_around
from lisa_noise.linalg.runtime import double_precision, jax
from validation.checks.comparison import ScoredFit
from validation.content import Curve, Figure, Panel
from validation.estimators.welch import welch

TEXT = (
    "For the first segment. Lines are posterior medians, inside 90% credible bands that are "
    "mostly narrower than the lines. The truth, which the paper does not show, is dashed."
)
COLOURS = ("#0072b2", "#d55e00")  # blocked and full
DRAWS = 100
ZOOM = 0.06  # to each side of a null, over the first null's frequency
FREQUENCY = "Frequency [mHz]"

type Part = Callable[[np.ndarray], np.ndarray]  # from spectra (..., p, p) to what a panel shows


def five(blocked: ScoredFit, full: ScoredFit) -> tuple[Figure, ...]:
    """From the fits of one segment under each likelihood."""
    data, nulls = blocked.dataset.data, blocked.dataset.nulls or ()
    centres, names = [null.frequency for null in nulls], data.channels
    estimate = welch(blocked.dataset.series)

    def panels(parts: dict[str, Part], edges: np.ndarray, ylabel: str, xlog: bool) -> list[Panel]:
        """One for each of `parts`, between `edges`."""
        edges_and_middles = np.interp(np.arange(0, len(edges), 0.5), range(len(edges)), edges)
        index = np.unique(np.searchsorted(data.f[:-1], edges_and_middles))
        f, truth = data.f[index], blocked.dataset.true_spectrum
        assert truth is not None
        seen = average(data, np.concatenate([[0], edges, [np.inf]]))
        inside = np.flatnonzero(seen.weight[1:-1]) + 1
        draws = [entry.fit.draws(f, DRAWS) for entry in (blocked, full)]
        found = []
        for title, part in parts.items():
            true = part(truth[index])
            curves = [
                Curve(
                    "periodogram", 1e3 * seen.f[inside], part(seen.power.joined()[inside]), "points"
                ),
                Curve("Welch", 1e3 * f, part(estimate.spectrum(f)), colour="#009e73"),
            ]
            under: list[Curve] = []
            for label, colour, drawn in zip(("blocked", "full"), COLOURS, draws, strict=True):
                low, median, high = np.quantile(part(drawn), [0.05, 0.5, 0.95], axis=0)
                for target, scale in ((curves, 1), (under, true)):
                    target.append(Curve("", 1e3 * f, low / scale, "band", high / scale, colour))
                    target.append(Curve(label, 1e3 * f, median / scale, colour=colour))
            curves.append(Curve("truth", 1e3 * f, true, "dashed"))
            strip = Panel(tuple(under), ylabel="/ truth", ylim=(0.4, 1.6), hlines=(1.0,))
            found.append(Panel(tuple(curves), title, FREQUENCY, ylabel, xlog, True, strip=strip))
        return found

    def element(i: int, j: int) -> Part:
        return lambda spectra: np.abs(spectra[..., i, j])

    edges = edges_around(data, 220, centres, 1e-3)
    offsets = ZOOM * min(centres, default=0) * np.sinh(np.linspace(-3, 3, 91)) / np.sinh(3)
    zooms = []
    for i, name in enumerate(names):
        for null in (null for null in nulls if null.channel == name):
            title = f"{name} at {1e3 * null.frequency:.2f} mHz"
            zooms += panels({title: element(i, i)}, null.frequency + offsets, "PSD [1/Hz]", False)
    autos = {name: element(i, i) for i, name in enumerate(names)}
    crosses = {names[i] + names[j]: element(i, j) for i, j in combinations(range(len(names)), 2)}
    return (
        _components(blocked),
        Figure(
            "Figure 2. The PSDs under both likelihoods, over the periodogram (averaged in bands) "
            "and Welch's estimate.",
            tuple(panels(autos, edges, "PSD [1/Hz]", True)),
        ),
        Figure(
            "Figure 3. The same around each null. The paper's bound on the quality factors, 30, "
            "keeps the fits from reaching the nulls' depth.",
            tuple(zooms),
        ),
        _histograms(blocked, full),
        Figure(
            "Figure 5. The moduli of the CSDs under both likelihoods, over the "
            "cross-periodograms (averaged in bands).",
            tuple(panels(crosses, edges, "|CSD| [1/Hz]", True)),
        ),
    )


def _components(entry: ScoredFit) -> Figure:
    fit = entry.fit
    spectral = akima_of(fit.model)
    theta = fit.theta[np.argmax(np.nan_to_num(fit.chains.log_likelihood, nan=0))]
    values = spectral.physical(theta)[: spectral.psd_size]
    nulls = spectral.null_parameters(theta)[0]
    knots = np.exp(spectral.knots), np.exp(values[: len(spectral.knots)])

    def panel(f: np.ndarray, title: str, xlog: bool) -> Panel:
        with double_precision():
            spline, parts = jax.tree.map(np.asarray, psd_parts(values, spectral.precompute(f)))
        lowest = 0.4 * f[0] if xlog else f[0]  # the first knot is at half the band's start
        shown = (knots[0] > lowest) & (knots[0] < 1.01 * f[-1])
        curves = [
            Curve("PSD", 1e3 * f, spectral.evaluate(theta, f).re[0, 0], colour=COLOURS[0]),
            Curve("Akima spline", 1e3 * f, np.exp(spline), "dashed", colour="#111111"),
            Curve("knots", 1e3 * knots[0][shown], knots[1][shown], "markers", colour="#111111"),
        ]
        for lorentzian, taper in parts:
            near = taper > 1e-9
            curves.append(
                Curve(
                    "inverse Lorentzians",
                    1e3 * f[near],
                    np.exp(lorentzian)[near],
                    "dashed",
                    colour=COLOURS[1],
                )
            )
        ends = (
            () if xlog else tuple(1e3 * end for end in nulls[:, 2:].ravel() if f[0] < end < f[-1])
        )
        return Panel(tuple(curves), title, FREQUENCY, "PSD [1/Hz]", xlog, True, vlines=ends)

    whole = panel(np.geomspace(fit.fmin, fit.fmax, 1000), fit.channels[0], True)
    return Figure(
        "Figure 1. The spline and the inverse Lorentzians that make one PSD, in the blocked "
        "fit's best draw. Dotted lines mark f_low and f_high, where the tapers end.",
        (whole, panel(np.linspace(0.1 * fit.fmax, fit.fmax, 600), "The nulls", False)),
        2,
    )


def _histograms(blocked: ScoredFit, full: ScoredFit) -> Figure:
    edges = np.linspace(-5, 5, 51)
    x, panels = (edges[1:] + edges[:-1]) / 2, []
    normal = np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)
    for i, name in enumerate(blocked.fit.channels):
        curves, under = [], []
        for label, colour, entry in zip(("blocked", "full"), COLOURS, (blocked, full), strict=True):
            z = np.sqrt(2) * entry.whitened[:, i]
            density = np.histogram([z.real, z.imag], edges)[0] / (2 * len(z) * np.diff(edges))
            curves.append(
                Curve(label, x, np.where(density > 0, density, np.nan), "steps", colour=colour)
            )
            under.append(Curve(label, x, density / normal, "steps", colour=colour))
        curves.append(Curve("unit normal", x, normal, "dashed", colour="#111111"))
        strip = Panel(tuple(under), ylabel="/ normal", ylim=(0.7, 2.0), hlines=(1.0,))
        panels.append(
            Panel(tuple(curves), name, "Whitened amplitude", "Density", ylog=True, strip=strip)
        )
    caption = (
        "Figure 4. Real and imaginary parts of the data, each channel divided by its PSD, "
        "against a unit normal."
    )
    return Figure(caption, tuple(panels))

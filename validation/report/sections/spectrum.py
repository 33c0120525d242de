"""The main figure: the spectral matrix with the data and the truth. Also a zoom on each null."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lisa_noise.basis import find_convention, is_tdi, rotate_spectrum, rotation
from lisa_noise.bins import average, edges_of_density, rebin, unbinned
from lisa_noise.constants import AET, XYZ
from lisa_noise.linalg.matrices import coherency, psds, smallest_eigenvalue, split
from lisa_noise.periodogram import Periodogram
from validation.checks.inspection import Inspected
from validation.content import Curve, Figure, Panel
from validation.data.dataset import Dataset
from validation.wording import frequency_unit

MOST_CHANNELS = 4  # in the main figure
MOST_NULLS = 6  # of a channel, in the zooms
POINTS = 110  # averages of the data in a panel
LEAST = 12  # Fourier bins in such an average
ZOOM = 120  # Fourier bins on each side of a null
IN_STRIP = 0.93  # share of the points that a strip must show: a null's core does not set its scale
ESTIMATE, BAND = "estimate", "90% credible band"
BLUE = "#0072b2"


def band_curves(x: np.ndarray, draws: np.ndarray | None) -> list[Curve]:
    """The credible band of `draws` (draw, len(x)), if there are any."""
    if draws is None:
        return []
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    return [Curve(BAND, x, low, "band", high, BLUE)]


def strip_limits(deviation: np.ndarray, centre: float) -> tuple[float, float]:
    """Limits around `centre` that hold most of `deviation`. A ratio stops at zero."""
    finite = np.abs(deviation[np.isfinite(deviation)])
    reach = max(1.3 * float(np.quantile(finite, IN_STRIP)), 1e-3) if finite.size else 1.0
    return max(centre - reach, 0) if centre else -reach, centre + reach


def psd_label(dataset: Dataset) -> str:
    """Only data that carry the arms are known to be in fractional frequency."""
    if dataset.response is None:
        return "[data unit²/Hz]"
    return "[(Δ\N{GREEK SMALL LETTER NU}/\N{GREEK SMALL LETTER NU})²/Hz]"


@dataclass(frozen=True)
class _Quantity:
    """One real function of frequency, as each source has it."""

    data: np.ndarray  # (point,)
    residual: np.ndarray  # (point,): the data against the reference
    estimate: np.ndarray  # (grid,)
    reference: np.ndarray  # (grid,): the truth, or without one the estimate
    draws: np.ndarray | None  # (draw, grid)


class _Plotter:
    """Panels of the matrix in the basis `channels`."""

    def __init__(
        self, dataset: Dataset, inspected: Inspected, data: Periodogram, channels: tuple[str, ...]
    ) -> None:
        convention = None if channels == data.channels else find_convention(dataset.series)

        def rotated(matrices: np.ndarray) -> np.ndarray:
            return rotate_spectrum(matrices, data.channels, channels, convention)

        self.channels, self.psd_label = channels, psd_label(dataset)
        self.has_truth = dataset.true_spectrum is not None
        self.data = replace(data, d=rotation(data.channels, channels, convention) @ data.d)
        self.edges = _edges(self.data)
        self.bins = average(self.data, self.edges)
        self.full_reference = rotated(
            inspected.spectrum if dataset.true_spectrum is None else dataset.true_spectrum
        )
        self.reference = self.full_reference[inspected.grid]
        self.estimate = rotated(inspected.spectrum[inspected.grid])
        self.draws = None if inspected.draws is None else rotated(inspected.draws)
        self.unit_name, unit = frequency_unit(self.data.f[-1])
        self.x, self.data_x = self.data.f[inspected.grid] / unit, self.bins.f / unit
        whitened = replace(self.data, d=self.data.d / np.sqrt(psds(self.full_reference)).T)
        self.ratios = psds(average(whitened, self.edges).power.joined())
        reference = unbinned(self.data)._replace(power=split(self.full_reference))
        self.expected = rebin(reference, self.edges).power.joined()

    def psd(self, i: int) -> Panel:
        quantity = self._quantity(lambda matrices: psds(matrices)[..., i], self.ratios[:, i])
        return self._panel(quantity, f"PSD of {self.channels[i]}", is_power=True)

    def coherency(self, i: int, j: int, imaginary: bool) -> Panel:
        def part(matrices: np.ndarray) -> np.ndarray:
            pair = coherency(matrices[..., [i, j], :][..., [i, j]])[..., 0, 1]
            return pair.imag if imaginary else pair.real

        residual = part(self.bins.power.joined()) - part(self.expected)
        name = f"{'Im' if imaginary else 'Re'} coherency {self.channels[i]}{self.channels[j]}"
        return self._panel(self._quantity(part, residual), name, is_power=False)

    def quietest(self) -> Panel:
        """The data are projected on the reference's own quietest combination, bin by bin."""
        values, vectors = np.linalg.eigh(self.full_reference)
        projected = np.einsum("fi,if->f", vectors[..., 0].conj(), self.data.d)[None]

        def mean_power(d: np.ndarray) -> np.ndarray:
            return average(replace(self.data, d=d), self.edges).power.re[0, 0]

        quantity = self._quantity(smallest_eigenvalue, mean_power(projected / values[:, 0] ** 0.5))
        quantity = replace(quantity, data=mean_power(projected))
        return self._panel(quantity, "Smallest eigenvalue", is_power=True)

    def _quantity(self, of: Callable[[np.ndarray], np.ndarray], residual: np.ndarray) -> _Quantity:
        draws = None if self.draws is None else of(self.draws)
        data = of(self.bins.power.joined())
        return _Quantity(data, residual, of(self.estimate), of(self.reference), draws)

    def _panel(self, quantity: _Quantity, title: str, is_power: bool) -> Panel:
        """A power is compared with its reference by their ratio, the rest by their difference."""
        x, against, centre = self.x, np.divide if is_power else np.subtract, float(is_power)
        curves = [Curve("data", self.data_x, quantity.data, "points")]
        curves += [*band_curves(x, quantity.draws), Curve(ESTIMATE, x, quantity.estimate)]
        if self.has_truth:
            curves.append(Curve("truth", x, quantity.reference, "dashed"))
        spread = None if quantity.draws is None else against(quantity.draws, quantity.reference)
        under = band_curves(x, spread)
        under.append(Curve(ESTIMATE, x, against(quantity.estimate, quantity.reference)))
        residual = Curve("data", self.data_x, quantity.residual, "points")
        in_view = under if self.has_truth else [*under, residual]
        limits = strip_limits(np.concatenate([curve.y for curve in in_view]) - centre, centre)
        if is_power or not self.has_truth:
            under.insert(0, residual)
        ylabel = "Ratio" if is_power else "Diff."
        strip = Panel(tuple(under), ylabel=ylabel, ylim=limits, hlines=(centre,))
        labels = f"Frequency [{self.unit_name}]", self.psd_label if is_power else ""
        return Panel(tuple(curves), title, *labels, xlog=True, ylog=is_power, strip=strip)


def _edges(data: Periodogram) -> np.ndarray:
    """Of the data's averages [Hz]: evenly in ln f, with more towards the top, where nulls lie."""
    density = 1 / data.f + 4 / data.f[-1]
    density = np.minimum(density * POINTS / density.sum(), 1 / LEAST)
    return edges_of_density(data.f, data.df, max(int(density.sum()), 2), density)


@np.errstate(all="ignore")  # an estimate may have negative PSDs
def spectrum_figures(
    dataset: Dataset, inspected: Inspected, data: Periodogram
) -> tuple[Figure, ...]:
    """The main figure. Data without a truth also get the other basis and the quietest channel."""
    channels = dataset.data.channels
    plotter, count = _Plotter(dataset, inspected, data, channels), min(len(channels), MOST_CHANNELS)
    panels = tuple(
        plotter.psd(i) if i == j else plotter.coherency(min(i, j), max(i, j), imaginary=i > j)
        for i in range(count)
        for j in range(count)
    )
    reference = "truth" if plotter.has_truth else "estimate"
    caption = f"The spectral matrix. The strips compare with the {reference}."
    if count < len(channels):
        caption += f" These are the first {count} of {len(channels)} channels."
    main = Figure(caption, panels, count, main=True)
    if plotter.has_truth or len(channels) == 1:
        return (main,)
    further = [plotter.quietest()]
    if is_tdi(channels):
        other = _Plotter(dataset, inspected, data, AET if set(channels) == set(XYZ) else XYZ)
        further = [*map(other.psd, range(3)), *further]
    caption = (
        "Combinations of the channels show errors that their own PSDs hide. The smallest "
        "eigenvalue is the power of the quietest combination at each frequency."
    )
    return main, Figure(caption, tuple(further), 2)


def null_figure(dataset: Dataset, inspected: Inspected, data: Periodogram) -> tuple[Figure, ...]:
    """A row per channel, and a column per null."""
    nulls = dataset.nulls or inspected.nulls or dataset.dips
    rows = []
    for i, channel in enumerate(dataset.data.channels[:MOST_CHANNELS]):
        own = [null for null in nulls if null.channel == channel]
        # A, E and T have no nulls of their own, and are shown at those of X.
        own = own or [null for null in nulls if null.channel == nulls[0].channel]
        zooms = (_zoom(dataset, inspected, data, i, null.frequency) for null in own[:MOST_NULLS])
        rows.append([panel for panel in zooms if panel is not None])
    panels = tuple(panel for row in rows for panel in row)
    origin = "the orbits' value" if dataset.nulls else "its estimated frequency"
    caption = f"Each null, bin by bin, around {origin}. Its drift, or leakage, sets its depth."
    columns = len(rows[0]) if 2 <= len(rows[0]) <= 4 else 3
    return (Figure(caption, panels, columns),) if panels else ()


def _zoom(
    dataset: Dataset, inspected: Inspected, data: Periodogram, i: int, frequency: float
) -> Panel | None:
    truth = dataset.true_spectrum
    near = np.flatnonzero(np.abs(data.f - frequency) <= ZOOM * data.df)
    if len(near) < 2:
        return None
    x = 1e6 * (data.f - frequency)
    curves = [Curve("data", x[near], np.abs(data.d[i, near]) ** 2, "points")]
    drawn = np.isin(inspected.grid, near)
    if inspected.draws is not None and drawn.any():
        curves += band_curves(x[inspected.grid[drawn]], inspected.draws[:, drawn, i, i].real)
    curves.append(Curve(ESTIMATE, x[near], inspected.spectrum[near, i, i].real))
    if truth is not None:
        curves.append(Curve("truth", x[near], truth[near, i, i].real, "dashed"))
    title = f"{data.channels[i]} at {1e3 * frequency:.3f} mHz"
    labels = "Offset from the null [µHz]", psd_label(dataset)
    return Panel(tuple(curves), title, *labels, ylog=True, vlines=(0.0,))

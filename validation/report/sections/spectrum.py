"""The main figure: the spectral matrix with the data and the truth, and a zoom on each null."""

from dataclasses import replace

import numpy as np

from lisa_noise.bins import average, edges_of_density, rebin, unbinned
from lisa_noise.linalg.matrices import coherency, psds, split
from validation.checks.inspection import Inspected
from validation.content import Curve, Figure, Panel
from validation.data.dataset import Dataset
from validation.wording import frequency_unit

MOST_CHANNELS = 4  # in the main figure
POINTS = 110  # averages of the data in a panel
LEAST = 12  # Fourier bins in such an average
ZOOM = 120  # Fourier bins on each side of a null
ESTIMATE, BAND = "estimate", "90% credible band"
BLUE = "#0072b2"


def band_curves(x: np.ndarray, draws: np.ndarray | None) -> list[Curve]:
    """The credible band of `draws` (draw, len(x)), if there are any."""
    if draws is None:
        return []
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    return [Curve(BAND, x, low, "band", high, BLUE)]


def strip_limits(deviation: np.ndarray, centre: float) -> tuple[float, float]:
    """Wide enough for most of `deviation`: a null's core should not set the scale. A ratio stops at zero."""
    finite = np.abs(deviation[np.isfinite(deviation)])
    reach = max(1.3 * float(np.quantile(finite, 0.93)), 1e-3) if finite.size else 1.0
    return max(centre - reach, 0) if centre else -reach, centre + reach


def spectrum_figure(evidence: Dataset, inspected: Inspected) -> Figure:
    data, truth, grid = evidence.data, evidence.true_spectrum, inspected.grid
    name, unit = frequency_unit(data.f[-1])
    x, count = data.f[grid] / unit, min(len(data.channels), MOST_CHANNELS)
    density = 1 / data.f + 4 / data.f[-1]
    density = np.minimum(density * POINTS / density.sum(), 1 / LEAST)
    edges = edges_of_density(data.f, data.df, max(int(density.sum()), 2), density)
    bins = average(data, edges)
    with np.errstate(all="ignore"):  # an estimate may have negative PSDs
        reference = inspected.spectrum if truth is None else truth
        ratios = psds(
            average(replace(data, d=data.d / np.sqrt(psds(reference)).T), edges).power.joined()
        )
        expected = coherency(
            rebin(unbinned(data)._replace(power=split(reference)), edges).power.joined()
        )
        matrices = [bins.power.joined(), inspected.spectrum[grid], reference[grid], inspected.draws]
        coherencies = [None if each is None else coherency(each) for each in matrices]

    def panel(i: int, j: int) -> Panel:
        part = np.imag if i > j else np.real
        chosen = matrices if i == j else coherencies
        seen, mean, base, draws = (
            None if m is None else part(m[..., min(i, j), max(i, j)]) for m in chosen
        )
        assert seen is not None and mean is not None and base is not None
        curves = [Curve("data", bins.f / unit, seen, "points"), *band_curves(x, draws)]
        curves += [Curve(ESTIMATE, x, mean, colour=BLUE)] + [Curve("truth", x, base, "dashed")] * (
            truth is not None
        )
        against = np.divide if i == j else np.subtract
        with np.errstate(all="ignore"):
            offset, spread = against(mean, base), None if draws is None else against(draws, base)
        under = [*band_curves(x, spread), Curve(ESTIMATE, x, offset, colour=BLUE)]
        shown = [curve.y - (i == j) for curve in under]
        if i == j or truth is None:
            residual = ratios[:, i] if i == j else seen - part(expected[:, min(i, j), max(i, j)])
            under.insert(0, Curve("data", bins.f / unit, residual, "points"))
            shown += [residual - (i == j)] * (truth is None)
        limits = strip_limits(np.concatenate(shown), float(i == j))
        strip = Panel(
            tuple(under),
            ylabel="Ratio" if i == j else "Difference",
            ylim=limits,
            hlines=(float(i == j),),
        )
        pair = f"{data.channels[min(i, j)]}{data.channels[max(i, j)]}"
        title = (
            f"PSD of {data.channels[i]}"
            if i == j
            else f"Coherency {pair}, {'imaginary' if i > j else 'real'} part"
        )
        label = "[1/Hz]" if evidence.response else "[unit²/Hz]"
        return Panel(
            tuple(curves), title, f"Frequency [{name}]", label * (i == j), True, i == j, strip=strip
        )

    caption = "PSDs on the diagonal; coherency above it (real part) and below it (imaginary part). "
    caption += f"The strips compare with the {'estimate' if truth is None else 'truth'}. Data are averaged in bands."
    if count < len(data.channels):
        caption += f" These are the first {count} of {len(data.channels)} channels."
    return Figure(caption, tuple(panel(i, j) for i in range(count) for j in range(count)), count)


def null_figure(evidence: Dataset, inspected: Inspected) -> tuple[Figure, ...]:
    """A row per channel, and a column per null."""
    data, truth = evidence.data, evidence.true_spectrum
    nulls = evidence.nulls or inspected.nulls or evidence.dips
    rows = [  # A, E and T have no nulls of their own, and are shown at those of X
        [null for null in nulls if null.channel == channel]
        or [n for n in nulls if n.channel == nulls[0].channel]
        for channel in data.channels[:MOST_CHANNELS]
    ]
    panels = []
    for i, row in enumerate(rows):
        for null in row[:6]:
            near = np.flatnonzero(np.abs(data.f - null.frequency) <= ZOOM * data.df)
            if len(near) < 2:
                continue
            x, mean = 1e6 * (data.f - null.frequency), inspected.spectrum[near, i, i].real
            drawn = np.isin(inspected.grid, near)
            power = np.abs(data.d[i, near]) ** 2
            curves = [Curve("data", x[near], power, "points")]
            if inspected.draws is not None and drawn.any():
                curves += band_curves(
                    x[inspected.grid[drawn]], inspected.draws[:, drawn, i, i].real
                )
            curves.append(Curve(ESTIMATE, x[near], mean, colour=BLUE))
            if truth is not None:
                curves.append(Curve("truth", x[near], truth[near, i, i].real, "dashed"))
            title = f"{data.channels[i]} at {1e3 * null.frequency:.3f} mHz"
            panels.append(
                Panel(tuple(curves), title, "Offset [µHz]", "PSD", ylog=True, vlines=(0.0,))
            )
    origin = "the orbits' value" if evidence.nulls else "its estimated frequency"
    caption = f"Each null, bin by bin, around {origin}. Its depth is set by its drift through the record, or by leakage."
    return (
        (Figure(caption, tuple(panels), max(min(len(rows[0]), 4), 3 if len(rows[0]) < 2 else 2)),)
        if panels
        else ()
    )

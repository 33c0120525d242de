"""Where the spectrum departs from test-mass and OMS noise, with the twelve levels of the links free.

The data are whitened by that model and averaged over windows of every width. The levels are then fitted again without
the windows that stand out, until the list is stable: otherwise they would absorb part of a broad excess, and show a
deficit next to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from lisa_noise.constants import XYZ
from lisa_noise.linalg.matrices import cholesky, psds, solve_lower
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Line
from simulate.response import Response
from validation.checks.significance import chi_squared_sigmas, deviance
from validation.findings.records import FALSE_ALARMS, Departure, exponential_sigmas, p_value
from validation.parametric import Parametric, fit_levels, worth

CELL_WIDTH = 0.01  # of its frequency: the narrowest window
CELL_BINS = 16  # and its least number of Fourier bins
WINDOW_GROWTH = 1.4  # from one width of window to the next
NARROWING = 0.88  # of a window's significance, that a narrower one inside it must keep
SMALLEST = 0.02  # a departure of the PSD that is too small to list: other people's filters ripple that much
CHANNEL_SIGMAS = 3.5  # for naming a channel in a departure that is already established
SKIRT = 0.5  # of a window's width, on each side: also kept from the levels, since a departure fades out gradually
LEAST_KEPT = 0.1  # share of the cells that the levels must rest on
REFITS = 6
FILLED_NULL = 0.01  # of a null's frequency, on each side: not looked at in a record with gaps
LOUDEST = 15.0  # whitened power of a Fourier bin, beyond which it pulls the levels no further; noise: 1 in 25,000
STRONG = (
    0.15  # a weaker departure stays in the fit of the levels: it can move them by less than that
)
LOOSEST = 0.2  # a fit that has lost sight of one of the two noises is not used
MAIN_SHARE = 0.25  # for naming a channel by its part in the combination that departs


@dataclass(frozen=True, eq=False)
class _Cells:
    """Weighted sums over narrow stretches of frequency, accumulated from the lowest: (cell + 1, ...)."""

    count: np.ndarray  # independent Fourier bins
    joint: np.ndarray  # z z^H, of the jointly whitened data
    single: np.ndarray  # each channel's power over its PSD
    colour: np.ndarray  # from z to the channels, each over its ASD


def departures(
    data: Periodogram, response: Response, lines: Sequence[Line], gaps: bool
) -> tuple[list[Departure], Parametric]:
    """The departures, and the model that they depart from. The data are X, Y and Z."""
    edges, nulls, weight = (
        _cell_edges(data),
        response.nulls(data.f[0], data.f[-1]),
        worth(data, response),
    )
    for null in (
        nulls if gaps else ()
    ):  # what fills a short gap is not as quiet as the core of a null
        weight[np.abs(data.f / null.frequency - 1) < FILLED_NULL + 3 * response.null_drift()] = 0.0
    for line in lines:  # the taper's kernel falls as 270 / bins^6; go out to a tenth of the noise
        reach = max(CELL_BINS, (2700 * max(line.significance, 0)) ** (1 / 6)) * data.df
        weight = np.where(np.abs(data.f - line.frequency) < reach, 0.0, weight)
    kept = np.ones(len(edges) - 1, bool)
    model = fit_levels(data, response.link_spectra, nulls, weight, loudest=LOUDEST)
    found = _search(_cells(data, model, weight, edges), data, edges)
    for refit in range(REFITS):
        strong = [item for item in found if abs(item[0].joint_size - 1) > STRONG]
        # Noise adds, so a deficit is at first more likely to come from levels that an excess has pulled up.
        excesses = [item for item in strong if item[0].kind == "excess"]
        clear = _outside(
            [span for _, span in (excesses if excesses and refit < REFITS // 2 else strong)],
            len(kept),
        )
        if np.array_equal(clear, kept) or clear.mean() < LEAST_KEPT:
            break
        kept = clear
        other = fit_levels(
            data,
            model.units,
            nulls,
            weight * np.repeat(kept, np.diff(edges)),
            model.log_levels,
            LOUDEST,
        )
        if not other.diagnostics.converged or _looseness(other) > max(
            LOOSEST, 2 * _looseness(model)
        ):
            break
        model, found = other, _search(_cells(data, other, weight, edges), data, edges)
    return [_line(line, model, data) for line in lines] + [
        departure for departure, _ in found
    ], model


def _cell_edges(data: Periodogram) -> np.ndarray:
    edges = [0]
    while edges[-1] < len(data.f):
        edges.append(edges[-1] + max(CELL_BINS, round(CELL_WIDTH * data.f[edges[-1]] / data.df)))
    return np.array([*edges[: max(len(edges) - 2, 1)], len(data.f)])


def _cells(data: Periodogram, model: Parametric, weight: np.ndarray, edges: np.ndarray) -> _Cells:
    def accumulated(values: np.ndarray) -> np.ndarray:
        sums = np.add.reduceat((values.T * weight).T, edges[:-1])
        return np.cumsum(np.concatenate([np.zeros_like(sums[:1]), sums]), axis=0)

    spectrum = model.spectrum(data.f)
    lower = cholesky(spectrum)
    z = solve_lower(lower, data.d.T[..., None])
    single = np.abs(data.d.T) ** 2 / psds(spectrum)
    colour = lower / np.sqrt(psds(spectrum))[..., None]
    return _Cells(*map(accumulated, (np.ones(len(z)), z * z.conj().swapaxes(1, 2), single, colour)))


def _looseness(model: Parametric) -> float:
    """The relative error of the total power of the test masses or of the OMS, whichever is known less well."""
    shares = np.exp(model.log_levels) * np.repeat(np.eye(2), 6, axis=1)
    shares /= shares.sum(axis=1, keepdims=True)
    return float(np.sqrt(np.diag(shares @ model.covariance @ shares.T).max()))


def _search(
    cells: _Cells, data: Periodogram, edges: np.ndarray
) -> list[tuple[Departure, tuple[int, int]]]:
    """Take windows from the most significant down, and join those of one sign that touch. Each comes with its cells."""
    size = len(edges) - 1
    widths = np.unique(
        np.round(WINDOW_GROWTH ** np.arange(np.log(size) / np.log(WINDOW_GROWTH) + 1)).astype(int)
    )
    low, high = np.array(
        [(i, i + w) for w in widths for i in range(0, size - w + 1, max(w // 8, 1))]
    ).T
    enough = cells.count[high] - cells.count[low] >= CELL_BINS / 2
    low, high = low[enough], high[enough]
    count = cells.count[high] - cells.count[low]
    eigenvalues, vectors = np.linalg.eigh(
        (cells.joint[high] - cells.joint[low]) / count[:, None, None]
    )
    sigma = chi_squared_sigmas(deviance(eigenvalues, count), 9)
    worst = np.argmax(eigenvalues - np.log(np.maximum(eigenvalues, 1e-300)), axis=1)
    extreme, direction = (
        eigenvalues[np.arange(len(worst)), worst],
        vectors[np.arange(len(worst)), :, worst],
    )
    chance = np.array([p_value(value, len(sigma)) for value in sigma])
    left = (chance <= FALSE_ALARMS) & (np.abs(extreme - 1) >= SMALLEST)
    found: list[tuple[Departure, tuple[int, int]]] = []
    while left.any():
        best = np.argmax(np.where(left, sigma, 0))
        # A loud, narrow departure is as significant in any window around it, so take the narrowest that will do.
        inner = (
            left & (low >= low[best]) & (high <= high[best]) & (sigma >= NARROWING * sigma[best])
        )
        i = max(np.flatnonzero(inner), key=lambda j: (low[j] - high[j], sigma[j]))
        left &= (high <= low[i]) | (low >= high[i])
        names, ratio = _channels(cells, low[i], high[i], extreme[i], direction[i])
        band = (float(data.f[edges[low[i]]]), float(data.f[edges[high[i]] - 1]))
        departure = Departure(
            kind="excess" if extreme[i] > 1 else "deficit",
            frequency=float(np.sqrt(band[0] * band[1])),
            band=band,
            channels=names,
            size=ratio,
            joint_size=float(extreme[i]),
            sigma=float(sigma[best]),
            p_value=float(chance[best]),
        )
        found = _joined([*found, (departure, (low[i], high[i]))])
    return found


def _channels(
    cells: _Cells, low: int, high: int, extreme: float, direction: np.ndarray
) -> tuple[tuple[str, ...], float]:
    """The channels of a departure in the whitened `direction`, and the worst of their PSDs over the model's."""
    count = cells.count[high] - cells.count[low]
    ratios = (cells.single[high] - cells.single[low]) / count
    shown = np.sign(extreme - 1) * (ratios - 1) > max(CHANNEL_SIGMAS / np.sqrt(count), SMALLEST)
    if not shown.any():  # only the channels' correlations show it; they still tell where it enters
        share = np.abs((cells.colour[high] - cells.colour[low]) @ direction) ** 2
        shown = share >= MAIN_SHARE * share.max()
    return tuple(compress(XYZ, shown)), float(max(ratios[shown], key=lambda ratio: abs(ratio - 1)))


def _joined(
    found: list[tuple[Departure, tuple[int, int]]],
) -> list[tuple[Departure, tuple[int, int]]]:
    """The last one with those of its kind that it nearly touches, described by the most significant among them."""
    last, (low, high) = found[-1]
    reach = 1 + (high - low) // 2
    near = [
        item
        for item in found
        if item[0].kind == last.kind and low - reach <= item[1][1] and item[1][0] <= high + reach
    ]
    best = max((departure for departure, _ in near), key=lambda departure: departure.sigma)
    bands, spans = (
        np.array([departure.band for departure, _ in near]),
        np.array([span for _, span in near]),
    )
    whole = (
        replace(best, band=(float(bands.min()), float(bands.max()))),
        (int(spans.min()), int(spans.max())),
    )
    return [*(item for item in found if item not in near), whole]


def _outside(spans: list[tuple[int, int]], size: int) -> np.ndarray:
    clear = np.ones(size, bool)
    for low, high in spans:
        skirt = 1 + int(SKIRT * min(high - low, size / 10))
        clear[max(low - skirt, 0) : high + skirt] = False
    return clear


def _line(line: Line, model: Parametric, data: Periodogram) -> Departure:
    """Its size is the height that it would have if all its power fell into one Fourier bin."""
    nearby = np.abs(data.f - line.frequency) <= 2 * data.df
    d, spectrum = data.d.T[nearby], model.spectrum(data.f[nearby])
    ratios = np.sum(np.abs(d) ** 2 / psds(spectrum) - 1, axis=0)
    joint = np.sum(np.abs(solve_lower(cholesky(spectrum), d[..., None])) ** 2 - 1)
    shown = ratios >= min(CHANNEL_SIGMAS**2, ratios.max())
    sigma = exponential_sigmas(line.significance)
    channels = tuple(compress(XYZ, shown))
    frequency = float(line.frequency)
    sizes = float(1 + ratios.max()), float(1 + joint)
    return Departure(
        "line",
        frequency,
        (frequency, frequency),
        channels,
        *sizes,
        sigma,
        p_value(sigma, len(data.f)),
    )

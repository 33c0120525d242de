"""Finding nulls in a periodogram. No frequency, count or arm length is known beforehand."""

from dataclasses import dataclass

import numpy as np

from lisa_noise.periodogram import Periodogram

LOG_SCATTER = np.pi / np.sqrt(6)  # standard deviation of the logarithm of one periodogram value
RUNGS = np.array([1, 2, 4, 8])  # a dip's flanks are averaged between these multiples of its scale
SMALLEST_SCALE = 4  # Fourier bins
BLOCKS = 128  # a window is averaged down to this many values when a null is located in it


@dataclass(frozen=True, eq=False)
class Dip:
    """A null that all channels share, each at a slightly different frequency."""

    centre: float  # [Hz]
    order: int  # 2 or 4: the power of |f - centre| that the flanks follow
    frequencies: np.ndarray  # (channel,) [Hz]
    widths: np.ndarray  # (channel,): the distance at which the PSD is twice its floor [Hz]


def log_power(data: Periodogram) -> np.ndarray:
    """ln |d|^2, (channel, frequency). Averages of it, unlike those of the power, are hardly moved by lines."""
    power = data.d.real**2 + data.d.imag**2
    return np.log(np.maximum(power, np.finfo(float).tiny))


def find_nulls(data: Periodogram) -> list[Dip]:
    """The dips whose flanks rise as a power law on both sides and in every channel, by rising frequency."""
    totals = np.pad(np.cumsum(log_power(data), axis=1), ((0, 0), (1, 0)))
    found: list[tuple[int, int, int]] = []
    scale = SMALLEST_SCALE * 2 ** int(np.log2(max(len(data.f) / SMALLEST_SCALE, 1)))
    while (
        scale >= SMALLEST_SCALE
    ):  # from wide to narrow: the widest view of a dip shows its order best
        for index, order in _dips_at(totals, scale, first_bin=data.f[0] / data.df):
            if all(abs(index - other) > 4 * width for other, width, _ in found):
                found.append((index, scale, order))
        scale //= 2
    return [_locate(data, *dip) for dip in sorted(found)]


def _dips_at(totals: np.ndarray, scale: int, first_bin: float) -> list[tuple[int, int]]:
    """(index, order) of the dips whose flanks rise from `scale` to 8 `scale` Fourier bins away."""
    reach = RUNGS[-1] * scale
    centres = np.arange(reach, totals.shape[1] - reach, scale // 4)
    centres = centres[centres + first_bin > 2 * reach]
    # Most places fail at once: the middle is not far below the outer rungs, in the channels' mean.
    both = totals.mean(axis=0)
    middle, whole = (
        (both[centres + half] - both[centres - half]) / (2 * half) for half in (scale, reach)
    )
    centres = centres[whole - middle > 1.8]
    if not len(centres):
        return []
    marks = np.concatenate([-RUNGS[::-1], RUNGS]) * scale
    level = (
        np.diff(totals[:, centres + marks[:, None]], axis=1) / np.diff(marks)[:, None]
    )  # (channel, rung, centre)
    steps = np.stack(
        [np.diff(level[:, 3:], axis=1), np.diff(level[:, 3::-1], axis=1)]
    )  # (side, channel, step, centre)
    mean = steps.mean(axis=1)
    depth = steps.sum(axis=2).min(axis=(0, 1))
    # A second-order null gives steps of 2.8, 1.4 and 1.4. Ask for a clear part of each, and for a total that noise,
    # at six standard errors, cannot make.
    rising = (mean > np.array([1.4, 0.7, 0.7])[:, None]).all(axis=(0, 1))
    deep = depth > max(3.5, 6 * LOG_SCATTER / np.sqrt(scale))
    candidates = np.flatnonzero(rising & deep)
    dips = []
    for run in np.split(candidates, np.flatnonzero(np.diff(centres[candidates]) > 2 * scale) + 1):
        if len(run):
            best = run[np.argmin(level[:, 3, run].mean(axis=0))]
            slope = mean[:, 1:, best].mean() / np.log(2)
            dips.append((int(centres[best]), 4 if slope > 2.9 else 2))
    return dips


def _locate(data: Periodogram, index: int, scale: int, order: int) -> Dip:
    located = np.array([_zoom(channel, index, scale, order) for channel in data.d])
    frequencies = data.f[0] + located[:, 0] * data.df
    return Dip(float(frequencies.mean()), order, frequencies, located[:, 1] * data.df)


def _zoom(d: np.ndarray, centre: float, scale: int, order: int) -> tuple[float, float]:
    """Position and width, in Fourier bins, of the best inverse Lorentzian, on ever narrower windows."""
    reach = 3.0 * scale
    while True:
        block = max(int(2 * reach / BLOCKS), 1)
        first = max(int(centre - reach), 0)
        count = min(int(2 * reach), len(d) - first) // block
        power = np.mean(np.abs(d[first : first + count * block].reshape(count, block)) ** 2, axis=1)
        at = first + block * np.arange(count) + (block - 1) / 2
        positions = centre + np.linspace(-0.3, 0.3, 25) * reach
        widths = np.geomspace(max(block / 2, 1), reach / 2, 8)
        square = (at - positions[:, None, None, None]) ** 2
        # A fourth-order null is a second-order one inside a wider one.
        outer = square + (reach * np.array([0.03, 0.2, 2])[:, None]) ** 2 if order == 4 else 1.0
        shape = (square + widths[:, None, None] ** 2) * outer
        cost = np.log(np.mean(power / shape, axis=-1)) + np.mean(np.log(shape), axis=-1)
        position, width, _ = np.unravel_index(np.argmin(cost), cost.shape)
        centre = positions[position]
        if reach <= max(24, 12 * widths[width]):
            return centre, widths[width]
        reach = max(reach / 3, 24)

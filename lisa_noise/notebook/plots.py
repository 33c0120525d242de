"""Plots of a fit, in the caller's own matplotlib style and on the caller's axes if given."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from lisa_noise.basis import rotate_series
from lisa_noise.bins import average
from lisa_noise.conditioning import condition
from lisa_noise.constants import DAY
from lisa_noise.errors import InputError, require_one_of
from lisa_noise.inference.gaps import without_gaps
from lisa_noise.linalg.matrices import coherency, psds, split
from lisa_noise.notebook.bands import band_draws, credible_band, display_frequencies
from lisa_noise.result.result import Result
from lisa_noise.series import TimeSeries

KINDS = ("psd", "matrix", "time")
SIZE = (7.0, 4.2)  # of a new figure [inch]
PANEL = (3.2, 2.3)  # of each panel of the matrix [inch]
BAND_OPACITY = 0.25
DATA_POINTS = 400  # the periodogram is averaged in at most this many logarithmic bins
FEWEST_AVERAGED = 8  # Fourier bins in a point: fewer would scatter by more than a third
TIMES = 200  # at which a history is drawn: two days apart in a year
BAND_TIMES = 3  # per time slice, at which the width of its band is found
HISTORY_PLACES = (0.15, 0.35, 0.5, 0.7)  # across ln f: 0.28, 1.1, 3.2 and 13 mHz by default
RATIO_POINTS = 2000  # intervals, in each of which a comparison shows its extremes


def plot(
    fit: Result,
    kind: str,
    ax: Any,
    data: TimeSeries | None,
    f: ArrayLike | None,
    channel: str | None,
    label: str | None,
) -> Any:
    """See `Fit.plot`."""
    require_one_of("kind", kind, KINDS)
    if channel is not None:
        require_one_of("channel", channel, fit.channels)
    if kind == "time":
        if data is not None:
            raise InputError("The plot in time shows the fit alone. Leave data out.")
        return _plot_history(fit, _one_axes(ax), f, channel or fit.channels[0], label)
    f = display_frequencies(fit) if f is None else np.atleast_1d(np.asarray(f, float))
    if kind == "matrix":
        return _plot_matrix(fit, ax, data, f, label)
    return _plot_psds(fit, _one_axes(ax), data, f, channel, label)


def plot_ratio(f: np.ndarray, ratio: np.ndarray, title: str, ax: Axes | None) -> Axes:
    """Shade between the least and the greatest of each row of `ratio`."""
    ax = _one_axes(ax)
    starts = np.unique(np.searchsorted(f, np.geomspace(f[0], f[-1], RATIO_POINTS)[:-1]))
    least = np.minimum.reduceat(ratio[:, 0], starts)
    greatest = np.maximum.reduceat(ratio[:, -1], starts)
    (line,) = ax.plot(f[starts], least, linewidth=1)
    ax.plot(f[starts], greatest, linewidth=1, color=line.get_color())
    ax.fill_between(f[starts], least, greatest, color=line.get_color(), alpha=BAND_OPACITY, lw=0)
    ax.axhline(1, color="0.5", linewidth=0.6)
    ax.set(xscale="log", xlabel="Frequency [Hz]", title=title)
    ax.set_ylabel("Power over the reference's,\nin any combination of channels")
    if greatest.max() > 10 * least.min():
        ax.set_yscale("log")
    return ax


def _plot_psds(
    fit: Result,
    ax: Axes,
    data: TimeSeries | None,
    f: np.ndarray,
    channel: str | None,
    label: str | None,
) -> Axes:
    levels, band = psds(fit.spectrum(f)), credible_band(psds(band_draws(fit, f)))
    measured = None if data is None else _measured(fit, data, f)
    for i, name in enumerate(fit.channels):
        if channel in (None, name):
            colour = _curve(ax, f, levels[:, i], band[..., i], _named(label, name))
            if measured is not None:
                _points(ax, measured[0], psds(measured[1])[:, i], colour)
    ax.set(xscale="log", yscale="log", xlabel="Frequency [Hz]", ylabel="PSD [unit²/Hz]")
    ax.legend()
    return ax


def _plot_matrix(
    fit: Result, axes: Any, data: TimeSeries | None, f: np.ndarray, label: str | None
) -> np.ndarray:
    """PSDs on the diagonal, the coherency's real part above it and its imaginary part below."""
    size = len(fit.channels)
    if axes is None:
        axes = _new_axes(size, (PANEL[0] * size, PANEL[1] * size))
    if np.size(axes) != size**2:
        raise InputError(f"The matrix needs {size} x {size} axes, but got {np.size(axes)}.")
    axes = np.reshape(axes, (size, size))
    shown, band = _panels(fit.spectrum(f)), credible_band(_panels(band_draws(fit, f)))
    measured = None if data is None else _measured(fit, data, f)
    for (i, j), ax in np.ndenumerate(axes):
        colour = _curve(ax, f, shown[:, i, j], band[..., i, j], label)
        if measured is not None:
            _points(ax, measured[0], _panels(measured[1])[:, i, j], colour)
        pair = ", ".join(fit.channels[k] for k in sorted((i, j)))
        if i == j:
            ax.set(xscale="log", yscale="log", ylabel=_plain(f"PSD of {fit.channels[i]}"))
        else:
            part = "Re" if i < j else "Im"
            ax.set(xscale="log", ylabel=_plain(f"{part} coherency of {pair}"))
        if i == size - 1:
            ax.set_xlabel("Frequency [Hz]")
    if label:
        axes[0, 0].legend()
    return axes


def _panels(spectrum: np.ndarray) -> np.ndarray:
    """The real number that each panel of the matrix shows, (..., p, p)."""
    upper = np.triu(coherency(spectrum), 1)
    return upper.real + upper.imag.mT + spectrum.real * np.eye(spectrum.shape[-1])


def _plot_history(
    fit: Result, ax: Axes, f: ArrayLike | None, channel: str, label: str | None
) -> Axes:
    if f is None:
        f = fit.fmin * (fit.fmax / fit.fmin) ** np.array(HISTORY_PLACES)
    f, i = np.atleast_1d(np.asarray(f, float)), fit.channels.index(channel)
    t = np.linspace(fit.start, fit.stop, TIMES if fit.continuum.time_dependent else 2)
    levels = psds(fit.spectrum(f, t))[..., i]
    some = np.unique(np.linspace(0, len(t) - 1, BAND_TIMES * len(fit.slices)).astype(int))
    edges = credible_band(psds(band_draws(fit, f, t[some]))[..., i]) / levels[some]
    band = levels * np.apply_along_axis(lambda edge: np.interp(t, t[some], edge), 1, edges)
    days = (t - fit.start) / DAY
    for k, mean in enumerate(levels.mean(axis=0)):
        name = _named(label, f"{f[k]:.3g} Hz")
        _curve(ax, days, levels[:, k] / mean, band[..., k] / mean, name)
    for gap in fit.gaps:
        if gap.stop - gap.start > (fit.stop - fit.start) / (2 * TIMES):
            first, last = (np.array([gap.start, gap.stop]) - fit.start) / DAY
            ax.axvspan(first, last, color="0.9", linewidth=0, zorder=0)
    ax.set(xlabel="Days from the start", ylabel=_plain(f"PSD of {channel} over its mean"))
    ax.legend()
    return ax


def _measured(fit: Result, data: TimeSeries, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies [Hz] and averaged periodogram matrices (point, p, p), across the range of `f`."""
    series = rotate_series(data.between(), fit.channels, fit.settings.aet_convention)
    conditioned = condition(series, fit.fmin, fit.fmax, transients=fit.settings.transients)
    fourier = conditioned.periodogram
    if len(conditioned.holes):  # or their leakage would fill the nulls
        fourier = without_gaps(conditioned, split(fit.spectrum(fourier.f))).periodogram
    edges = np.searchsorted(fourier.f, np.geomspace(f.min(), f.max(), DATA_POINTS + 1))
    edges = np.unique(edges // FEWEST_AVERAGED) * FEWEST_AVERAGED
    bins = average(fourier, np.r_[0, fourier.f[0] + (edges - 0.5) * fourier.df, np.inf])
    return bins.f[1:-1], bins.power.joined()[1:-1]


def _curve(ax: Axes, x: np.ndarray, y: np.ndarray, band: np.ndarray, label: str | None) -> Any:
    """Draw a line with its band, and return their colour."""
    (line,) = ax.plot(x, y, linewidth=1.2, label=label)
    ax.fill_between(x, band[0], band[1], color=line.get_color(), alpha=BAND_OPACITY, linewidth=0)
    return line.get_color()


def _points(ax: Axes, x: np.ndarray, y: np.ndarray, colour: Any) -> None:
    ax.plot(x, y, ".", color=colour, markersize=2.5, alpha=0.5, zorder=1)


def _named(label: str | None, name: str) -> str:
    return f"{label}: {_plain(name)}" if label else _plain(name)


def _plain(text: str) -> str:
    """A channel's name is text, which matplotlib must not read as a formula."""
    return text.replace("$", r"\$")


def _one_axes(ax: Any) -> Axes:
    if ax is None:
        return _new_axes(1, SIZE).item()
    if not isinstance(ax, Axes):
        raise InputError(f"ax is a {type(ax).__name__}, but this plot needs one matplotlib Axes.")
    return ax


def _new_axes(size: int, inches: tuple[float, float]) -> np.ndarray:
    import matplotlib.pyplot as plt  # only here, so that the caller's own figures need no pyplot

    _, axes = plt.subplots(
        size, size, figsize=inches, sharex=True, squeeze=False, layout="constrained"
    )
    return axes

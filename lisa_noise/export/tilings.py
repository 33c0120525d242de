"""Two ways to tile time and frequency: Wilson-Daubechies-Meyer wavelets and short-time transforms.

Each is reduced to what the covariance of a tile depends on: where the tile is, how it weights the
spectrum around there, and how the transform is normalised.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError, require_one_of
from lisa_noise.models.interface import TIME_NODES
from lisa_noise.stretch import Stretch, Window, tukey

if TYPE_CHECKING:
    from lisa_noise.fitting import Fit

PIXEL_DURATION = 7680.0  # [s], as is usual for LISA (Cornish 2020, arXiv:2009.00043)
FEWEST_TILES = 16  # in time, for the default tiles of a short record
LOST_SAMPLES = 48  # that the fitted record may lack: decimation takes about 20 off either end

WDM_NODES = 12  # per layer: they give a fourth-order null's floor to 0.1%
STFT_NODES = 2  # per Fourier bin, which is exact for a window of finite length
STFT_REACH = 128  # [Fourier bins]: the rest of Hann's kernel adds under 1% to a null's floor
MAIN_LOBE = 2  # [Fourier bins] on either side, for Hann's window


@dataclass(frozen=True)
class _Package:
    """A library's default Meyer window, and its normalisation."""

    flat: float  # half width of the window's flat top [layers]
    steepness: float  # the order of the incomplete beta function that shapes its flanks
    scale: Callable[[int, float], float]  # variance over one-sided PSD, from the size and dt


PACKAGES = {
    "wdm-transform": _Package(1 / 3, 1.0, lambda size, dt: size / (2 * dt)),
    "pywavelet": _Package(1 / 4, 4.0, lambda size, dt: 1 / dt),
}


@dataclass(frozen=True, eq=False)
class Tiling:
    """The tiles of a record that lie in a fit's band."""

    time: np.ndarray  # (time,): their centres [s]
    index: np.ndarray  # (frequency,): their frequencies, in units of `spacing`
    spacing: float  # [Hz]
    kernel: Callable[[int], np.ndarray]  # symmetric weights in frequency, for n nodes per spacing
    nodes: int  # the n that a smooth spectrum needs
    time_rule: tuple[np.ndarray, np.ndarray]  # offsets from the centre [s], and their weights
    scale: float  # the covariance of a tile, over the one-sided spectral matrix [Hz]
    dtype: type  # of a tile's value
    description: dict[str, Any]


def wdm_tiling(
    fit: "Fit",
    package: str = "wdm-transform",
    layers: int | None = None,
    steps: int | None = None,
    dt: float | None = None,
) -> Tiling:
    """The pixels of a transform of `layers` x `steps` samples that start at `fit.start`."""
    from scipy.special import betainc

    require_one_of("package", package, PACKAGES)
    library = PACKAGES[package]
    dt, size = _sampling(fit, dt)
    if layers is None:
        layers = 2 ** round(np.log2(min(PIXEL_DURATION / dt, size / FEWEST_TILES)))
    _require_count("layers", layers, 2, size // 2)
    if steps is None:
        steps = size // layers // 2 * 2  # the transform needs an even number
    _require_count("steps", steps, 2, size // layers)
    spacing = 1 / (2 * layers * dt)
    reach = 1 - library.flat

    def window(nodes: int) -> np.ndarray:
        offsets = np.arange(-int(reach * nodes), int(reach * nodes) + 1) / nodes
        flank = np.clip((np.abs(offsets) - library.flat) / (reach - library.flat), 0, 1)
        return np.cos(np.pi / 2 * betainc(library.steepness, library.steepness, flank))

    # A wavelet's rms duration follows from the slope of its Fourier transform.
    fine = 1000
    slope = np.diff(window(fine)) * fine / spacing
    rms_duration = np.sqrt(np.sum(slope**2) / np.sum(window(fine) ** 2)) / (2 * np.pi)
    offsets, weights = np.polynomial.hermite_e.hermegauss(TIME_NODES)
    return Tiling(
        time=fit.start + np.arange(steps) * layers * dt,
        index=_inside_band(fit, spacing, reach, layers),
        spacing=spacing,
        kernel=lambda nodes: window(nodes) ** 2,
        nodes=WDM_NODES,
        time_rule=(offsets * rms_duration, weights / weights.sum()),
        scale=library.scale(layers * steps, dt),
        dtype=float,
        description={"package": package, "layers": layers, "steps": steps, "dt": dt},
    )


def stft_tiling(
    fit: "Fit",
    window: str | ArrayLike = "hann",
    length: int | None = None,
    hop: int | None = None,
    dt: float | None = None,
) -> Tiling:
    """The Fourier bins of tiles of `length` samples, which start `hop` apart from `fit.start`."""
    dt, size = _sampling(fit, dt)
    if length is None:
        length = round(min(DAY / dt, size / 2)) if isinstance(window, str) else np.size(window)
    _require_count("length", length, 4 * MAIN_LOBE, size)
    hop = length if hop is None else hop
    _require_count("hop", hop, 1, size)
    samples = _window_samples(window, length)
    duration = length * dt

    def kernel(nodes: int) -> np.ndarray:
        one_side = np.abs(np.fft.rfft(samples, nodes * length)[: STFT_REACH * nodes + 1]) ** 2
        return np.concatenate([one_side[:0:-1], one_side])

    starts = np.arange(0, size - length + 1, hop) * dt
    return Tiling(
        time=fit.start + starts + duration / 2,
        index=_inside_band(fit, 1 / duration, MAIN_LOBE, length // 2),
        spacing=1 / duration,
        kernel=kernel,
        nodes=STFT_NODES,
        time_rule=Stretch(-duration / 2, duration, Window(samples)).time_rule(TIME_NODES),
        scale=np.sum(samples**2) / (2 * dt),
        dtype=complex,
        description={"window": samples, "length": length, "hop": hop, "dt": dt},
    )


def _sampling(fit: "Fit", dt: float | None) -> tuple[float, int]:
    """The time between the samples that will be transformed [s], and their greatest number."""
    dt = fit.dt if dt is None else dt
    if dt is None:
        raise InputError("This fit does not record the time between its samples. Give dt.")
    if not 0 < dt < np.inf:
        raise InputError(f"dt is {dt}, but it must be a positive number of seconds.")
    return dt, int((fit.stop - fit.start + LOST_SAMPLES * (fit.dt or dt)) / dt)


def _require_count(name: str, value: int, low: int, high: int) -> None:
    if not (isinstance(value, Integral) and low <= value <= high):
        raise InputError(
            f"{name} is {value!r}, but this record needs a whole number from {low} to {high}."
        )


def _inside_band(fit: "Fit", spacing: float, reach: float, nyquist: int) -> np.ndarray:
    """The multiples of `spacing` [Hz] that stay `reach` of them clear of the band's edges."""
    first = int(np.ceil(fit.fmin / spacing + reach))
    last = int(min(fit.fmax / spacing, nyquist) - reach)
    if first > last:
        raise InputError(
            f"The tiles are {spacing:.3g} Hz apart, and none lies wholly in the band from "
            f"{fit.fmin:g} to {fit.fmax:g} Hz. Make them longer in time."
        )
    return np.arange(first, last + 1)


def _window_samples(window: str | ArrayLike, length: int) -> np.ndarray:
    if isinstance(window, str):
        require_one_of("window", window, ("hann", "tukey"))
        return np.hanning(length + 1)[:-1] if window == "hann" else tukey(length)
    samples = np.asarray(window, dtype=float)
    if samples.shape != (length,) or not 0 < np.sum(samples**2) < np.inf:
        raise InputError(
            f"window has shape {samples.shape}, but {length} finite weights are needed, not all 0."
        )
    return samples

"""Handing a fit to other pipelines: Mojito, lisatools, and whatever reads a PSD or an ASD as text."""

import logging
import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.basis import is_tdi
from lisa_noise.constants import LASER_FREQUENCY
from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, check_writable, replacing
from lisa_noise.linalg.matrices import psds, whitener
from lisa_noise.periodogram import CONVENTION, EDGE_TOLERANCE

if TYPE_CHECKING:
    from lisa_noise.fitting import Fit

FORMATS = ("mojito", "lisatools", "psd", "asd")
TEXT_ERROR = (
    1e-3  # largest relative error of a PSD that is interpolated between the rows of a text file
)
MOJITO_LOSS = 1.0  # [nats] that interpolation may cost
MOJITO_SIZES = [2**power for power in range(10, 20)]

log = logging.getLogger(__name__)


def export(
    fit: "Fit",
    format: str,
    path: PathLike,
    *,
    channel: str | None = None,
    f: ArrayLike | None = None,
) -> list[Path]:
    """Write the posterior mean of `fit` in one of `FORMATS`, and return the files written.

    The text formats have two columns, as their readers require. `path` gets `channel`; if none is named it gets the
    first, and each other one goes beside it as NAME_Y.txt. `f` [Hz] replaces the grid of any format but `mojito`.
    """
    if format not in FORMATS:
        raise InputError(f"The format {format!r} is unknown. Choose from {', '.join(FORMATS)}.")
    if channel is not None and format not in ("psd", "asd"):
        raise InputError(
            f"The {format} format holds all channels, so none can be picked. Use psd or asd for one."
        )
    if channel is not None and channel not in fit.channels:
        raise InputError(f"The fit has no channel {channel}, only {', '.join(fit.channels)}.")
    if format == "mojito" and f is not None:
        raise InputError(
            "A Mojito noise estimate has a log-uniform grid of its own, so f cannot be given."
        )
    if format == "mojito" and not is_tdi(fit.channels):
        raise InputError(
            f"A Mojito noise estimate holds X, Y, Z and A, E, T, but the fit has {', '.join(fit.channels)}. "
            "Choose another format."
        )
    path = check_writable(path)
    grid = _fourier_bins(fit) if f is None else np.atleast_1d(np.asarray(f, dtype=float))
    spectrum = _valid_spectrum(fit, grid)
    if format == "mojito":
        _write_mojito(fit, path, grid, spectrum)
    elif format == "lisatools":
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(
                file,
                frequencies=grid,
                covariance=spectrum.transpose(1, 2, 0),
                channels=fit.channels,
                convention=CONVENTION,
                format_version=1,
            )
    else:
        return _write_text(
            fit, format, path, channel, *(_text_grid(fit) if f is None else (grid, psds(spectrum)))
        )
    return [path]


def _fourier_bins(fit: "Fit") -> np.ndarray:
    duration = fit.stop - fit.start
    first, last = (
        fit.fmin * duration * (1 - EDGE_TOLERANCE),
        fit.fmax * duration * (1 + EDGE_TOLERANCE),
    )
    return np.arange(np.ceil(first), np.floor(last) + 1) / duration


def _valid_spectrum(fit: "Fit", f: np.ndarray) -> np.ndarray:
    """No reader checks that the matrices are a covariance, so none leaves here unless they are."""
    spectrum = fit.spectrum(f)
    whitener(spectrum, f)
    return spectrum


def _text_grid(fit: "Fit") -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the PSDs there: intervals are halved until linear and log-log interpolation both hold."""
    features = [null.frequency for null in fit.nulls] + [line.frequency for line in fit.lines]
    f = np.union1d(np.geomspace(fit.fmin, fit.fmax, 2048), features)
    f = f[(f >= fit.fmin) & (f <= fit.fmax)]
    levels = psds(fit.spectrum(f))
    for _ in range(30):
        middle = (f[:-1] + f[1:]) / 2
        exact = psds(fit.spectrum(middle))
        share = (np.log(middle / f[:-1]) / np.log(f[1:] / f[:-1]))[:, None]
        guesses = np.array(
            [(levels[:-1] + levels[1:]) / 2, levels[:-1] * (levels[1:] / levels[:-1]) ** share]
        )
        coarse = (np.abs(guesses / exact - 1).max(axis=(0, 2)) > TEXT_ERROR / 2) & (
            np.diff(f) > 1e-10 * middle
        )
        if not coarse.any():
            break
        places = np.flatnonzero(coarse) + 1
        f, levels = (
            np.insert(f, places, middle[coarse]),
            np.insert(levels, places, exact[coarse], axis=0),
        )
    return f, levels


def _write_text(
    fit: "Fit", format: str, path: Path, channel: str | None, f: np.ndarray, levels: np.ndarray
) -> list[Path]:
    names = fit.channels if channel is None else (channel,)
    paths = [
        path,
        *(path.with_stem(f"{path.stem}_{re.sub(r'[^\w-]', '_', name)}") for name in names[1:]),
    ]
    if len(set(paths)) < len(paths):
        raise InputError(
            f"The channels {', '.join(names)} would share a file name. Export them one at a time."
        )
    unit, power = ("unit^2/Hz", 1.0) if format == "psd" else ("unit/sqrt(Hz)", 0.5)
    with ExitStack() as files:
        for name, target in zip(names, paths, strict=True):
            header = f"frequency [Hz], one-sided {format.upper()} of channel {name!a} [{unit}]; lisa-noise format 1"
            table = np.column_stack([f, levels[:, fit.channels.index(name)] ** power])
            with files.enter_context(replacing(target)).open("w") as file:
                np.savetxt(file, table, fmt=("%.17g", "%.9e"), header=header)
    return paths


def _write_mojito(fit: "Fit", path: Path, bins: np.ndarray, exact: np.ndarray) -> None:
    """Mojito allows only a log-uniform grid, so that is made as fine everywhere as the nulls need it."""
    import h5py

    from lisa_noise.readers.estimate import NoiseEstimate, write_noise_estimates

    white = whitener(exact)
    for size in MOJITO_SIZES:
        f = np.geomspace(fit.fmin, fit.fmax, size)
        spectrum = _valid_spectrum(fit, f)
        error = (
            white
            @ (NoiseEstimate(f, spectrum, fit.channels).spectrum(bins) - exact)
            @ white.conj().mT
        )
        if (loss := np.sum(np.abs(error) ** 2) / 2) < MOJITO_LOSS:
            break
    else:
        log.warning(
            "The finest grid, of %d frequencies, still loses about %.3g nats in narrow features",
            size,
            loss,
        )
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs.update(laser_frequency=LASER_FREQUENCY, pipeline_name="lisa-noise")
        write_noise_estimates(
            file, f, spectrum[None], fit.channels, fit.start, fit.stop - fit.start
        )

"""One entry to all formats: check the request, choose the channels, and write."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.basis import is_tdi
from lisa_noise.constants import AET, XYZ
from lisa_noise.errors import InputError
from lisa_noise.export.grids import fourier_bins, valid_spectrum
from lisa_noise.export.mojito import write_mojito
from lisa_noise.export.text import write_text
from lisa_noise.export.tiles import write_tiles
from lisa_noise.files import PathLike, check_writable, replacing
from lisa_noise.periodogram import CONVENTION

if TYPE_CHECKING:
    from lisa_noise.fitting import Fit
    from lisa_noise.settings import BasisName

OPTIONS = {
    "mojito": ("step_days", "frequencies"),
    "lisatools": ("f", "basis"),
    "psd": ("channel", "f", "basis"),
    "asd": ("channel", "f", "basis"),
    "wdm": ("package", "layers", "steps", "dt", "basis"),
    "stft": ("window", "length", "hop", "dt", "basis"),
}
FORMATS = tuple(OPTIONS)
LISATOOLS_VERSION = 2  # in version 1, `covariance` was complex


def export(
    fit: "Fit",
    format: str,
    path: PathLike,
    channel: str | None = None,
    f: ArrayLike | None = None,
    *,
    basis: "BasisName | None" = None,
    **options: Any,
) -> list[Path]:
    """Write a fit in the form that another pipeline reads.

    Parameters
    ----------
    fit : Fit
        The fit, or a part of it from `Fit.between`.
    format : {"mojito", "lisatools", "psd", "asd", "wdm", "stft"}
        What to write.
    path : path-like
        The file, which is replaced if it exists.
    channel : str, optional
        For "psd" and "asd", whose files have two columns: the one channel to write. A, E or T
        may be asked of a fit of X, Y and Z, and the other way round. By default `path` gets the
        first channel, and each other one goes beside it, as NAME_Y.txt does.
    f : array_like, shape (frequency,), optional
        For "lisatools", "psd" and "asd": the frequencies to write [Hz].
    basis : {"xyz", "aet"}, optional
        The channels to write. The default is the fit's own.
    **options
        For "wdm" and "stft", those of `tile_covariance`. For "mojito", `step_days` between the
        estimates (about 7) and the number of `frequencies` in each (as the nulls need).

    Returns
    -------
    list of Path
        The files written.
    """
    if format not in FORMATS:
        raise InputError(f"The format {format!r} is unknown. Choose from {', '.join(FORMATS)}.")
    for name, value in {"channel": channel, "f": f, "basis": basis, **options}.items():
        if value is not None and name not in OPTIONS[format]:
            raise InputError(
                f"The {format} format takes no {name}, only {', '.join(OPTIONS[format])}."
            )
    path = check_writable(path)
    fit = _in_channels(fit, basis, channel)
    grid = None if f is None else np.atleast_1d(np.asarray(f, dtype=float))
    if format in ("psd", "asd"):
        return write_text(fit, format, path, channel, grid)
    if format == "lisatools":
        _write_lisatools(fit, path, fourier_bins(fit) if grid is None else grid)
    elif format == "mojito":
        write_mojito(fit, path, **options)
    else:
        write_tiles(fit, format, path, **options)
    return [path]


def _in_channels(fit: "Fit", basis: "BasisName | None", channel: str | None) -> "Fit":
    """The fit in the `basis` asked for, or in the one that has the `channel`."""
    if basis is not None:
        fit = fit.in_basis(basis)
    if channel is None or channel in fit.channels:
        return fit
    if basis is None and is_tdi(fit.channels) and channel in XYZ + AET:
        return fit.in_basis("xyz" if channel in XYZ else "aet")
    raise InputError(f"The fit has no channel {channel}, only {', '.join(fit.channels)}.")


def _write_lisatools(fit: "Fit", path: Path, f: np.ndarray) -> None:
    """The default array is real, since lisatools drops the data's imaginary part too early."""
    matrices = valid_spectrum(fit, f).transpose(1, 2, 0)
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(
            file,
            frequencies=f,
            covariance=matrices.real,
            complex_covariance=matrices,
            channels=fit.channels,
            convention=CONVENTION,
            format_version=LISATOOLS_VERSION,
        )

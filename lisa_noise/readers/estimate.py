"""The noise estimates of a Mojito file: written, and read as something to judge like a fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.basis import rotate_spectrum
from lisa_noise.constants import AET, LASER_FREQUENCY, XYZ
from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, check_version
from lisa_noise.linalg.matrices import interpolated
from lisa_noise.periodogram import CONVENTION, in_band
from lisa_noise.readers.formats import blaming, existing_file
from lisa_noise.readers.mojito import laser_frequency

FORMAT_VERSION = 1  # of the conventions that we note in the file


@dataclass(frozen=True, eq=False)
class NoiseEstimate:
    """Spectral matrices on a grid."""

    f: np.ndarray  # (frequency,) [Hz], rising
    matrices: np.ndarray  # (frequency, p, p), one-sided
    channels: tuple[str, ...]

    @property
    def fmin(self) -> float:
        """The bottom of the band [Hz]."""
        return float(self.f[0])

    @property
    def fmax(self) -> float:
        """The top of the band [Hz]."""
        return float(self.f[-1])

    def spectrum(self, f: ArrayLike) -> np.ndarray:
        """(len(f), p, p), interpolated linearly."""
        return interpolated(
            in_band(f, self.fmin, self.fmax, "noise estimate"), self.f, self.matrices
        )


def is_noise_estimate(path: PathLike) -> bool:
    """Whether `path` is a Mojito file with a noise estimate."""
    if not (Path(path).is_file() and h5py.is_hdf5(path)):
        return False
    with blaming(path), h5py.File(path, "r") as file:
        return "noise_estimates" in file


def read_noise_estimate(path: PathLike, time: float | None = None) -> NoiseEstimate:
    """Read the noise estimate of anyone's Mojito file.

    Parameters
    ----------
    path : path-like
        The file.
    time : float, optional
        The estimate nearest to this time [s] is read. By default, the mean of all is.

    Returns
    -------
    NoiseEstimate
        With `spectrum(f)`, `fmin`, `fmax` and `channels`, in fractional frequency [1/Hz].
    """
    path = existing_file(path)
    with blaming(path), h5py.File(path, "r") as file:
        if "noise_estimates" not in file:
            raise InputError("it has no noise_estimates group.")
        group = file["noise_estimates"]
        check_version("it", group.attrs.get("lisa_noise_format", FORMAT_VERSION), FORMAT_VERSION)
        channels = XYZ if "XYZ" in group else AET
        cube = group["".join(channels)]
        grid, times = group["log_frequency_sampling"].attrs, group["sampling"].attrs
        if cube.shape[1:] != (grid["size"], 3, 3) or grid["size"] < 2 or not len(cube):
            raise InputError(
                f"{cube.name} has shape {cube.shape}, but (time, {grid['size']}, 3, 3) is needed."
            )
        rows = range(len(cube))
        if time is not None:
            nearest = int(np.clip(np.rint((time - times["t0"]) / times["dt"]), 0, len(cube) - 1))
            rows = rows[nearest : nearest + 1]
        mean = np.asarray(sum(cube[row].astype(complex) for row in rows)) / len(rows)
        f = np.geomspace(grid["fmin"], grid["fmax"], grid["size"])
        return NoiseEstimate(f, mean / laser_frequency(file) ** 2, channels)


def write_noise_estimates(
    file: h5py.File,
    f: np.ndarray,
    spectra: Iterable[np.ndarray],
    channels: tuple[str, ...],
    t0: float,
    dt: float,
) -> None:
    """Write the group `noise_estimates`, one estimate at a time.

    Parameters
    ----------
    file : h5py.File
        The Mojito file.
    f : ndarray, shape (frequency,)
        Log-uniform frequencies [Hz].
    spectra : iterable of ndarray, shape (frequency, 3, 3)
        In fractional frequency [1/Hz].
    channels : tuple of str
        Those of `spectra`.
    t0, dt : float
        The middle of the first estimate's stretch, and the step to the next [s].
    """
    group = file.create_group("noise_estimates")
    group.attrs.update(convention=CONVENTION, unit="Hz^2/Hz", lisa_noise_format=FORMAT_VERSION)
    group.create_group("log_frequency_sampling").attrs.update(fmin=f[0], fmax=f[-1], size=len(f))
    shape = (len(f), 3, 3)
    for basis in (XYZ, AET):
        name = "".join(basis)
        group.create_dataset(
            name, (0, *shape), complex, maxshape=(None, *shape), chunks=(1, *shape)
        )
    for row, spectrum in enumerate(spectra):
        for basis in (XYZ, AET):
            cube = group["".join(basis)]
            cube.resize(row + 1, axis=0)
            cube[row] = rotate_spectrum(spectrum, channels, basis) * LASER_FREQUENCY**2
    group.create_group("sampling").attrs.update(t0=t0, dt=dt, size=len(group["XYZ"]))

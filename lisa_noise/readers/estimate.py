"""The noise estimate in a Mojito file, as something that can be judged like a fit."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.basis import AET
from lisa_noise.errors import InputError
from lisa_noise.files import PathLike
from lisa_noise.periodogram import EDGE_TOLERANCE
from lisa_noise.readers.formats import blaming
from lisa_noise.readers.mojito import laser_frequency
from lisa_noise.series import XYZ

FORMAT_VERSION = 1  # of the conventions that `export` notes in the file


@dataclass(frozen=True, eq=False)
class NoiseEstimate:
    """Spectral matrices on a grid."""

    f: np.ndarray  # (frequency,) [Hz], rising
    matrices: np.ndarray  # (frequency, p, p), one-sided
    channels: tuple[str, ...]

    @property
    def fmin(self) -> float:
        return float(self.f[0])

    @property
    def fmax(self) -> float:
        return float(self.f[-1])

    def spectrum(self, f: ArrayLike) -> np.ndarray:
        """(len(f), p, p), interpolated linearly, which keeps the matrices positive definite."""
        f = np.atleast_1d(np.asarray(f, dtype=float))
        outside = ~((f >= self.fmin * (1 - EDGE_TOLERANCE)) & (f <= self.fmax * (1 + EDGE_TOLERANCE)))
        if outside.any():
            raise InputError(
                f"{f[outside][0]:g} Hz was asked for, but the noise estimate covers {self.fmin:g} to {self.fmax:g} Hz "
                "and does not extrapolate. Keep to that band."
            )
        left = np.clip(np.searchsorted(self.f, f) - 1, 0, len(self.f) - 2)
        share = np.clip((f - self.f[left]) / (self.f[left + 1] - self.f[left]), 0, 1)[:, None, None]
        return (1 - share) * self.matrices[left] + share * self.matrices[left + 1]


def is_noise_estimate(path: PathLike) -> bool:
    """Whether `path` is a Mojito file with a noise estimate."""
    if not (Path(path).is_file() and h5py.is_hdf5(path)):
        return False
    with blaming(path), h5py.File(path, "r") as file:
        return "noise_estimates" in file


def read_noise_estimate(path: PathLike, time: float | None = None) -> NoiseEstimate:
    """The estimate nearest to `time` [s], or the mean of all, in fractional frequency."""
    with blaming(path), h5py.File(path, "r") as file:
        if "noise_estimates" not in file:
            raise InputError("it has no noise_estimates group.")
        group = file["noise_estimates"]
        if (version := group.attrs.get("lisa_noise_format", FORMAT_VERSION)) > FORMAT_VERSION:
            raise InputError(f"it has format {version}, but this release reads up to {FORMAT_VERSION}. Upgrade.")
        channels = XYZ if "XYZ" in group else AET
        cube, grid, times = group["".join(channels)], group["log_frequency_sampling"].attrs, group["sampling"].attrs
        if cube.shape[1:] != (grid["size"], 3, 3) or grid["size"] < 2 or not len(cube):
            raise InputError(f"{cube.name} has shape {cube.shape}, but (time, {grid['size']}, 3, 3) is needed.")
        rows = range(len(cube))
        if time is not None:
            nearest = int(np.clip(np.rint((time - times["t0"]) / times["dt"]), 0, len(cube) - 1))
            rows = rows[nearest : nearest + 1]
        matrices = sum(cube[row].astype(complex) for row in rows) / len(rows) / laser_frequency(file) ** 2
        return NoiseEstimate(np.geomspace(grid["fmin"], grid["fmax"], grid["size"]), np.asarray(matrices), channels)

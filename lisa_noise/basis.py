"""The X/Y/Z and A/E/T bases, and the rotation between them."""

from dataclasses import replace

import numpy as np

from lisa_noise.constants import AET, XYZ
from lisa_noise.errors import InputError
from lisa_noise.series import TimeSeries

BASES = {"xyz": XYZ, "aet": AET}
XYZ_TO_AET = np.array([[-1, 0, 1], [1, -2, 1], [1, 1, 1]]) / np.sqrt([[2], [6], [3]])


def is_tdi(channels: tuple[str, ...]) -> bool:
    """Whether these are X, Y and Z, or A, E and T, in any order."""
    return set(channels) in (set(XYZ), set(AET))


def rotation(source: tuple[str, ...], target: tuple[str, ...]) -> np.ndarray:
    """The orthogonal matrix R with target = R source. Either side may list its channels in any order."""
    if source == target:
        return np.eye(len(source))
    if not (is_tdi(source) and is_tdi(target)):
        raise InputError(
            f"Channels {', '.join(source)} cannot be turned into {', '.join(target)}: "
            "only X, Y, Z and A, E, T are related. Leave the basis unset."
        )
    rows = dict(zip(XYZ + AET, np.vstack([np.eye(3), XYZ_TO_AET]), strict=True))
    return np.array([rows[name] for name in target]) @ np.array([rows[name] for name in source]).T


def rotate_series(series: TimeSeries, target: tuple[str, ...]) -> TimeSeries:
    """The same data in the channels `target`."""
    if series.channels == target:
        return series
    return replace(
        series, values=rotation(series.channels, target) @ series.values, channels=target
    )


def rotate_spectrum(
    spectrum: np.ndarray, source: tuple[str, ...], target: tuple[str, ...]
) -> np.ndarray:
    """Spectral matrices (..., p, p) of the channels `source`, as those of `target`."""
    if source == target:
        return spectrum
    matrix = rotation(source, target)
    return np.einsum("ia,...ab,jb->...ij", matrix, spectrum, matrix, optimize=True)

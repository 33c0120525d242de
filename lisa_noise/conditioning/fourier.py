"""Fourier data that a caller has made, in the place of a conditioned series."""

from dataclasses import replace

import numpy as np

from lisa_noise.conditioning.conditioned import Conditioned
from lisa_noise.conditioning.refusals import MIN_BINS, check_independent
from lisa_noise.errors import InputError
from lisa_noise.limits import check_size
from lisa_noise.periodogram import EDGE_TOLERANCE, Periodogram

UNEVEN = 1e-6  # of the spacing: frequencies that are off their grid by more are refused


class Transformed(Conditioned):
    """Stands for a series that has no holes and no transients. It has a periodogram, no samples."""

    def __init__(self, data: Periodogram) -> None:
        known = {"t0": data.t0, "channels": data.channels, "window": data.window}
        absent = {"holes": np.zeros(0, int), "light_travel_times": None}
        self.__dict__.update(known, **absent, periodogram=data, band=(data.f[0], data.f[-1]))

    def __repr__(self) -> str:
        return f"Transformed({self.periodogram!r})"


def checked_band(data: Periodogram, fmin: float, fmax: float) -> Periodogram:
    """Return the bins of `data` from `fmin` to `fmax` [Hz]. Refuse what cannot be fitted."""
    f, d, channels = np.asarray(data.f, float), np.asarray(data.d, complex), tuple(data.channels)
    if f.ndim != 1 or d.shape != (len(channels), len(f)):
        raise InputError(
            f"The Fourier data have shape {d.shape}, but (channel, frequency) = "
            f"({len(channels)}, {f.size}) is needed."
        )
    check_size(*d.shape)
    if not (len(f) > 1 and np.all(np.abs(np.diff(f) / data.df - 1) < UNEVEN)):
        raise InputError(f"The frequencies must rise in even steps of df, which is {data.df:g} Hz.")
    if f[0] - data.df > fmin or f[-1] + data.df < fmax:
        raise InputError(
            f"The band is {fmin:g} to {fmax:g} Hz, but the Fourier data run from {f[0]:g} to "
            f"{f[-1]:g} Hz. Set fmin and fmax inside them."
        )
    inside = (f >= fmin * (1 - EDGE_TOLERANCE)) & (f <= fmax * (1 + EDGE_TOLERANCE))
    if inside.sum() < MIN_BINS:
        raise InputError(f"The band holds {inside.sum()} Fourier bins, but {MIN_BINS} are needed.")
    f, d = f[inside], d[:, inside]
    if not (np.isfinite(d).all() and d.any(axis=1).all()):
        raise InputError("The Fourier data must be finite, and no channel may be zero throughout.")
    check_independent(channels, d)
    return replace(data, f=f, d=d, channels=channels)

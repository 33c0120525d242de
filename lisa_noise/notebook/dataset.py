"""A fit as a labelled xarray dataset."""

import numpy as np
import xarray
from numpy.typing import ArrayLike

from lisa_noise.linalg.matrices import coherency, psds
from lisa_noise.notebook.bands import display_frequencies
from lisa_noise.periodogram import CONVENTION
from lisa_noise.result.result import Result


def to_dataset(fit: Result, f: ArrayLike | None, t: ArrayLike | None, draws: int) -> xarray.Dataset:
    """See `Fit.to_xarray`."""
    f = display_frequencies(fit) if f is None else np.atleast_1d(np.asarray(f, float))
    spectrum = fit.spectrum(f, t)
    coordinates: dict[str, object] = {
        "frequency": ("frequency", f, {"units": "Hz"}),
        "channel": list(fit.channels),
        "other_channel": list(fit.channels),
    }
    axes = ["frequency", "channel", "other_channel"]
    if t is not None:
        coordinates["time"] = ("time", np.atleast_1d(np.asarray(t, float)), {"units": "s"})
        axes.insert(0, "time")
    unit = {"units": "unit^2/Hz"}
    variables = {
        "spectrum": (axes, spectrum, unit | {"long_name": "spectral matrix"}),
        "psd": (axes[:-1], psds(spectrum).copy(), unit | {"long_name": "PSD"}),
        "coherency": (axes, coherency(spectrum), {"long_name": "coherency"}),
    }
    if draws:
        variables["draws"] = (["draw", *axes], fit.draws(f, draws, t), unit)
    attributes = {"convention": CONVENTION, "start": fit.start, "stop": fit.stop}
    return xarray.Dataset(variables, coordinates, attributes)

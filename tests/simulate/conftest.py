import os
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from lisa_noise.periodogram import periodogram
from simulate import Scenario

ORBITS = (
    "esa-trailing"
    if Path(os.environ["LISA_NOISE_ORBITS"], "esa-trailing").is_dir()
    else "keplerian"
)


@pytest.fixture(scope="session")
def scenario():
    """Makes a `spectral` Scenario on ESA's orbits if they are here."""
    return partial(Scenario, orbits=ORBITS, fidelity="spectral")


@pytest.fixture(scope="session")
def whitened():
    """(f, z), with z (frequency, 3) the periodogram of a series whitened jointly by `spectrum`."""

    def whiten(series, spectrum, fmax=0.1):
        data = periodogram(series, 1e-4, fmax)
        return data.f, np.linalg.solve(np.linalg.cholesky(spectrum(data.f)), data.d.T[..., None])[
            ..., 0
        ]

    return whiten


@pytest.fixture(scope="session")
def worst_band(whitened):
    """The largest entry of <z z^H> - I in any band, in standard errors. Noise stays under 5."""

    def worst(series, spectrum, fmax=0.1):
        f, z = whitened(series, spectrum, fmax)
        parts = np.split(
            z, np.searchsorted(f, [3e-4, 1e-3, 3e-3, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15])
        )
        errors = [
            np.abs(p.T @ p.conj() / len(p) - np.eye(3)).max() * np.sqrt(len(p) / 1.05)
            for p in parts
            if len(p) > 8
        ]
        return max(errors)

    return worst

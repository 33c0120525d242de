"""The instrument model with known arms: the floor for any estimator that does not know them."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

import lisa_noise
from lisa_noise.constants import LINKS
from lisa_noise.records import Diagnostics
from lisa_noise.series import TimeSeries
from simulate.response import Response


@dataclass(frozen=True, eq=False)
class Parametric:
    """The levels of test-mass and OMS noise, and the spectrum of the fit that found them.

    Attributes
    ----------
    testmass : ndarray, shape (1,) or (6,)
        The test masses' amplitude, or each link's [m/s^2/sqrt(Hz)].
    oms : ndarray, shape (1,) or (6,)
        The same for the optical metrology system [m/sqrt(Hz)].
    fit : Fit
        The whole fit, with its `components` and `parameters`.
    """

    testmass: np.ndarray
    oms: np.ndarray
    fit: lisa_noise.Fit = field(repr=False)

    @property
    def channels(self) -> tuple[str, ...]:
        """The data's channels."""
        return self.fit.channels

    @property
    def diagnostics(self) -> Diagnostics:
        """Whether the optimiser reached the mode."""
        return self.fit.diagnostics

    def spectrum(self, f: ArrayLike) -> np.ndarray:
        """Return the one-sided spectral matrix, (frequency, 3, 3) [unit^2/Hz].

        Parameters
        ----------
        f : array_like, shape (frequency,)
            Frequencies inside the band [Hz].
        """
        return self.fit.spectrum(f)

    def draws(self, f: ArrayLike, n: int, seed: int = 0) -> np.ndarray:
        """Return posterior draws of the spectral matrix, (n, frequency, 3, 3) [unit^2/Hz].

        Parameters
        ----------
        f : array_like, shape (frequency,)
            Frequencies inside the band [Hz].
        n : int
            How many.
        seed : int
            Picks the draws.
        """
        return self.fit.draws(f, n, rng=seed)


def parametric(
    series: TimeSeries,
    response: Response,
    fmin: float = 1e-4,
    fmax: float = 0.1,
    per_link: bool = False,
) -> Parametric:
    """Fit the instrument model on the arms of `response`, with Laplace's approximation.

    Parameters
    ----------
    series : TimeSeries
        X, Y and Z, or A, E and T.
    response : Response
        The instrument. Only its light travel times are used.
    fmin, fmax : float
        The band [Hz].
    per_link : bool
        Whether to fit twelve levels in place of two.

    Returns
    -------
    Parametric
    """
    fit = lisa_noise.fit(
        replace(series, light_travel_times=response.light_travel_times),
        model="instrument",
        sampler="laplace",
        fmin=fmin,
        fmax=fmax,
        instrument={"per_link": per_link},
    )
    endings = [f"_{link}" for link in LINKS] if per_link else [""]
    testmass, oms = (
        np.array([fit.parameters[noise + ending].mean() for ending in endings])
        for noise in ("testmass", "oms")
    )
    return Parametric(testmass, oms, fit)

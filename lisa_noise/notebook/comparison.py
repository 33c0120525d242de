"""How far one fit lies from another, or from a simulation's truth."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lisa_noise.basis import is_tdi, rotate_spectrum
from lisa_noise.constants import XYZ
from lisa_noise.errors import InputError
from lisa_noise.linalg.matrices import whitener
from lisa_noise.periodogram import bin_numbers
from lisa_noise.result.result import Result
from lisa_noise.settings import ConventionName

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Of a longer record every n-th Fourier bin stands for its neighbours. A month has this many.
MOST_BINS = 2**18


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A fit against a reference, on the Fourier bins of the fitted record that both cover.

    Attributes
    ----------
    f : ndarray, shape (frequency,)
        The frequencies [Hz].
    ratio : ndarray, shape (frequency, p)
        The fit's power over the reference's, from the least to the greatest that any combination
        of the channels gives. These are the eigenvalues of S_reference^-1 S_fit.
    loss : ndarray, shape (frequency,)
        The log-likelihood that the fit loses there, on average, if the reference is right [nats].
    """

    f: np.ndarray
    ratio: np.ndarray
    loss: np.ndarray

    @property
    def kl(self) -> float:
        """The whole loss, which is the Kullback-Leibler divergence [nats]."""
        return float(self.loss.sum())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the least and the greatest ratio against frequency.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from lisa_noise.notebook.plots import plot_ratio

        return plot_ratio(self.f, self.ratio, f"KL divergence {self.kl:,.1f} nats", ax)

    def __repr__(self) -> str:
        lowest, highest = self.ratio[:, 0].argmin(), self.ratio[:, -1].argmax()
        return (
            f"Comparison from {self.f[0]:.3g} to {self.f[-1]:.3g} Hz: KL {self.kl:,.1f} nats. "
            f"The fit has from {self.ratio[lowest, 0]:.3g} (at {self.f[lowest]:.5g} Hz) to "
            f"{self.ratio[highest, -1]:.3g} (at {self.f[highest]:.5g} Hz) times the reference's "
            "power."
        )


def compare(fit: Result, reference: Any) -> Comparison:
    """See `Fit.compare`."""
    if not hasattr(reference, "spectrum"):
        raise InputError(
            f"Got a {type(reference).__name__}, but need a fit, or anything with spectrum(f)."
        )
    fmin = max(fit.fmin, getattr(reference, "fmin", 0))
    fmax = min(fit.fmax, getattr(reference, "fmax", np.inf))
    numbers = bin_numbers(1 / fit.df, fmin, fmax)
    if not numbers:
        raise InputError("The two have no frequency in common, so they cannot be compared.")
    stride = 1 + (len(numbers) - 1) // MOST_BINS
    f = np.array(numbers[::stride]) * fit.df

    theirs = np.asarray(reference.spectrum(f))
    if isinstance(reference, Result):
        convention = reference.settings.aet_convention
        theirs = _in_channels_of(fit, theirs, reference.channels, convention)
    elif len(fit.channels) == theirs.shape[-1] == len(XYZ) and is_tdi(fit.channels):
        theirs = _in_channels_of(fit, theirs, tuple(getattr(reference, "channels", XYZ)), None)
    ours = fit.spectrum(f)
    if theirs.shape != ours.shape:
        raise InputError(f"The reference has shape {theirs.shape}, but {ours.shape} is needed.")
    white = whitener(theirs, f)
    ratio = np.linalg.eigvalsh(white @ ours @ white.conj().mT)
    whitener(ours, f)  # refuses what is no covariance
    return Comparison(f, ratio, stride * np.sum(1 / ratio + np.log(ratio) - 1, axis=1))


def _in_channels_of(
    fit: Result, spectrum: np.ndarray, channels: tuple[str, ...], convention: ConventionName | None
) -> np.ndarray:
    """By way of X, Y and Z, since the two may mean different things by A, E and T."""
    if not (is_tdi(channels) and is_tdi(fit.channels)):
        return rotate_spectrum(spectrum, channels, fit.channels)
    xyz = rotate_spectrum(spectrum, channels, XYZ, convention)
    return rotate_spectrum(xyz, XYZ, fit.channels, fit.settings.aet_convention)

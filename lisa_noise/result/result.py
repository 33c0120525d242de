"""What a finished fit holds, and what can be asked of it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.basis import rotate_spectrum
from lisa_noise.errors import InputError
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import definite
from lisa_noise.models.interface import Model
from lisa_noise.models.lines.draws import LineErrors
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.periodogram import in_band
from lisa_noise.records import Diagnostics, Line, Null
from lisa_noise.result.summary import Exact, Table
from lisa_noise.settings import FitSettings

MAX_DRAWN = 500_000_000  # complex numbers that one call of `draws` may return: 8 GB


@dataclass(frozen=True, eq=False)
class Result:
    """A `Fit`, less the methods that store it or fit again."""

    continuum: Exact | Table = field(repr=False)
    narrow: Lines = field(repr=False)
    chains: Chains = field(repr=False)
    settings: FitSettings = field(repr=False)
    channels: tuple[str, ...]
    model_channels: tuple[str, ...] = field(
        repr=False
    )  # those that `continuum` and `narrow` describe
    start: float  # time of the first sample [s]
    stop: float  # the end of the last [s]
    model: Model | None = field(
        default=None, repr=False
    )  # at its mode, with its tuned prior; not stored

    @property
    def fmin(self) -> float:
        return self.settings.fmin

    @property
    def fmax(self) -> float:
        return self.settings.fmax

    @property
    def df(self) -> float:
        """The spacing of the data's Fourier bins [Hz]."""
        return self.narrow.df

    @property
    def diagnostics(self) -> Diagnostics:
        return self.chains.diagnostics

    @property
    def theta(self) -> np.ndarray:
        """The draws of all chains, (draw, parameter)."""
        return self.chains.pooled

    @cached_property
    def nulls(self) -> list[Null]:
        """The matrix model gives A/E/T data the nulls of the X, Y and Z that they are made of."""
        return [
            Null(
                self.model_channels[channel], float(frequency.mean()), float(frequency.std()), order
            )
            for channel, order, frequency in self.continuum.nulls()
        ]

    @property
    def lines(self) -> list[Line]:
        """The narrow lines that the data asked for, by rising frequency."""
        return self.narrow.records(self.model_channels, self.channels)

    def spectrum(self, f: ArrayLike, lines: bool = True) -> np.ndarray:
        """The posterior mean at the frequencies `f` [Hz], (len(f), p, p). With `lines=False`, the continuum alone."""
        f = in_band(f, self.fmin, self.fmax, "fit")
        continuum = self.continuum.mean(f)
        return self._finished(self.narrow.added_to(continuum, f) if lines else continuum)

    def draws(self, f: ArrayLike, n: int) -> np.ndarray:
        """`n` posterior draws, spread evenly over the chains, (n, len(f), p, p). Past their number, some repeat."""
        f = in_band(f, self.fmin, self.fmax, "fit")
        if not 1 <= n <= MAX_DRAWN / (len(f) * len(self.channels) ** 2):
            raise InputError(
                f"{n} draws at {len(f)} frequencies were asked for; ask for at least 1, and under 8 GB."
            )
        return self._finished(
            self._line_errors.added_to(self.continuum.draws(f, n), f, self.settings.seed)
        )

    def indefinite(self, f: ArrayLike) -> np.ndarray:
        """Where the mean is not positive definite, (len(f),). Only the Akima model can be."""
        return ~definite(self.spectrum(f))

    @cached_property
    def _line_errors(self) -> LineErrors:
        return LineErrors.of(self.narrow, self.continuum.mean, (self.fmin, self.fmax))

    def _finished(self, spectrum: RealImag) -> np.ndarray:
        matrices = rotate_spectrum(spectrum.joined(), self.model_channels, self.channels)
        return (matrices + matrices.conj().swapaxes(-1, -2)) / 2

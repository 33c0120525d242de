"""What a finished fit holds, and what can be asked of it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.inference.slicing import FittedSlice
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import definite
from lisa_noise.models.interface import Model, NullDraws
from lisa_noise.models.lines.draws import LineErrors
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.periodogram import in_band
from lisa_noise.records import Diagnostics, Gap, Line, Null, Transient
from lisa_noise.result.folding import AsFitted, Folded
from lisa_noise.result.line_shares import lines_at, lines_over
from lisa_noise.result.summary import Exact, Table, evenly
from lisa_noise.series import TimeSeries
from lisa_noise.settings import FitSettings
from lisa_noise.stretch import Stretch

MAX_VALUES = 500_000_000  # complex numbers that one call may return: 8 GB
MATRICES_AT_ONCE = 500_000  # evaluated together: 70 MB for three channels
# A fit answers this far outside its record, as a share of the duration. That forgives rounding,
# and the samples that decimation takes off the ends.
TIME_MARGIN = 1e-3
WHOLE = 0.98  # of the record: `update` takes data that are up to 1% longer than its one slice
SAME_WINDOW = 0.01  # two windows whose kernels differ by less than this share are taken as one


@dataclass(frozen=True, eq=False)
class Result:
    """A `Fit`, less the methods that store it or fit again."""

    continuum: Exact | Table = field(repr=False)  # the smooth part, in `model_channels`
    fitted_slices: tuple[FittedSlice, ...] = field(repr=False)
    chains: Chains = field(repr=False)
    settings: FitSettings = field(repr=False)
    channels: tuple[str, ...]
    model_channels: tuple[str, ...] = field(repr=False)
    to_channels: np.ndarray = field(repr=False)  # (p, p): channels = to_channels @ model_channels
    span: tuple[float, float]  # of the record that was fitted [s]
    model: Model | None = field(default=None, repr=False)  # at its mode; None for a `Table`
    dt: float | None = field(default=None, repr=False)  # of the data [s]; format 1 lacks it
    view: Stretch | None = field(default=None, repr=False)  # set by `between` and `over`

    @property
    def fmin(self) -> float:
        """The bottom of the band [Hz]."""
        return self.settings.fmin

    @property
    def fmax(self) -> float:
        """The top of the band [Hz]."""
        return self.settings.fmax

    @cached_property
    def stretch(self) -> Stretch:
        """The time and the window that `spectrum(f)` describes."""
        if self.view is not None:
            return self.view
        if self._is_one_slice:
            return self.fitted_slices[0].stretch
        return Stretch(self.span[0], self.span[1] - self.span[0])

    @property
    def start(self) -> float:
        """The time of the first sample, on the data's clock [s]."""
        return self.stretch.t0

    @property
    def stop(self) -> float:
        """The end of the last sample, on the data's clock [s]."""
        return self.stretch.stop

    @property
    def df(self) -> float:
        """The spacing of the Fourier bins of the data from `start` to `stop` [Hz]."""
        return 1 / self.stretch.duration

    @property
    def slices(self) -> list[tuple[float, float]]:
        """The start and stop [s] of each time slice that the record was fitted in."""
        return [(one.stretch.t0, one.stretch.stop) for one in self.fitted_slices]

    @property
    def diagnostics(self) -> Diagnostics:
        """Whether the sampler has converged."""
        return self.chains.diagnostics

    @property
    def theta(self) -> np.ndarray:
        """The draws of all chains, (draw, parameter)."""
        return self.chains.pooled

    @cached_property
    def parameters(self) -> dict[str, np.ndarray]:
        """The draws of each named parameter, as one-dimensional arrays."""
        if isinstance(self.continuum, Table):
            return dict(zip(self.continuum.names, self.theta.T, strict=True))
        return self.continuum.spectral.parameters(self.theta)

    @cached_property
    def components(self) -> dict[str, Self]:
        """The terms of a model that is a sum, by name. Each has `spectrum` and `draws`.

        They add up to the fit, since the one named "excess" holds the lines.
        """
        continuum = self.continuum
        if isinstance(continuum, Table):
            return {}
        no_lines = tuple(
            replace(one, lines=one.lines.take(np.zeros(0, int))) for one in self.fitted_slices
        )
        return {
            name: replace(
                self,
                continuum=continuum.component(term),
                fitted_slices=self.fitted_slices if name == "excess" else no_lines,
                model=None,
            )
            for name, term in continuum.spectral.components().items()
        }

    @cached_property
    def nulls(self) -> list[Null]:
        """The nulls, at their mean frequencies from `start` to `stop`.

        A, E and T each mix three nulls, so a fit of those gives the nulls of X, Y and Z.
        """
        return [
            Null(self.model_channels[channel], float(draws.mean()), float(draws.std()), order)
            for channel, order, draws in self.null_draws
        ]

    @cached_property
    def null_draws(self) -> list[NullDraws]:
        """Each draw's frequency of each of the `nulls` [Hz]."""
        return self._smooth.nulls()

    @property
    def lines(self) -> list[Line]:
        """The narrow lines that the data asked for, by rising frequency."""
        parts = self._lines
        fields = ("frequency", "width", "amplitude", "gain")
        pooled = {name: np.concatenate([getattr(one, name) for one in parts]) for name in fields}
        pooled["amplitude"] = pooled["amplitude"] @ self.to_channels.T
        return replace(parts[0], **pooled).records(self.channels, self.channels)

    @property
    def transients(self) -> list[Transient]:
        """The glitches and bad samples that were cut out between `start` and `stop`."""
        found = (transient for one in self.fitted_slices for transient in one.transients)
        return [one for one in found if one.stop > self.start and one.start < self.stop]

    @property
    def gaps(self) -> list[Gap]:
        """The stretches between `start` and `stop` that the fit had no data for."""
        within = [gap for one in self.fitted_slices for gap in one.gaps]
        ends = [self.span[0], *np.ravel(self.slices), self.span[1]]
        slack = TIME_MARGIN * self.fitted_slices[0].stretch.duration
        unfitted = [Gap(a, b) for a, b in zip(ends[::2], ends[1::2], strict=True) if b - a > slack]
        found = sorted(within + unfitted, key=lambda gap: gap.start)
        return [one for one in found if one.stop > self.start and one.start < self.stop]

    def spectrum(self, f: ArrayLike, t: ArrayLike | None = None, lines: bool = True) -> np.ndarray:
        """Return the estimate of the one-sided spectral matrix.

        Parameters
        ----------
        f : array_like, shape (frequency,)
            Frequencies inside the band [Hz].
        t : array_like, shape (time,), optional
            Times on the data's clock [s]. With them, the result is the spectrum at those instants,
            at the mean of the parameters and with no window in it. Without them, it is the
            posterior mean of what the periodogram from `start` to `stop` should be.
        lines : bool
            Whether to include the narrow lines.

        Returns
        -------
        ndarray, shape (frequency, p, p) or (time, frequency, p, p)
            Complex, in the data's unit squared per hertz.
        """
        f = in_band(f, self.fmin, self.fmax, "fit")
        if t is None:
            return self._finished(self._smooth.mean(f), f, self._lines if lines else [])
        instants = self._instants(t, len(f))
        result = np.empty((len(instants), len(f), *self.to_channels.shape), complex)
        times = np.array([instant.t0 for instant in instants])
        for batch in batched(range(len(times)), max(MATRICES_AT_ONCE // len(f), 1)):
            smooth = self.continuum.at(times[list(batch)], f)
            for position, k in enumerate(batch):
                narrow = [lines_at(self.fitted_slices, times[k])] if lines else []
                result[k] = self._finished(smooth.at(position), f, narrow)
        return result

    def draws(
        self,
        f: ArrayLike,
        n: int,
        t: ArrayLike | None = None,
        rng: np.random.Generator | int | None = None,
    ) -> np.ndarray:
        """Return posterior draws of the spectral matrix.

        Parameters
        ----------
        f : array_like, shape (frequency,)
            Frequencies inside the band [Hz].
        n : int
            How many. Past the number that the sampler made, some repeat.
        t : array_like, shape (time,), optional
            Times on the data's clock [s], as for `spectrum`. Each draw is one whole history.
        rng : numpy.random.Generator or int, optional
            Picks the draws at random. Without it they are spread evenly over the chains, and are
            the same in every call.

        Returns
        -------
        ndarray, shape (n, frequency, p, p) or (n, time, frequency, p, p)
            Complex, in the data's unit squared per hertz.
        """
        f = in_band(f, self.fmin, self.fmax, "fit")
        if not 1 <= n <= MAX_VALUES / (len(f) * self.to_channels.size):
            raise InputError(
                f"{n} draws at {len(f)} frequencies were asked for; ask for at least 1, and under "
                "8 GB."
            )
        picks, seed = evenly(n), self.settings.seed
        if rng is not None:
            generator = np.random.default_rng(rng)
            picks = generator.permutation((picks + generator.random()) % 1)
            seed = int(generator.integers(2**32))
        if t is None:
            draws = self._smooth.draws(picks, f)
            for errors in self._line_errors:
                draws = errors.added_to(draws, f, seed)
            return self._finished(draws, f, [])
        by_time = [self._draws_at(one, picks, f, seed) for one in self._instants(t, n * len(f))]
        return np.stack(by_time, axis=1)

    def between(self, start: float | None = None, stop: float | None = None) -> Self:
        """Return this fit for a part of its record, under the default window.

        Parameters
        ----------
        start, stop : float, optional
            Days from this fit's own `start`, as in `TimeSeries.between`.

        Returns
        -------
        Fit
            Its `spectrum(f)` is what the periodogram of ``data.between(start, stop)`` should be,
            and its `nulls`, `lines` and `transients` are those of that part.
        """
        first = self.start if start is None else self.start + start * DAY
        last = self.stop if stop is None else self.start + stop * DAY
        return self._viewed(Stretch(first, last - first))

    def over(self, series: TimeSeries) -> Self:
        """Return this fit for the times of a series, under that series' own window.

        Parameters
        ----------
        series : TimeSeries
            Any stretch of the fitted record. Only its times and its window are used.

        Returns
        -------
        Fit
            Its `spectrum(f)` is what the periodogram of `series` should be.
        """
        return self._viewed(Stretch.of(series))

    def indefinite(self, f: ArrayLike) -> np.ndarray:
        """Return where the mean is not positive definite, which only the Akima model can be.

        Parameters
        ----------
        f : array_like, shape (frequency,)
            Frequencies inside the band [Hz].

        Returns
        -------
        ndarray of bool, shape (frequency,)
        """
        return ~definite(self.spectrum(f))

    @property
    def _is_one_slice(self) -> bool:
        """Whether the record was fitted whole, as one stationary slice."""
        return self.fitted_slices[0].stretch.duration > WHOLE * (self.span[1] - self.span[0])

    def _viewed(self, stretch: Stretch) -> Self:
        if not stretch.duration > 0:
            raise InputError("The stretch that was asked for is empty: start must be before stop.")
        self._require_inside(np.array([stretch.t0, stretch.stop]))
        fitted = self.fitted_slices[0].stretch
        same_time = abs(stretch.duration / fitted.duration - 1) < TIME_MARGIN
        same_window = abs(stretch.kernel_width - fitted.kernel_width) <= (
            SAME_WINDOW * fitted.kernel_width
        )
        as_fitted = self._is_one_slice and same_time and same_window
        return replace(self, view=None if as_fitted else stretch)

    def _instants(self, t: ArrayLike, matrices_each: int) -> list[Stretch]:
        times = np.atleast_1d(t)
        if times.ndim != 1 or not times.size or times.dtype.kind not in "iuf":
            raise InputError(
                f"t is {t!r:.40}, but a list of times in seconds on the data's clock is needed."
            )
        if len(times) * matrices_each * self.to_channels.size > MAX_VALUES:
            raise InputError(
                f"{len(times) * matrices_each:,} matrices were asked for, which is over 8 GB. Ask "
                "for fewer times or frequencies at once."
            )
        self._require_inside(times)
        return [Stretch.instant(one) for one in times]

    def _require_inside(self, times: np.ndarray) -> None:
        first, last = self.span
        margin = TIME_MARGIN * (last - first)
        outside = ~((times >= first - margin) & (times <= last + margin))
        if outside.any():
            raise InputError(
                f"The time {times[outside][0]:.12g} s was asked for, but the fit covers "
                f"{first:.12g} to {last:.12g} s on the data's clock, which is "
                f"{(last - first) / DAY:.6g} days, and does not extrapolate."
            )

    @cached_property
    def _smooth(self) -> AsFitted | Folded:
        if self.view is None and self._is_one_slice:
            return AsFitted(self.continuum, self.stretch)
        return Folded(self.continuum, self.stretch, np.ravel(self.slices))

    @cached_property
    def _lines(self) -> list[Lines]:
        return lines_over(self.fitted_slices, self.stretch)

    @property
    def _whole(self) -> Self:
        """The fit that this is a component of, against which its lines were measured."""
        continuum = self.continuum
        if isinstance(continuum, Table) or continuum.whole is None:
            return self
        return replace(self, continuum=replace(continuum, spectral=continuum.whole, whole=None))

    @cached_property
    def _line_errors(self) -> list[LineErrors]:
        band, smooth = (self.fmin, self.fmax), self._whole._smooth
        return [LineErrors.of(one, smooth.mean, band) for one in self._lines if len(one)]

    def _draws_at(
        self, instant: Stretch, picks: np.ndarray, f: np.ndarray, seed: int
    ) -> np.ndarray:
        draws = self.continuum.draws(picks, f, instant)
        lines = lines_at(self.fitted_slices, instant.t0)
        band, smooth = (self.fmin, self.fmax), self._whole.continuum
        errors = LineErrors.of(lines, lambda near: smooth.central(near, instant), band)
        return self._finished(errors.added_to(draws, f, seed), f, [])

    def _finished(self, spectrum: RealImag, f: np.ndarray, lines: list[Lines]) -> np.ndarray:
        """Add the `lines`, and return exactly Hermitian complex matrices of the fit's channels."""
        for one in lines:
            spectrum = one.added_to(spectrum, f)
        matrices = spectrum.joined()
        if not np.array_equal(self.to_channels, np.eye(len(self.channels))):
            change = self.to_channels
            matrices = np.einsum("ia,...ab,jb->...ij", change, matrices, change, optimize=True)
        return (matrices + matrices.conj().swapaxes(-1, -2)) / 2

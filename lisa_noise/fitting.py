"""Data in, fit out: read, condition, bin, optimise and sample, in that order."""

import logging
import zlib
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from lisa_noise.basis import BASES, assumed_convention, find_convention, rotate_series, rotation
from lisa_noise.bins import edges_around
from lisa_noise.conditioning import Conditioned, TooLittleLeft, check_band, condition
from lisa_noise.constants import AET, DAY, XYZ
from lisa_noise.errors import InputError, require_known, require_one_of
from lisa_noise.files import PathLike
from lisa_noise.inference.record import Bounds, solve_again, solve_record
from lisa_noise.inference.samplers import sample
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.inference.slices import FittedSlice
from lisa_noise.inference.solution import Solution
from lisa_noise.models.builder import BuilderFunction, FunctionBuilder, ModelBuilder
from lisa_noise.models.interface import CHUNK, Model
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.models.prior import Prior
from lisa_noise.notebook import summary
from lisa_noise.notebook.comparison import Comparison, compare
from lisa_noise.notebook.realisation import realisation
from lisa_noise.notebook.snr import waveform_snr
from lisa_noise.result import store
from lisa_noise.result.result import Result
from lisa_noise.result.summary import Exact, resolving_grid
from lisa_noise.series import TimeSeries, sample_range, segment_bounds
from lisa_noise.settings import BasisName, FitSettings, SamplerName

if TYPE_CHECKING:
    import xarray

    from lisa_noise.readers import Record

type Data = "TimeSeries | Record"

# A time slice holds at least this many periods of fmin, as a week does of 0.1 mHz. In a shorter
# one the window would leak into the lowest frequencies.
SLICE_PERIODS = 60
SAME_SPAN = 0.01  # an update's data may differ from the fitted ones by this share of the duration

log = logging.getLogger(__name__)


class Fit(Result):
    """The posterior of a one-sided spectral matrix, in the data's unit squared per hertz.

    `fit` and `load` make one.
    """

    def save(self, path: PathLike) -> None:
        """Write a netCDF file that `lisa_noise.load` and ArviZ open.

        Parameters
        ----------
        path : path-like
            The file. It takes this name only when it is complete.
        """
        store.save(self, path)

    def in_basis(self, basis: BasisName) -> "Fit":
        """Return the same fit for X, Y and Z, or for A, E and T.

        Parameters
        ----------
        basis : {"xyz", "aet"}
            A, E and T follow the convention of the fitted data, or else the orthonormal one.

        Returns
        -------
        Fit
        """
        require_one_of("basis", basis, BASES)
        settings = replace(self.settings, basis=basis)
        if set(self.channels) != set(BASES[basis]):
            convention = assumed_convention(self.channels, settings.aet_convention)
            settings = replace(settings, aet_convention=convention)
        to_channels = rotation(self.model_channels, BASES[basis], settings.aet_convention)
        return replace(self, channels=BASES[basis], to_channels=to_channels, settings=settings)

    def plot(
        self,
        kind: Literal["psd", "matrix", "time"] = "psd",
        ax: Any = None,
        *,
        data: TimeSeries | None = None,
        f: ArrayLike | None = None,
        channel: str | None = None,
        label: str | None = None,
    ) -> Any:
        """Draw the fit with its 90% credible band.

        Parameters
        ----------
        kind : {"psd", "matrix", "time"}
            Each channel's PSD against frequency; the same with the coherencies, in p x p panels;
            or the PSD at a few frequencies against time.
        ax : matplotlib.axes.Axes, optional
            Where to draw; for "matrix", p x p of them. By default, in a new figure.
        data : TimeSeries, optional
            Samples whose averaged periodogram is drawn as points, against frequency.
        f : array_like, shape (frequency,), optional
            The frequencies to draw [Hz].
        channel : str, optional
            The one channel to draw. By default "psd" draws all, and "time" the first.
        label : str, optional
            This fit's name in the legend.

        Returns
        -------
        matplotlib.axes.Axes or ndarray of them
        """
        from lisa_noise.notebook.plots import plot

        return plot(self, kind, ax, data, f, channel, label)

    def compare(self, reference: Any) -> Comparison:
        """Measure this fit against another one.

        Parameters
        ----------
        reference : Fit
            Or anything else with `spectrum(f)`, such as a simulation's truth. It may have another
            band, or the other basis.

        Returns
        -------
        Comparison
            With `kl` [nats], `ratio` and `plot()`.
        """
        return compare(self, reference)

    def to_xarray(
        self, f: ArrayLike | None = None, t: ArrayLike | None = None, draws: int = 0
    ) -> "xarray.Dataset":
        """Return the fit as labelled arrays.

        Parameters
        ----------
        f : array_like, shape (frequency,), optional
            Frequencies [Hz]. By default about a thousand, which resolve the nulls and the lines.
        t : array_like, shape (time,), optional
            Times on the data's clock [s], as for `spectrum`.
        draws : int
            How many posterior draws to include.

        Returns
        -------
        xarray.Dataset
            `spectrum`, `psd`, `coherency` and `draws`, along `frequency`, `channel`,
            `other_channel`, and `time` if `t` is given.
        """
        from lisa_noise.notebook.dataset import to_dataset

        return to_dataset(self, f, t, draws)

    def realisation(
        self, rng: np.random.Generator | int | None = None, dt: float | None = None
    ) -> TimeSeries:
        """Draw Gaussian noise with the fitted spectrum, from `start` to `stop`.

        Parameters
        ----------
        rng : numpy.random.Generator or int, optional
            Fixes the draw. Without it, every call gives another.
        dt : float, optional
            Time between samples [s]. The default is that of the fitted data.

        Returns
        -------
        TimeSeries
            Without gaps or transients. Outside the band, the spectrum keeps its value at the edge.
        """
        return realisation(self, np.random.default_rng(rng), dt)

    def snr(self, waveform: TimeSeries | ArrayLike, lines: bool = True) -> float:
        """Return the optimal signal-to-noise ratio of a waveform in this noise, within the band.

        Parameters
        ----------
        waveform : TimeSeries or array_like, shape (channel, sample)
            The signal in the data's unit, in either basis or in some channels of one. A plain
            array is taken to have the fit's channels, `start` and time step.
        lines : bool
            Whether the fit's narrow lines count as noise. A binary that was still in the fitted
            data is one of them.

        Returns
        -------
        float
        """
        return waveform_snr(self, waveform, lines)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def update(
        self, data: Data, sampler: SamplerName = "laplace", seed: int | None = None
    ) -> "Fit":
        """Fit new residuals of the same record, starting from this fit.

        The model keeps its structure and its time slices. Lines are dropped, kept and added as the
        new data ask.

        Parameters
        ----------
        data : TimeSeries or Record
            The residuals, which span the time that was fitted.
        sampler : {"laplace", "nuts", "eryn"}
            How to draw from the new posterior.
        seed : int, optional
            By default it is derived from this fit's seed and the new mode. Every sweep of a Gibbs
            loop then has new draws, and the whole loop is still reproducible.

        Returns
        -------
        Fit
            A new fit. This one is unchanged.
        """
        if self.model is None:
            raise InputError("A stored fit of your own model cannot be updated. Call fit instead.")
        duration = self.span[1] - self.span[0]
        if abs(_checked(data).duration / duration - 1) > SAME_SPAN:
            raise InputError(
                f"The new data span {data.duration:g} s and the fitted ones {duration:g} s, but an "
                "update is for new residuals of the same stretch. Call fit instead."
            )
        settings = replace(self.settings, sampler=sampler)
        # A stationary model of one slice holds at any time. Otherwise the fit's own clock counts.
        t0 = self.span[0] if self.model.spectral.time_dependent else data.t0
        earlier = [one.delayed(t0 - self.span[0]) for one in self.fitted_slices]
        read = _SliceReader(data, t0, self.model_channels, settings, len(earlier) > 1)
        with threadpool_limits(1, "blas"):
            if self.model.spectral.kinked:
                again = read.conditioned((t0, t0 + data.duration))
                settings = _seeded(settings, seed, again.periodogram.d)
                fitted, chains, continuum, slices = _fit_akima(again, settings, self.model)
            else:
                solution, slices = solve_again(read, earlier, self.model, settings.finds_lines)
                fitted, settings = solution.mode.model, _seeded(settings, seed, solution.mode.theta)
                chains = sample(solution.mode, solution.slices, settings)
                continuum = _continuum(solution, chains, settings)
        return replace(
            self,
            continuum=continuum,
            fitted_slices=tuple(slices),
            chains=_reported(chains),
            settings=settings,
            span=(t0, t0 + data.duration),
            model=fitted,
            view=None,
        )


def load(path: PathLike) -> Fit:
    """Read a fit that `Fit.save` or `lisa-noise fit` wrote, in this release or an earlier one.

    Parameters
    ----------
    path : path-like
        The netCDF file.

    Returns
    -------
    Fit
    """
    return store.load(Fit, path)


def fit(
    data: Data,
    settings: FitSettings | None = None,
    *,
    model: str | BuilderFunction | None = None,
    start: float | None = None,
    stop: float | None = None,
    **options: Any,
) -> Fit:
    """Fit the spectral matrix of a record of any length.

    Parameters
    ----------
    data : TimeSeries or Record
        The samples, (channel, sample). A `Record` is read one time slice at a time.
    settings : FitSettings, optional
        All settings at once.
    model : str or callable, optional
        The name of one of our models, or a function from a `Periodogram` to your own `Model`.
    start, stop : float, optional
        The part to fit, in days from the first sample.
    **options
        Fields of `FitSettings`, such as `fmin` and `fmax` [Hz]. They override `settings`.

    Returns
    -------
    Fit
        The posterior of the one-sided spectral matrix [unit^2/Hz], as a function of frequency and
        time.
    """
    function = model if callable(model) else None
    if isinstance(model, str):
        options["model"] = model
    settings = _resolved(settings, options)
    first, last = sample_range(_checked(data).size, data.dt, start, stop)
    span = data.t0 + first * data.dt, data.t0 + last * data.dt
    if settings.aet_convention is None:
        settings = replace(settings, aet_convention=find_convention(data))
    if settings.basis and set(BASES[settings.basis]) != set(data.channels):
        convention = assumed_convention(data.channels, settings.aet_convention)
        settings = replace(settings, aet_convention=convention)
    channels = data.channels if settings.basis is None else BASES[settings.basis]
    akima = function is None and settings.model == "akima"
    # A, E and T each mix three different nulls, so our own models work on X, Y and Z.
    unmix = function is None and not akima and set(channels) == set(AET)
    model_channels = XYZ if unmix else channels
    bounds = [span] if akima else _slice_bounds(span, settings)
    read = _SliceReader(data, data.t0, model_channels, settings, len(bounds) > 1)

    with threadpool_limits(1, "blas"):  # the matrices are small, and the samplers use the cores
        if akima:
            fitted, chains, continuum, slices = _fit_akima(read.conditioned(span), settings)
        else:
            make_builder = partial(_builder, function, settings, span)
            solution, slices = solve_record(read, bounds, make_builder, settings.finds_lines)
            fitted, chains = solution.mode.model, sample(solution.mode, solution.slices, settings)
            continuum = _continuum(solution, chains, settings)
    return Fit(
        continuum=continuum,
        fitted_slices=tuple(slices),
        chains=_reported(chains),
        settings=settings,
        channels=channels,
        model_channels=model_channels,
        to_channels=rotation(model_channels, channels, settings.aet_convention),
        span=span,
        dt=data.dt,
        model=fitted,
    )


def fit_segments(
    data: Data,
    days: float = 7,
    settings: FitSettings | None = None,
    *,
    start: float | None = None,
    stop: float | None = None,
    **options: Any,
) -> list[Fit]:
    """Make a separate fit of each segment of a record.

    Parameters
    ----------
    data : TimeSeries or Record
        The samples.
    days : float
        The length of a segment. A remainder under half a segment joins the last one.
    settings, start, stop, **options
        As for `fit`.

    Returns
    -------
    list of Fit
        In order of time.
    """
    first, last = np.array(sample_range(_checked(data).size, data.dt, start, stop)) * data.dt / DAY
    bounds = segment_bounds(first, last, days)
    return [fit(data, settings, start=first, stop=last, **options) for first, last in bounds]


def _checked(data: Data) -> Data:
    if not all(hasattr(data, name) for name in ("between", "size", "dt", "t0", "channels")):
        raise InputError(
            f"Got a {type(data).__name__}, but need a TimeSeries: use read(path) or "
            "TimeSeries(values, dt)."
        )
    return data


def _resolved(settings: FitSettings | None, options: dict[str, Any]) -> FitSettings:
    require_known(options, [one.name for one in fields(FitSettings)] + ["start", "stop"])
    return FitSettings(**options) if settings is None else replace(settings, **options)


def _slice_bounds(span: Bounds, settings: FitSettings) -> list[Bounds]:
    """Cut `span` [s] into time slices. A remainder under half a slice joins the last one."""
    days = settings.slice_days or max(7.0, SLICE_PERIODS / settings.fmin / DAY)
    in_days = segment_bounds(0.0, (span[1] - span[0]) / DAY, days)
    return [(span[0] + first * DAY, span[0] + last * DAY) for first, last in in_days]


@dataclass(frozen=True, eq=False)
class _SliceReader:
    """Reads one time slice, turns it into the model's channels, and conditions it."""

    data: Data
    t0: float  # the time of the data's first sample, on the fit's clock [s]
    channels: tuple[str, ...]
    settings: FitSettings = field(repr=False)
    may_skip: bool  # whether there are other slices to bridge one that is lost to gaps

    def __call__(self, bounds: Bounds) -> Conditioned | None:
        series = self._series(bounds)
        check_band(series, self.settings.fmin, self.settings.fmax)
        try:
            return self._conditioned(series)
        except TooLittleLeft as refusal:
            if not self.may_skip:
                raise
            first, last = (np.array(bounds) - self.t0) / DAY
            log.warning("Days %.4g to %.4g are bridged as a gap. %s", first, last, refusal)
            return None

    def conditioned(self, bounds: Bounds) -> Conditioned:
        return self._conditioned(self._series(bounds))

    def _series(self, bounds: Bounds) -> TimeSeries:
        start, stop = np.clip(np.array(bounds) - self.t0, 0, self.data.duration)
        whole = stop - start > self.data.duration - self.data.dt / 2
        series = self.data.between() if whole else self.data.between(start / DAY, stop / DAY)
        if self.t0 != self.data.t0:
            series = replace(series, t0=series.t0 + self.t0 - self.data.t0)
        convention = self.settings.aet_convention or "orthonormal"  # the same for every slice
        return rotate_series(series, self.channels, convention)

    def _conditioned(self, series: TimeSeries) -> Conditioned:
        return condition(series, self.settings.fmin, self.settings.fmax, self.settings.transients)


def _builder(
    function: BuilderFunction | None, settings: FitSettings, span: Bounds, data: Conditioned
) -> ModelBuilder:
    """Return the builder of the model that was asked for, given the first slice `data`."""
    log.info("Fitting %d Fourier bins of %s", len(data.periodogram.f), ", ".join(data.channels))
    if function is not None:
        return FunctionBuilder(function, data.periodogram)
    if settings.model == "instrument":
        from lisa_noise.models.instrument.builder import InstrumentBuilder

        return InstrumentBuilder(data, settings, span)
    from lisa_noise.models.evolving.builder import EvolvingBuilder

    return EvolvingBuilder(data.periodogram, settings)


def _continuum(solution: Solution, chains: Chains, settings: FitSettings) -> Exact:
    model = solution.mode.model
    grid = resolving_grid(model.edges, settings.fmin, settings.fmax)
    return Exact(model.spectral, chains.pooled, grid)


def _seeded(settings: FitSettings, seed: int | None, new: np.ndarray) -> FitSettings:
    """Set `seed`, or else one that follows from the present seed and the `new` numbers."""
    return replace(
        settings, seed=zlib.crc32(new.tobytes(), settings.seed) if seed is None else seed
    )


def _reported(chains: Chains) -> Chains:
    if not chains.diagnostics.converged:
        log.warning("The fit has not converged. %s", chains.diagnostics.message)
    return chains


def _fit_akima(
    data: Conditioned, settings: FitSettings, earlier: Model | None = None
) -> tuple[Model, Chains, Exact, list[FittedSlice]]:
    """Fit the paper's model in the paper's stages, to one slice and without lines."""
    from lisa_noise.akima import infer

    periodogram = data.periodogram
    spectral, chains = infer(periodogram, settings, earlier)
    nulls = [null.frequency.mean() for null in spectral.nulls(chains.pooled)]
    edges = edges_around(periodogram, CHUNK, nulls, 4 * periodogram.df)
    centre = chains.pooled.mean(axis=0)
    model = Model(spectral, Prior.normal(np.zeros(len(centre)), 1.0), centre, edges)
    continuum = Exact(spectral, chains.pooled, resolving_grid(edges, settings.fmin, settings.fmax))
    fitted = FittedSlice(periodogram.stretch, Lines.none(periodogram), data.transients, data.gaps)
    return model, chains, continuum, [fitted]

"""Data in, fit out: read, condition, bin, optimise and sample, in that order."""

import logging
import zlib
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from lisa_noise.basis import BASES, assumed_convention, find_convention, rotation
from lisa_noise.conditioning import Conditioned
from lisa_noise.constants import AET, DAY, XYZ
from lisa_noise.errors import InputError, require_known, require_one_of
from lisa_noise.files import PathLike
from lisa_noise.inference.record import solve_record
from lisa_noise.inference.samplers import sample
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.inference.slicing import (
    Bounds,
    Data,
    FittedSlice,
    SliceReader,
    slice_bounds,
    span_of,
    without_precedents,
)
from lisa_noise.inference.solution import Solution
from lisa_noise.inference.update import solve_again
from lisa_noise.linalg.blas import one_blas_thread
from lisa_noise.models.builder import BuilderFunction, FunctionBuilder, ModelBuilder
from lisa_noise.notebook.methods import Interactive
from lisa_noise.periodogram import Periodogram
from lisa_noise.result import store
from lisa_noise.result.summary import Exact, resolving_grid
from lisa_noise.series import segment_bounds
from lisa_noise.settings import BasisName, FitSettings, SamplerName

SAME_SPAN = 0.01  # an update's data may differ from the fitted ones by this share of the duration

log = logging.getLogger(__name__)


class Fit(Interactive):
    """The posterior of a one-sided spectral matrix, in the data's unit squared per hertz.

    `fit` and `load` make one.

    Attributes
    ----------
    channels : tuple of str
        The names of the matrix's rows and columns.
    span : tuple of float
        The start and stop of the record that was fitted, on the data's clock [s]. A result of
        `between` or `over` keeps it, and has its own `start` and `stop`.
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

    def update(
        self, data: Data, sampler: SamplerName = "laplace", seed: int | None = None
    ) -> "Fit":
        """Fit new residuals of the same record, starting from this fit.

        The model keeps its structure and its time slices. Lines are dropped, kept and added as the
        new data ask.

        Parameters
        ----------
        data : TimeSeries, Record or Periodogram
            The residuals, which span the time that was fitted. Fourier data serve for a fit of one
            time slice.
        sampler : {"laplace", "nuts", "eryn"}
            How to draw from the new posterior.
        seed : int, optional
            By default it is derived from this fit's seed and the new data. Every sweep of a Gibbs
            loop then has new draws, and the whole loop is still reproducible.

        Returns
        -------
        Fit
            A new fit. This one is unchanged.
        """
        if self.model is None:
            raise InputError("A stored fit of your own model cannot be updated. Call fit instead.")
        first, last = span_of(data)
        duration, fitted_duration = last - first, self.span[1] - self.span[0]
        if abs(duration / fitted_duration - 1) > SAME_SPAN:
            raise InputError(
                f"The new data span {duration:g} s and the fitted ones {fitted_duration:g} s, but "
                "an update is for new residuals of the same stretch. Call fit instead."
            )
        if isinstance(data, Periodogram) and len(self.fitted_slices) > 1:
            raise InputError(
                "This fit changes with time, which the Fourier data of its whole record do not "
                "show. Update it with a TimeSeries."
            )
        settings = replace(self.settings, sampler=sampler)
        # A stationary model of one slice holds at any time. Otherwise the fit's own clock counts.
        t0 = self.span[0] if self.model.spectral.time_dependent else data.t0
        earlier = [one.delayed(t0 - self.span[0]) for one in self.fitted_slices]
        read = SliceReader(data, t0, self.model_channels, settings, len(earlier) > 1)
        with one_blas_thread():
            solution, slices, is_alike = solve_again(read, earlier, self.model)
            if seed is None:
                powers = np.array([one.bins.power.re for one in solution.slices])
                seed = zlib.crc32(powers.tobytes(), settings.seed)
            alike = self.chains if is_alike else None
            sampled = _sampled(solution, slices, replace(settings, seed=seed), alike)
        return replace(self, **sampled, span=(t0, t0 + duration), view=None)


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
    data : TimeSeries, Record or Periodogram
        The samples, (channel, sample). A `Record` is read one time slice at a time. Fourier data
        are fitted as they are, as one slice.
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
    if model is not None and function is None:
        options["model"] = model
    settings = _resolved(settings, options)
    span = span_of(data, start, stop)
    if settings.aet_convention is None and not isinstance(data, Periodogram):
        settings = replace(settings, aet_convention=find_convention(data))
    if settings.basis and set(BASES[settings.basis]) != set(data.channels):
        convention = assumed_convention(data.channels, settings.aet_convention)
        settings = replace(settings, aet_convention=convention)
    channels = tuple(data.channels) if settings.basis is None else BASES[settings.basis]
    # A, E and T each mix three different nulls, so our own models work on X, Y and Z.
    unmix = function is None and settings.follows_nulls and set(channels) == set(AET)
    model_channels = XYZ if unmix else channels
    sliced = settings.follows_nulls and not isinstance(data, Periodogram)
    bounds = slice_bounds(span, settings) if sliced else [span]
    read = SliceReader(data, data.t0, model_channels, settings, len(bounds) > 1)
    make_builder = partial(_builder, function, settings, span)

    with one_blas_thread():
        solution, slices = solve_record(read, bounds, make_builder, settings.finds_lines)
        sampled = _sampled(solution, slices, settings)
    return Fit(
        **sampled,
        channels=channels,
        model_channels=model_channels,
        to_channels=rotation(model_channels, channels, settings.aet_convention),
        span=span,
        dt=None if isinstance(data, Periodogram) else data.dt,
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
    first, last = (np.array(span_of(data, start, stop)) - data.t0) / DAY
    bounds = segment_bounds(first, last, days)
    fits = (fit(data, settings, start=first, stop=last, **options) for first, last in bounds)
    return [replace(one, fitted_slices=without_precedents(one.fitted_slices)) for one in fits]


def _resolved(settings: FitSettings | None, options: dict[str, Any]) -> FitSettings:
    require_known(options, [one.name for one in fields(FitSettings)] + ["start", "stop"])
    return FitSettings(**options) if settings is None else replace(settings, **options)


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
    if settings.model == "akima":
        from lisa_noise.akima.builder import AkimaBuilder

        return AkimaBuilder(data.periodogram, settings)
    from lisa_noise.models.evolving.builder import EvolvingBuilder

    return EvolvingBuilder(data, settings)


def _sampled(
    solution: Solution,
    slices: list[FittedSlice],
    settings: FitSettings,
    alike: Chains | None = None,
) -> dict[str, Any]:
    """Draw from the posterior, and return the fields of a `Fit` that the data decide."""
    model, chains = solution.mode.model, sample(solution.mode, solution.slices, settings, alike)
    if not chains.diagnostics.converged:
        log.warning("The fit has not converged. %s", chains.diagnostics.message)
    grid = resolving_grid(model.edges, settings.fmin, settings.fmax)
    return {
        "continuum": Exact(model.spectral, chains.pooled, grid),
        "fitted_slices": tuple(slices),
        "chains": chains,
        "settings": settings,
        "model": model,
    }

"""Data in, fit out: conditioning, model, mode and sampler, in that order."""

import logging
from dataclasses import fields, replace
from typing import Any

from threadpoolctl import threadpool_limits

from lisa_noise.basis import BASES, rotate_series
from lisa_noise.bins import edges_around
from lisa_noise.conditioning import prepare
from lisa_noise.constants import AET, DAY, XYZ
from lisa_noise.errors import InputError, require_known
from lisa_noise.files import PathLike
from lisa_noise.inference.samplers import sample
from lisa_noise.inference.solution import Solution
from lisa_noise.models.interface import CHUNK, Builder
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.models.spline.build import build, rebuild
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Diagnostics
from lisa_noise.result import store
from lisa_noise.result.result import Result
from lisa_noise.result.summary import Exact, resolving_grid
from lisa_noise.series import TimeSeries, segment_bounds
from lisa_noise.settings import FitSettings, SamplerName

log = logging.getLogger(__name__)


class Fit(Result):
    """The posterior of a one-sided spectral matrix, in the data's unit squared per hertz."""

    def save(self, path: PathLike) -> None:
        """Write a netCDF file that `lisa_noise.load` and ArviZ open."""
        store.save(self, path)

    def update(
        self, data: TimeSeries, sampler: SamplerName = "laplace", seed: int | None = None
    ) -> "Fit":
        """Fit new residuals of the same stretch, starting from this fit and keeping its knots, nulls and lines."""
        settings = replace(
            self.settings, sampler=sampler, seed=self.settings.seed if seed is None else seed
        )
        spectra = prepare(
            rotate_series(_checked(data), self.model_channels), self.fmin, self.fmax, settings.seed
        )
        if abs(spectra.df / self.df - 1) > 0.01:
            raise InputError(
                f"The new data span {1 / spectra.df:g} s and the fitted ones {1 / self.df:g} s, but an update is for "
                "new residuals of the same stretch. Call fit instead."
            )
        model, shape = self.model, getattr(self.continuum, "shape", None)
        with threadpool_limits(1, "blas"):
            if isinstance(shape, SplineModel):
                theta, prior = (
                    (self.theta.mean(axis=0), None) if model is None else (model.start, model.prior)
                )
                solution = rebuild(spectra, shape, theta, prior, self.narrow)
            elif model is not None:
                solution = Solution.of(model, spectra)
            else:
                raise InputError(
                    "An Akima fit, or a stored fit of your own model, cannot be updated. Call fit instead."
                )
            return _sampled(solution, spectra, settings, self.channels)


def load(path: PathLike) -> Fit:
    """Read what `Fit.save` wrote."""
    return store.load(Fit, path)


def fit(
    data: TimeSeries,
    settings: FitSettings | None = None,
    *,
    model: str | Builder | None = None,
    start: float | None = None,
    stop: float | None = None,
    **options: Any,
) -> Fit:
    """Fit the spectral matrix of `data`, from day `start` to day `stop`.

    `options` are fields of `FitSettings` (fmin, fmax, likelihood, sampler, basis, seed, ...) and override `settings`.
    `model` is "matrix", "akima", or a function from a `Periodogram` to a `Model`.
    """
    settings = _resolved(
        settings, options | ({} if model is None or callable(model) else {"model": model})
    )
    series = _checked(data).between(start, stop)
    channels = series.channels if settings.basis is None else BASES[settings.basis]
    # A, E and T each mix three different nulls, so the matrix model works on X, Y and Z.
    unmix = settings.model == "matrix" and not callable(model) and set(channels) == set(AET)
    spectra = prepare(
        rotate_series(series, XYZ if unmix else channels),
        settings.fmin,
        settings.fmax,
        settings.seed,
    )
    log.info("Fitting %d Fourier bins of %s", len(spectra.f), ", ".join(spectra.channels))
    with threadpool_limits(1, "blas"):  # the matrices are small, and the samplers use the cores
        if callable(model):
            return _sampled(Solution.of(model(spectra), spectra), spectra, settings, channels)
        if settings.model == "matrix":
            return _sampled(build(spectra, settings), spectra, settings, channels)
        return _akima(spectra, settings)


def fit_segments(
    data: TimeSeries,
    days: float = 7,
    settings: FitSettings | None = None,
    *,
    start: float | None = None,
    stop: float | None = None,
    **options: Any,
) -> list[Fit]:
    """One fit for every `days` of the record; a remainder under half a segment joins the last. Keywords as `fit`."""
    series = _checked(data).between(start, stop)
    bounds = segment_bounds(0.0, series.duration / DAY, days)
    return [fit(series, settings, start=first, stop=last, **options) for first, last in bounds]


def _checked(data: TimeSeries) -> TimeSeries:
    if not isinstance(data, TimeSeries):
        raise InputError(
            f"Got a {type(data).__name__}, but need a TimeSeries: use read(path) or TimeSeries(values, dt)."
        )
    return data


def _resolved(settings: FitSettings | None, options: dict[str, Any]) -> FitSettings:
    require_known(options, [field.name for field in fields(FitSettings)] + ["start", "stop"])
    return FitSettings(**options) if settings is None else replace(settings, **options)


def _warn_if_unconverged(diagnostics: Diagnostics) -> None:
    if not diagnostics.converged:
        log.warning("The fit has not converged. %s", diagnostics.message)


def _sampled(
    solution: Solution, spectra: Periodogram, settings: FitSettings, channels: tuple[str, ...]
) -> Fit:
    chains, model = sample(solution.mode, solution.bins, settings), solution.mode.model
    _warn_if_unconverged(chains.diagnostics)
    continuum = Exact(
        model.spectral, chains.pooled, resolving_grid(model.edges, settings.fmin, settings.fmax)
    )
    return Fit(
        continuum,
        solution.lines,
        chains,
        settings,
        channels,
        spectra.channels,
        spectra.t0, spectra.stretch.stop,
        model,
    )


def _akima(spectra: Periodogram, settings: FitSettings) -> Fit:
    from lisa_noise.akima import infer

    shape, chains = infer(spectra, settings)
    _warn_if_unconverged(chains.diagnostics)
    nulls = shape.nulls(chains.pooled)
    edges = edges_around(spectra, CHUNK, [null.frequency.mean() for null in nulls], 4 * spectra.df)
    continuum = Exact(shape, chains.pooled, resolving_grid(edges, settings.fmin, settings.fmax))
    return Fit(
        continuum,
        Lines.none(spectra),
        chains,
        settings,
        spectra.channels,
        spectra.channels,
        spectra.t0, spectra.stretch.stop,
    )

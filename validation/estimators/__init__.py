"""The estimators of a run: ours, a user's function, or an estimate that is stored already."""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import lisa_noise
from lisa_noise.basis import BASES, rotate_series, rotation
from lisa_noise.errors import InputError
from lisa_noise.inference.slicing import SLICE_DAYS
from lisa_noise.readers import Record
from lisa_noise.readers.estimate import is_noise_estimate, read_noise_estimate
from lisa_noise.series import TimeSeries
from lisa_noise.settings import FitSettings
from simulate.response import Response
from validation.checks.inspection import UnusableError, attempt
from validation.data.dataset import Dataset
from validation.estimators.welch import welch
from validation.parametric import Parametric, parametric


@dataclass(frozen=True)
class Estimator:
    """A way to make an estimate. Its functions may raise `UnusableError`."""

    name: str
    estimate: Callable[[Dataset], Any]
    # One estimate of a long record, or None if the estimator turns out to be stationary.
    in_time: Callable[[Any, Response | None], Any] = lambda record, response: None
    takes_conditioned: bool = False


def own(settings: FitSettings) -> Estimator:
    """Our own fit. What it refuses is bad input; anything else it raises fails a check."""
    name = f"{settings.model} model, {settings.likelihood} likelihood, {settings.sampler}"

    def fit(data: TimeSeries | Record) -> lisa_noise.Fit:
        try:
            return attempt("The fit", lambda: lisa_noise.fit(data, settings))
        except UnusableError as error:
            raise error.__cause__ if isinstance(error.__cause__, InputError) else error from None

    def in_time(record: Record, _: Response | None) -> lisa_noise.Fit | None:
        return fit(record) if settings.follows_nulls else None

    return Estimator(
        name, lambda dataset: fit(dataset.conditioned), in_time, takes_conditioned=True
    )


def from_function(
    function: Callable[..., Any], settings: FitSettings, name: str | None = None
) -> Estimator:
    """`function(series)`, with those of fmin, fmax, seed, sampler and response that it takes."""
    parameters = inspect.signature(function).parameters
    follows_time = False

    def call(series: TimeSeries, response: Response | None) -> Any:
        offered = {key: getattr(settings, key) for key in ("fmin", "fmax", "seed", "sampler")}
        offered["response"] = response
        keywords = {key: value for key, value in offered.items() if key in parameters}
        return attempt("The estimator", lambda: function(series, **keywords))

    def estimate(dataset: Dataset) -> Any:
        copy = replace(dataset.series, values=dataset.series.values.copy())  # it may work in place
        return call(copy, dataset.response)

    def in_time(record: Record, response: Response | None) -> Any:
        """A week tells whether its result has `between`. Only then is the whole record read."""
        nonlocal follows_time

        def up_to(day: float | None) -> Any:
            series = record.between(stop=day)
            if settings.basis:
                series = rotate_series(series, BASES[settings.basis])
            return call(series, response and response.over(series))

        with suppress(UnusableError):  # it may need more than a week, or this one may be a gap
            if not follows_time and not hasattr(up_to(SLICE_DAYS), "between"):
                return None
        whole = up_to(None)
        follows_time = hasattr(whole, "between")
        return whole if follows_time else None

    return Estimator(name or getattr(function, "__name__", "estimator"), estimate, in_time)


def named(name: str, settings: FitSettings) -> Estimator:
    """A built-in estimator, or FILE.py:FUNCTION."""
    if name in ("matrix", "instrument"):
        return own(replace(settings, model=name, likelihood="full"))  # type: ignore[arg-type]
    if name == "akima":
        return own(replace(settings, model="akima"))
    if name == "welch":
        return from_function(welch, settings)
    if name == "parametric":
        return from_function(_parametric, settings, name)
    return from_function(_load(name), settings, name)


def _parametric(
    series: TimeSeries, response: Response | None, fmin: float, fmax: float
) -> Parametric:
    if response is None:
        raise InputError("The parametric fit needs light travel times, and these data carry none")
    return parametric(series, response, fmin, fmax)


def _load(name: str) -> Callable[..., Any]:
    file, _, function = name.rpartition(":")
    path = Path(file)
    if path.suffix != ".py" or not function.isidentifier():
        raise InputError(
            f"The estimator is {name!r}, but FILE.py:FUNCTION is needed, or one of matrix, "
            "instrument, akima, welch and parametric."
        )
    if not path.is_file():
        raise InputError(f"There is no estimator file {path}.")
    spec = importlib.util.spec_from_file_location(
        f"_estimator_{len(sys.modules)}_{path.stem}", path
    )
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))  # so that it can import its neighbours
    try:
        # From source: the bytecode cache misses an edit of the same length in the same second.
        attempt(
            f"Importing {path}",
            lambda: exec(compile(path.read_bytes(), str(path), "exec"), vars(module)),
        )
    except UnusableError as error:
        raise InputError(str(error)) from error
    if not callable(getattr(module, function, None)):
        own_functions = [
            key
            for key, value in vars(module).items()
            if getattr(value, "__module__", "") == spec.name
        ]
        raise InputError(
            f"{path} has no function {function}. It defines: {', '.join(own_functions) or 'none'}."
        )
    return getattr(module, function)


def read_stored(path: str, time: float | None = None) -> Any:
    """A stored fit, or the Mojito noise estimate for `time` [s]."""
    return read_noise_estimate(path, time) if is_noise_estimate(path) else lisa_noise.load(path)


def stored(path: str) -> Estimator:
    """The estimate in the file `path`. A fit that follows time is read at the data's own times."""
    load_fit = cache(partial(lisa_noise.load, path))

    def estimate(dataset: Dataset) -> Any:
        series = dataset.series
        if is_noise_estimate(path):
            found: Any = read_noise_estimate(path, series.t0 + series.duration / 2)
        elif len(load_fit().slices) > 1:
            found = load_fit().over(dataset.conditioned)
        else:
            found = load_fit()
        rotation(tuple(found.channels), series.channels)  # other channels are bad input
        return found

    return Estimator(path, estimate)

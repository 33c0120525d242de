"""The estimators of a run: ours, a user's function, or an estimate that is stored already."""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import lisa_noise
from lisa_noise.basis import rotation
from lisa_noise.errors import InputError
from lisa_noise.series import TimeSeries
from lisa_noise.settings import FitSettings
from simulate.response import Response
from validation.checks.inspection import UnusableError, attempt
from validation.data.dataset import Dataset
from validation.estimators.welch import welch
from validation.parametric import Parametric, parametric


@dataclass(frozen=True)
class Estimator:
    name: str
    estimate: Callable[[Dataset], Any]  # may raise `UnusableError`


def own(settings: FitSettings) -> Estimator:
    """This project's fit. What it refuses is bad input; anything else that it raises fails a check."""
    name = f"{settings.model} model, {settings.likelihood} likelihood, {settings.sampler}"

    def estimate(evidence: Dataset) -> Any:
        try:
            return attempt("The fit", lambda: lisa_noise.fit(evidence.series, settings))
        except UnusableError as error:
            raise error.__cause__ if isinstance(error.__cause__, InputError) else error from None

    return Estimator(name, estimate)


def from_function(
    function: Callable[..., Any], settings: FitSettings, name: str | None = None
) -> Estimator:
    """`function(series)`. It also gets whichever of `fmin`, `fmax`, `seed`, `sampler` and `response` it takes."""
    parameters = inspect.signature(function).parameters

    def estimate(evidence: Dataset) -> Any:
        offered: dict[str, Any] = {
            "fmin": settings.fmin,
            "fmax": settings.fmax,
            "seed": settings.seed,
        }
        offered |= {"sampler": settings.sampler, "response": evidence.response}
        keywords = {key: value for key, value in offered.items() if key in parameters}
        series = replace(
            evidence.series, values=evidence.series.values.copy()
        )  # it may work in place
        return attempt("The estimator", lambda: function(series, **keywords))

    return Estimator(name or getattr(function, "__name__", "estimator"), estimate)


def named(name: str, settings: FitSettings) -> Estimator:
    """A built-in estimator, or FILE.py:FUNCTION."""
    if name == "matrix":
        return own(replace(settings, model="matrix", likelihood="full"))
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
            f"The estimator is {name!r}, but FILE.py:FUNCTION is needed, or one of matrix, akima, welch and parametric."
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
        # From source: Python's bytecode cache misses an edit of the same length within the same second.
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
    from lisa_noise.readers.estimate import is_noise_estimate, read_noise_estimate

    return read_noise_estimate(path, time) if is_noise_estimate(path) else lisa_noise.load(path)


def stored(path: str) -> Estimator:
    def estimate(evidence: Dataset) -> Any:
        found = read_stored(path, evidence.series.t0 + evidence.series.duration / 2)
        rotation(
            tuple(found.channels), evidence.series.channels
        )  # other channels are bad input, not a bad estimate
        return found

    return Estimator(path, estimate)

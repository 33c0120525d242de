"""From the options of `validate` to a run that can start.

Whatever can be refused without reading the data is refused here.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import lisa_noise
from lisa_noise.constants import DAY
from lisa_noise.errors import InputError, require_known
from lisa_noise.inference.slicing import SLICE_DAYS
from lisa_noise.periodogram import EDGE_TOLERANCE
from lisa_noise.settings import FitSettings
from simulate.scenario import Scenario
from validation import estimators
from validation.baselines.file import Baseline, SuiteBaseline, read_baseline
from validation.data import source
from validation.data.source import Source
from validation.estimators import Estimator
from validation.settings import DataSettings, ValidateSettings, config, layered

KINDS = (DataSettings, Scenario, FitSettings, ValidateSettings)
SAME_DAYS = 0.99  # a stored fit is of a whole file if it spans this share of it


@dataclass(frozen=True, eq=False)
class Request:
    """A validation whose options are resolved."""

    settings: ValidateSettings
    fit: FitSettings
    source: Source
    estimators: tuple[Estimator, ...]  # the first is under test
    baseline: Baseline | None

    @property
    def fit_names(self) -> list[str]:
        """The files in which the run folder may keep fits."""
        if self.settings.fit is not None:
            return []
        count = len(self.source.tiles)  # a stationary model fits each tile of a long record
        return ["fit.nc", *(f"fit_{number + 1}.nc" for number in range(count) if count > 1)]

    @property
    def options(self) -> config.Options:
        """Those from which a run repeats this one."""
        data, truth = self.source.settings, self.source.truth
        simulated = [truth.scenario] if data.data is None and truth is not None else []
        return config.options_of(data, *simulated, self.fit, self.settings)

    @property
    def scenario(self) -> config.Options:
        """The options that choose the data and the band, which runs must share to be compared."""
        data, truth = self.source.settings, self.source.truth
        cut = {
            "start": data.start or None,
            "stop": data.stop,
            "segment_days": data.segment_days if len(self.source.bounds) > 1 else None,
        }
        origin = config.options_of(data if truth is None else truth.scenario)
        return config.plain(origin | cut | _band(self.fit))


def resolve(options: Mapping[str, Any], functions: Sequence[Callable[..., Any]] = ()) -> Request:
    """Resolve `options`, as in config.toml. The estimators `functions` precede any named there."""
    options = layered(options)
    require_known(options, config.names(*KINDS))
    settings = config.build(ValidateSettings, options)
    baseline = None if settings.baseline is None else read_baseline(Path(settings.baseline))
    if isinstance(baseline, SuiteBaseline):
        raise InputError(f"{settings.baseline} is the baseline of a suite. Name it with --suite.")
    if baseline is not None:
        options = layered(baseline.scenario, options)
    if settings.fit is not None:
        options = _suiting_stored(options, settings.fit)
    fit, data = config.build(FitSettings, options), config.build(DataSettings, options)

    chosen = [estimators.stored(settings.fit)] if settings.fit is not None else []
    chosen += [estimators.from_function(function, fit) for function in functions]
    chosen += [estimators.named(name, fit) for name in dict.fromkeys(settings.estimator)]
    if settings.fit is not None and len(chosen) > 1:
        raise InputError(
            "A stored fit and an estimator were both given, but they are judged differently. "
            "Choose one."
        )
    if chosen:
        settings = replace(settings, compare=False)

    if data.data is None:
        found = source.simulated(config.build(Scenario, options), data, fit)
    else:
        found = source.from_file(data, fit)
    if baseline is not None and found.truth is None:
        if "data" not in baseline.scenario:
            raise InputError(
                f"{settings.baseline} holds distances from a truth, but {data.data} carries none. "
                "Make a baseline from a run on that file."
            )
        _require_held_out(settings)
    return Request(settings, fit, found, tuple(chosen or [estimators.own(fit)]), baseline)


def _require_held_out(settings: ValidateSettings) -> None:
    if settings.fit is not None:
        raise InputError(
            "Without a truth, a baseline compares the likelihood of held-out data, but none were "
            f"held out from {settings.fit}. Give the estimator in place of its stored fit."
        )


def _band(fit: Any) -> config.Options:
    return {"fmin": fit.fmin, "fmax": fit.fmax}


def _suiting_stored(options: config.Options, path: str) -> config.Options:
    """By default, a stored estimate is judged in its own band and on its own days."""
    estimate = estimators.read_stored(path)
    if isinstance(estimate, lisa_noise.Fit):
        own = _band(estimate) | _own_days(estimate, config.build(DataSettings, options))
    else:  # a Mojito estimate's grid may reach far past what the data hold
        fmin, fmax = max(estimate.fmin, FitSettings.fmin), min(estimate.fmax, FitSettings.fmax)
        own = {"fmin": fmin, "fmax": fmax} if fmin < fmax else _band(estimate)
    options = own | options
    fit = config.build(FitSettings, options)
    lowest, highest = estimate.fmin * (1 - EDGE_TOLERANCE), estimate.fmax * (1 + EDGE_TOLERANCE)
    if fit.fmin < lowest or fit.fmax > highest:
        raise InputError(
            f"The band is {fit.fmin:g} to {fit.fmax:g} Hz, but {path} covers {estimate.fmin:g} to "
            f"{estimate.fmax:g} Hz. Leave fmin and fmax out, or set them inside that."
        )
    return options


def _own_days(fit: "lisa_noise.Fit", data: DataSettings) -> config.Options:
    """The options that pick the days of `fit` from a file, if it holds them and more."""
    days = (fit.stop - fit.start) / DAY
    # A stationary fit of more than a week describes all of it at once, and no single week.
    own = {"segment_days": days} if len(fit.slices) == 1 and days > SLICE_DAYS else {}
    if data.data is None or data.start is not None or data.stop is not None:
        return own
    with lisa_noise.open_record(data.data, dt=data.dt, channels=data.channels) as record:
        first = record.contents
    start, whole = (fit.start - first.t0) / DAY, first.size * first.dt / DAY
    if days < SAME_DAYS * whole and 0 <= start <= whole - SAME_DAYS * days:
        own |= {"start": start, "stop": min(start + days, whole)}
    return own

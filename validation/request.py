"""From the options of `validate` to a run that can start. Whatever can be refused without data is refused here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError, require_known
from lisa_noise.periodogram import EDGE_TOLERANCE
from lisa_noise.readers import read, record_days
from lisa_noise.settings import FitSettings
from simulate.scenario import Scenario
from validation import estimators
from validation.baselines.file import Baseline, read_baseline
from validation.data import source
from validation.data.source import Source
from validation.estimators import Estimator
from validation.settings import DataSettings, ValidateSettings, config, layered

KINDS = (DataSettings, Scenario, FitSettings, ValidateSettings)


@dataclass(frozen=True, eq=False)
class Request:
    settings: ValidateSettings
    fit: FitSettings
    source: Source
    estimators: tuple[Estimator, ...]  # the first is under test
    baseline: Baseline | None

    @property
    def fit_names(self) -> list[str]:
        """The files in which the run folder keeps the fits, one for each segment."""
        if self.settings.fit is not None:
            return []
        count = len(self.source.bounds)
        return ["fit.nc"] if count == 1 else [f"fit_{number + 1}.nc" for number in range(count)]

    @property
    def options(self) -> config.Options:
        """Resolved: a run from these repeats this one."""
        simulated = (
            [self.source.truth.scenario]
            if self.source.settings.data is None and self.source.truth
            else []
        )
        return config.options_of(self.source.settings, *simulated, self.fit, self.settings)

    @property
    def scenario(self) -> config.Options | None:
        """The data's settings, the seed and the band: what two runs must share to be compared."""
        if self.source.truth is None:
            return None
        data = self.source.settings
        longest = max(
            self.source.truth.scenario.days, DataSettings.segment_days
        )  # beyond it, all cut alike
        cut = {
            "start": data.start or None,
            "stop": data.stop,
            "segment_days": min(data.segment_days, longest),
        }
        return config.options_of(self.source.truth.scenario) | config.plain(cut | _band(self.fit))


def _band(fit: Any) -> config.Options:
    return {"fmin": fit.fmin, "fmax": fit.fmax}


def resolve(options: Mapping[str, Any], functions: Sequence[Callable[..., Any]] = ()) -> Request:
    """`options` are as in config.toml. `functions` are estimators, which come before any that the options name."""
    options = layered(options)
    require_known(options, config.names(*KINDS))
    settings = config.build(ValidateSettings, options)
    baseline = None if settings.baseline is None else read_baseline(Path(settings.baseline))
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
            "A stored fit and an estimator were both given, but they are judged differently. Choose one."
        )
    if chosen:
        settings = replace(settings, compare=False)

    if data.data is None:
        found = source.simulated(config.build(Scenario, options), data, fit)
    else:
        found = source.from_file(data, fit)
    if baseline is not None and found.truth is None:
        raise InputError(
            f"A baseline compares distances from the truth, but {data.data} carries none. Leave it out."
        )
    return Request(settings, fit, found, tuple(chosen or [estimators.own(fit)]), baseline)


def _suiting_stored(options: config.Options, path: str) -> config.Options:
    """By default, a stored estimate is judged in its own band, and on its own days if the data hold them."""
    estimate, data = estimators.read_stored(path), config.build(DataSettings, options)
    own = _band(estimate)
    if not hasattr(
        estimate, "start"
    ):  # a Mojito estimate's grid may reach far past what the data hold
        own = {
            "fmin": max(estimate.fmin, FitSettings.fmin),
            "fmax": min(estimate.fmax, FitSettings.fmax),
        }
        own = own if own["fmin"] < own["fmax"] else _band(estimate)
    else:
        days = (estimate.stop - estimate.start) / DAY
        own["segment_days"] = max(days, DataSettings.segment_days)
        if data.data is not None and data.start is None and data.stop is None:
            whole = record_days(data.data, data.dt)
            if days < 0.99 * whole:
                start = (
                    estimate.start - read(data.data, stop=min(days, whole) / 2, dt=data.dt).t0
                ) / DAY
                if 0 <= start <= whole - 0.99 * days:
                    own |= {"start": start, "stop": min(start + days, whole)}
    options = own | options
    fit = config.build(FitSettings, options)
    if fit.fmin < estimate.fmin * (1 - EDGE_TOLERANCE) or fit.fmax > estimate.fmax * (
        1 + EDGE_TOLERANCE
    ):
        raise InputError(
            f"The band is {fit.fmin:g} to {fit.fmax:g} Hz, but {path} covers {estimate.fmin:g} to "
            f"{estimate.fmax:g} Hz. Leave fmin and fmax out, or set them inside that."
        )
    return options

"""The options of `fit` and `validate` that belong neither to the simulation nor to the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from lisa_noise.errors import InputError
from validation.settings.limits import Limits

QUICK = {"fidelity": "spectral", "sampler": "laplace", "compare": False}


@dataclass(frozen=True)
class DataSettings:
    """Which data, and how they are cut. Days count from the record's first sample."""

    data: str | None = None  # a file; without one, `validate` simulates
    start: float | None = None
    stop: float | None = None
    segment_days: float = 7.0
    dt: float | None = None  # [s], for a file that holds no times
    channels: tuple[str, ...] | None = None  # to pick from the file, in this order

    def __post_init__(self) -> None:
        if not self.segment_days > 0:
            raise InputError(f"segment_days is {self.segment_days}, but must be above zero.")


@dataclass(frozen=True)
class ValidateSettings:
    """What is judged, and against what."""

    quick: bool = False
    compare: bool = True  # fit the paper's model beside ours
    estimator: tuple[str, ...] = ()  # FILE.py:FUNCTION, or a built-in name; the first is under test
    fit: str | None = None  # a stored fit, or a Mojito noise estimate
    baseline: str | None = None
    self_test: bool = True  # run the library's self-test too
    limits: Limits = field(default_factory=Limits)


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, key by key inside tables too. `quick` stands for what it implies, in its own layer."""
    options: dict[str, Any] = {}
    for layer in map(_normalised, layers):
        options = _merged(options, (QUICK if layer.get("quick") is True else {}) | layer)
    return options


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    tables = [
        key
        for key in over
        if isinstance(over[key], Mapping) and isinstance(under.get(key), Mapping)
    ]
    return {**under, **over, **{key: _merged(under[key], over[key]) for key in tables}}


def _normalised(layer: Mapping[str, Any]) -> dict[str, Any]:
    """Accept an option as the command line spells it."""
    options = {
        key: str(value) if isinstance(value, PurePath) else value
        for key, value in layer.items()
        if value is not None
    }
    if isinstance(options.get("no_compare"), bool):
        options["compare"] = not options.pop("no_compare")
    if type(options.get("tdi")) in (int, float):
        options["tdi"] = f"{options['tdi']:g}"
    if isinstance(options.get("estimator"), str):
        options["estimator"] = [options["estimator"]]
    if isinstance(options.get("channels"), str):
        options["channels"] = [name.strip() for name in options["channels"].split(",")]
    return options

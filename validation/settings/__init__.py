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
    """Which data, and how they are cut.

    Attributes
    ----------
    data : str, optional
        A file. Without one, `validate` simulates.
    start, stop : float, optional
        The part to use, in days from the record's first sample.
    segment_days : float, optional
        Cut the record into segments of this length, each with a fit of its own.
    dt : float, optional
        The time between samples [s], for a file that holds no times.
    channels : tuple of str, optional
        Those to pick from the file, in this order.
    orbits, arms, tdi : optional
        As in `simulate.Scenario`. With `orbits`, they take the place of a file's own arms.
    """

    data: str | None = None
    start: float | None = None
    stop: float | None = None
    segment_days: float | None = None
    dt: float | None = None
    channels: tuple[str, ...] | None = None
    orbits: str | None = None
    arms: float | tuple[float, ...] | None = None
    tdi: str | None = None

    def __post_init__(self) -> None:
        if self.segment_days is not None and not self.segment_days > 0:
            raise InputError(f"segment_days is {self.segment_days}, but must be above zero.")


@dataclass(frozen=True)
class ValidateSettings:
    """What is judged, and against what.

    Attributes
    ----------
    quick : bool
        Short for `spectral` data, the `laplace` sampler and no comparison.
    compare : bool
        Whether the paper's model is fitted beside ours.
    self_test : bool
        Whether the library tests itself too.
    estimator : tuple of str
        Each FILE.py:FUNCTION, or a built-in name. The first is under test.
    fit : str, optional
        A stored fit, or a Mojito noise estimate, to judge in place of an estimator's.
    baseline : str, optional
        The file to compare with.
    limits : Limits
        Those of the checks.
    """

    quick: bool = False
    compare: bool = True
    self_test: bool = True
    estimator: tuple[str, ...] = ()
    fit: str | None = None
    baseline: str | None = None
    limits: Limits = field(default_factory=Limits)


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge options: later layers win, key by key inside tables too.

    `quick` stands for what it implies, in its own layer.
    """
    options: dict[str, Any] = {}
    for layer in map(_normalised, layers):
        implied = QUICK if layer.get("quick") is True else {}
        options = _merged(options, implied | layer)
    return options


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**under, **over}
    for key, table in over.items():
        if isinstance(table, Mapping) and isinstance(under.get(key), Mapping):
            merged[key] = _merged(under[key], table)
    return merged


def _normalised(layer: Mapping[str, Any]) -> dict[str, Any]:
    """Accept an option as the command line spells it."""
    options = {
        key: str(value) if isinstance(value, PurePath) else value
        for key, value in layer.items()
        if value is not None
    }
    for name in ("compare", "transients"):
        if isinstance(options.get(f"no_{name}"), bool):
            options[name] = not options.pop(f"no_{name}")
    if type(options.get("tdi")) in (int, float):
        options["tdi"] = f"{options['tdi']:g}"
    if isinstance(options.get("estimator"), str):
        options["estimator"] = [options["estimator"]]
    for name in ("channels", "only"):
        if isinstance(options.get(name), str):
            options[name] = [word.strip() for word in options[name].split(",")]
    return options

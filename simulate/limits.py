"""Refusing a setting that is out of range, in the same words everywhere."""

from collections.abc import Collection
from numbers import Real

from lisa_noise.errors import InputError


def require_between(name: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Refuse anything but a number from `low` to `high`."""
    if not (isinstance(value, Real) and low <= value <= high):
        raise InputError(f"{name} is {value!r}, but a number from {low:g} to {high:g} {unit}".rstrip() + " is needed.")


def require_one_of(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}, but one of {', '.join(map(repr, choices))} is needed.")

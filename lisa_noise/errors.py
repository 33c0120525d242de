"""The error that means "your input is wrong", and refusals of settings in the same words everywhere."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Real


class InputError(ValueError):
    """Bad data or settings. The message says what arrived, what was needed and what to try."""


def require_between(name: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Refuse anything but a number from `low` to `high`."""
    if not (isinstance(value, Real) and low <= value <= high):
        raise InputError(
            f"{name} is {value!r}, but a number from {low:g} to {high:g} {unit}".rstrip()
            + " is needed."
        )


def require_one_of(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if value not in choices:
        raise InputError(
            f"{name} is {value!r}, but one of {', '.join(map(repr, choices))} is needed."
        )


def require_known(names: Iterable[str], known: Collection[str], table: str = "") -> None:
    """Refuse the first of the settings `names` that is not `known`. They lie in `table`, if it is named."""
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, n=1)
            hint = (
                f"Did you mean '{close[0]}'?"
                if close
                else f"Known settings: {', '.join(sorted(known))}."
            )
            raise InputError(f"Unknown setting '{table and table + '.'}{name}'. {hint}")

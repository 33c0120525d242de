"""The error that means "your input is wrong", and refusals of settings in the same words."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Real


class InputError(ValueError):
    """Bad data or settings. The message says what arrived, what was needed and what to try."""


def require_between(name: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Refuse anything but a number from `low` to `high`."""
    if not (isinstance(value, Real) and low <= value <= high):
        allowed = f"{low:g} to {high:g} {unit}".rstrip()
        raise InputError(f"{name} is {value!r}, but a number from {allowed} is needed.")


def require_one_of(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if value not in choices:
        raise InputError(
            f"{name} is {value!r}, but one of {', '.join(map(repr, choices))} is needed."
        )


def require_known(names: Iterable[str], known: Collection[str], table: str = "") -> None:
    """Refuse the first of the settings `names` that is not `known`. They may lie in a `table`."""
    for name in names:
        if name in known:
            continue
        full_name = f"{table}.{name}" if table else name
        close = difflib.get_close_matches(name.lower(), known, n=1)
        if close:
            raise InputError(f"Unknown setting '{full_name}'. Did you mean '{close[0]}'?")
        listed = ", ".join(sorted(known))
        raise InputError(f"Unknown setting '{full_name}'. Known settings: {listed}.")

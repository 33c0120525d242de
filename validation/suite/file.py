"""A suite's TOML file: named scenarios, and the settings that they share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lisa_noise.errors import InputError
from validation import wording
from validation.settings import config

STANDARD = Path(__file__).with_name("standard.toml")
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}", re.IGNORECASE | re.ASCII)  # fit for any file system
WHOLE_SUITE_ONLY = ("suite", "only", "baseline", "fit", "out", "scheduler", "workers")


@dataclass(frozen=True)
class SuiteSettings:
    """Which suite to run.

    Attributes
    ----------
    suite : str, optional
        "standard", or the path of a suite's TOML file.
    only : tuple of str
        The names of the scenarios to run, by default all. Each gives what it does in the whole.
    """

    suite: str | None = None
    only: tuple[str, ...] = ()


@dataclass(frozen=True)
class Entry:
    """One scenario of a suite."""

    name: str
    description: str
    options: config.Options  # as in a settings file


@dataclass(frozen=True)
class Suite:
    """The content of a suite's file."""

    options: config.Options  # for all scenarios
    entries: tuple[Entry, ...]

    def chosen(self, only: tuple[str, ...]) -> list[Entry]:
        """The scenarios named in `only`, or all if it is empty."""
        names = [entry.name for entry in self.entries]
        for name in only:
            if name not in names:
                raise InputError(f"The suite has no scenario {name!r}, only {', '.join(names)}.")
        return [entry for entry in self.entries if entry.name in only or not only]


def read_suite(name: str) -> Suite:
    """The suite "standard", or that in the file `name`."""
    path = STANDARD if name == "standard" else Path(name)
    if not path.is_file():
        raise InputError(f"The suite is {name!r}, but 'standard' or a TOML file is needed.")
    options = config.read_toml(path)
    tables = options.pop("scenario", None)
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InputError(
            f"{path} holds no [[scenario]] tables. `lisa-noise suite` prints a suite to start from."
        )
    for table in (options, *tables):
        for key in table.keys() & set(WHOLE_SUITE_ONLY):
            raise InputError(f"{path} sets '{key}', which belongs to the command. Leave it out.")
    entries = tuple(_entry(table, path) for table in tables)
    names = [entry.name.lower() for entry in entries]
    for twice in (name for name in names if names.count(name) > 1):
        raise InputError(f"Two scenarios of {path} are named {twice!r}. Rename one.")
    return Suite(options, entries)


def _entry(table: dict[str, Any], path: Path) -> Entry:
    options = dict(table)
    name = options.pop("name", None)
    if not (isinstance(name, str) and NAME.fullmatch(name)) or name in wording.FAMILIES:
        raise InputError(
            f"A scenario of {path} has the name {name!r}, but one of letters, digits, - and _ is "
            "needed, which is not that of a family of checks."
        )
    if isinstance(options.get("limits"), dict) and "false_alarms" in options["limits"]:
        raise InputError(
            f"The scenario {name} sets limits.false_alarms, but a suite has one budget. "
            "Set it before the first [[scenario]]."
        )
    return Entry(name, str(options.pop("description", "")), options)

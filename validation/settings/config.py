"""Settings to and from TOML.

Options are top-level keys, and each settings class takes those that it has fields for.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ConfigDict, TypeAdapter, ValidationError

from lisa_noise.errors import InputError
from lisa_noise.files import Kind

type Options = dict[str, Any]

STAMP = "# Written by lisa-noise, and replaced by its next run. Give it to --config to repeat this."
STAMPED = Kind.text("a file of settings", r"\A# Written by lisa-noise")


def read_toml(path: Path) -> Options:
    """The options in a file. `start-day`, as on the command line, is `start_day`."""
    try:
        return _underscored(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read the settings file {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error


def _underscored(value: Any) -> Any:
    if isinstance(value, list):
        return [_underscored(item) for item in value]
    if not isinstance(value, dict):
        return value
    renamed = {key.replace("-", "_"): _underscored(item) for key, item in value.items()}
    if len(renamed) < len(value):
        raise ValueError("a setting is given twice, with - and with _")
    return renamed


def plain(value: Any) -> Any:
    """`value` in TOML's types, which have no None: what is unset is left out."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def to_toml(options: Mapping[str, Any]) -> str:
    """The text of a settings file."""
    return tomli_w.dumps(plain(options))


def stamped(options: Mapping[str, Any]) -> str:
    """The same, under a line which says that we wrote it."""
    return f"{STAMP}\n{to_toml(options)}"


def options_of(*settings: Any) -> Options:
    """The resolved options of settings objects, from which `build` makes them again."""
    return plain({key: value for each in settings for key, value in asdict(each).items()})


def names(*kinds: Any) -> set[str]:
    """The top-level options that these settings classes take."""
    return {field.name for kind in kinds for field in fields(kind)}


def build[T](kind: type[T], options: Mapping[str, Any]) -> T:
    """The settings class `kind`, from those `options` that are its own.

    An unknown key in one of its tables is refused.
    """
    own = {name: value for name, value in options.items() if name in names(kind)}
    # pydantic takes a configuration for a tuple of a dataclass, but not for the dataclass itself.
    adapter = TypeAdapter(tuple[kind], config=ConfigDict(extra="forbid"))  # type: ignore[valid-type]
    try:
        return adapter.validate_python((own,))[0]
    except ValidationError as error:
        raise InputError(_explained(error.errors())) from error


def _explained(problems: list[Any]) -> str:
    for problem in problems:
        cause = problem.get("ctx", {}).get("error")
        if isinstance(cause, InputError):
            return str(cause)
    problem = problems[0]
    # The location also holds list indices, and the members of unions that were tried.
    keys = [part for part in problem["loc"][1:] if str(part).isidentifier()]
    name = ".".join(key for key in keys if key not in ("float", "int", "str"))
    if problem["type"] == "unexpected_keyword_argument":
        return f"Unknown setting '{name}'. Any run's config.toml lists the known ones."
    if problem["type"] == "missing":
        return f"The setting '{name}' is missing."
    return f"The setting '{name}' is {problem['input']!r}. {problem['msg']}."

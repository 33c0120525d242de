"""The file that a command writes, and the settings beside it."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lisa_noise.errors import InputError
from lisa_noise.files import Kind, PathLike, check_replaceable, check_writable
from validation.settings import config

# Release 0.2.0 did not stamp its settings. These are lines that its simulate and its fit wrote.
UNSTAMPED = Kind.text(
    config.STAMPED.name,
    r"\Adays = .*\nstart_day = .*\nseed = .*\norbits = .*\nfidelity = .*\ntdi = .*\ndt = "
    r"|\Adata = (.*\n)+\[matrix\]\nknots = .*\nadapt = .*\n\n\[akima\]",
)
SETTINGS = Kind(
    config.STAMPED.name, lambda path: config.STAMPED.holds(path) or UNSTAMPED.holds(path)
)
LISTING = "# Files: "  # in the settings, before the names of the files that the run wrote


def output_file(out: str | None, *inputs: PathLike | None) -> Path:
    """The path `out`, which must be given, writable, and none of `inputs`."""
    if not out:
        raise InputError("--out is needed: the file to write.")
    path = check_writable(out)
    existing = [source for source in inputs if source and Path(source).exists()]
    if path.exists() and any(map(path.samefile, existing)):
        raise InputError(
            f"--out is {path}, which is also the input and would be lost. Choose another name."
        )
    return path


def check_outputs(out: Path, paths: Sequence[Path], kind: Kind, typed: Mapping[str, Any]) -> None:
    """Refuse to write `paths`, and the settings beside `out`, over what is not of their kind.

    Only a name that was typed as --out may replace any file. One from a settings file may not,
    since that file can serve several commands.
    """
    for path in paths:
        check_replaceable(path, kind, typed=path == out and "out" in typed)
    check_replaceable(settings_path(out), SETTINGS)


def settings_path(out: Path) -> Path:
    """The resolved settings of FILE go to FILE.toml."""
    return out.with_name(f"{out.name}.toml")


def settings_text(written: Sequence[Path], *settings: Any) -> bytes:
    """A file from which --config repeats the run that wrote the files `written`."""
    names = json.dumps([path.name for path in written])
    text = f"{config.stamped(config.options_of(*settings))}\n{LISTING}{names}\n"
    return text.encode(errors="replace")


def earlier_outputs(out: Path, kind: Kind) -> list[Path]:
    """The files that the last run to `out` wrote, as far as they are still of their kind."""
    if not SETTINGS.holds(settings_path(out)):
        return []
    text = settings_path(out).read_text(encoding="utf-8", errors="replace")
    listing = "".join(re.findall(f"^{LISTING}(.*)", text, re.MULTILINE))
    return [
        path
        for path in out.parent.iterdir()
        if json.dumps(path.name) in listing and kind.holds(path)
    ]

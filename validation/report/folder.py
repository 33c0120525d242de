"""A run folder: every view of the results, put in place together."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, check_writable
from validation.report.html import render
from validation.report.text import junit, summary
from validation.results import Results, plots_json, read_versioned, results_json
from validation.settings.config import to_toml

REPORT = "report.html"


def check_folder(folder: PathLike) -> Path:
    """Make `folder`, and refuse one that cannot take a run. Call it before any long work."""
    folder = check_writable(Path(folder) / REPORT).parent
    if (folder / "config.toml").exists() and not (folder / "results.json").exists():
        raise InputError(
            f"{folder} holds a config.toml that no run wrote, which would be lost. Choose another folder."
        )
    return folder


def write_run(
    folder: PathLike, results: Results, files: Mapping[str, Callable[[Path], object]] | None = None
) -> Path:
    """Write the run, with further `files` by name and writer, and return the report's path.

    All files are finished in a scratch folder before the first is moved, so that an interrupted run leaves an earlier
    one as it was. The earlier run's fits go with it, unless `files` is None. Other files are left alone.
    """
    folder = check_folder(folder)
    logging.getLogger(__name__).info("Writing the report")
    texts = {
        REPORT: render(results),
        "config.toml": to_toml(results.settings),
        "plots.json": plots_json(results),
        "junit.xml": junit(results),
        "summary.md": summary(results),
        "results.json": results_json(results),
    }
    with TemporaryDirectory(prefix=".", suffix=".partial", dir=folder) as scratch:
        for name, write in (files or {}).items():
            write(Path(scratch, name))
        for name, text in texts.items():
            Path(scratch, name).write_text(text, encoding="utf-8", errors="replace")
        finished = sorted(Path(scratch).iterdir(), key=lambda path: path.name == "results.json")
        stale = (
            set() if files is None else _earlier_fits(folder) - {folder / name for name in files}
        )
        try:
            _move(finished, folder)
        except KeyboardInterrupt:  # too late to keep the earlier run, so complete this one
            _move([path for path in finished if path.exists()], folder)
            raise
    for path in stale:
        path.unlink(missing_ok=True)
    return folder / REPORT


def _earlier_fits(folder: Path) -> set[Path]:
    """Those that the run now in `folder` lists as its own."""
    try:
        names = read_versioned(folder / "results.json", "a run's results")["data"]["fits"]
    except (InputError, LookupError, TypeError):
        return set()
    return {path for path in folder.glob("fit*.nc") if path.name in names}


def _move(paths: list[Path], folder: Path) -> None:
    for path in paths:
        path.replace(folder / path.name)

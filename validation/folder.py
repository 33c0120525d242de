"""A run folder: every view of the results, put in place together."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from lisa_noise.files import PathLike, check_writable
from validation.config import to_toml
from validation.report.html import render
from validation.report.text import junit, summary
from validation.results import Results, plots_json, results_json

REPORT = "report.html"


def check_folder(folder: PathLike) -> Path:
    """Make `folder`, and refuse one that cannot take a run. Call it before any long work."""
    return check_writable(Path(folder) / REPORT).parent


def write_run(folder: PathLike, results: Results, files: Mapping[str, Callable[[Path], object]] | None = None) -> Path:
    """Write the run, with further `files` by name and writer, and return the report's path.

    All files are finished in a scratch folder before the first is moved, so that an interrupted run leaves an earlier
    one as it was. Other files in the folder are left alone.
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
        try:
            _move(finished, folder)
        except KeyboardInterrupt:  # too late to keep the earlier run, so complete this one
            _move([path for path in finished if path.exists()], folder)
            raise
    return folder / REPORT


def _move(paths: list[Path], folder: Path) -> None:
    for path in paths:
        path.replace(folder / path.name)

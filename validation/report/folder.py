"""A run folder: every view of the results, put in place together, over nothing of the user's."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lisa_noise.errors import InputError
from lisa_noise.files import (
    FIT,
    Kind,
    PathLike,
    check_replaceable,
    check_writable,
    move_in,
    scratch_folder,
)
from validation.report.html import render
from validation.report.text import junit, summary
from validation.results import Results, plots_json, read_versioned, results_json
from validation.settings import config

VALIDATION = "LISA noise validation"  # the title of a run of `validate`; a suite's starts with it
REPORT, SETTINGS, RESULTS = "report.html", "config.toml", "results.json"
VIEWS = (REPORT, SETTINGS, "plots.json", "junit.xml", "summary.md", RESULTS)

type Writer = Callable[[Path], object]

log = logging.getLogger(__name__)


def check_folder(folder: PathLike, title: str = VALIDATION, fits: Iterable[str] = ()) -> Path:
    """Make `folder`, and refuse it if a run would replace a file that no such run wrote.

    Call it before any long work. `title` is that of the results, which tells the commands' runs
    apart, and `fits` are the names of the fits that will be stored.
    """
    folder = check_writable(Path(folder) / REPORT).parent
    earlier = _EarlierRun(folder, title)
    for name in (*VIEWS, *fits):
        check_replaceable(folder / name, earlier.kind(name))
    return folder


def check_report(folder: Path, title: str) -> None:
    """Refuse to render the run in `folder` again over a page that no such run wrote."""
    check_replaceable(folder / REPORT, _EarlierRun(folder, title).kind(REPORT))


def write_run(
    folder: PathLike,
    results: Results,
    fits: Mapping[str, Writer] | None = None,
    page: Callable[[Results], str] | None = None,
) -> Path:
    """Write a run in place of the earlier one, and return the path of its report.

    `fits` are further files, by name and writer. `page` renders a suite's report, whose grid
    takes the place of the families of checks.
    """
    log.info("Writing the report")
    judged = results.settings.get("fit")  # a stored fit, which needs no copy
    fits = {} if judged or fits is None else fits
    results = replace(results, data=results.data | {"fits": list(fits)})
    texts = {
        REPORT: (page or render)(results),
        SETTINGS: config.stamped(results.settings),
        "plots.json": plots_json(results),
        "junit.xml": junit(results),
        "summary.md": summary(results, by_family=page is None),
        RESULTS: results_json(results),
    }
    contents = {name: text.encode(errors="replace") for name, text in texts.items()}
    scenarios = _inner_runs(check_writable(Path(folder) / REPORT).parent)
    replace_run(folder, results.title, {**fits, **contents}, judged)
    for inner in scenarios:
        if inner.name not in results.data.get("folders", ()):
            _remove_run(inner)
    return Path(folder) / REPORT


def replace_run(
    folder: PathLike, title: str, files: Mapping[str, Writer | bytes], judged: str | None = None
) -> None:
    """Put `files` in place of the run in `folder`. Its fits go, but for the one that was `judged`.

    All files are finished before the first is moved in, so that an interrupted run leaves the
    earlier one as it was.
    """
    folder = check_folder(folder, title, files.keys() - set(VIEWS))
    stale = [path for path in _EarlierRun(folder, title).files() if path.name not in files]
    with scratch_folder(folder) as scratch:
        for name, content in files.items():
            if isinstance(content, bytes):
                (scratch / name).write_bytes(content)
            else:
                content(scratch / name)
        move_in(scratch, sorted(files, key=lambda name: name == RESULTS))
    for path in stale:
        if judged is None or path.resolve() != Path(judged).resolve():
            path.unlink()


def _inner_runs(folder: Path) -> list[Path]:
    """The folders of the scenarios, if `folder` holds a suite."""
    names = _EarlierRun(folder, VALIDATION).listed("folders")
    return [path for path in folder.iterdir() if path.name in names and path.is_dir()]


def _remove_run(folder: Path) -> None:
    """Remove what a validation wrote in `folder`, and the folder too if that was all."""
    for path in _EarlierRun(folder, VALIDATION).files():
        path.unlink()
    with suppress(OSError):
        folder.rmdir()


class _EarlierRun:
    """Tells which files in a folder were written by a run of the same command."""

    def __init__(self, folder: Path, title: str) -> None:
        self.folder = folder
        self.title = VALIDATION if title.startswith(VALIDATION) else title
        self.results: dict[str, Any] = {}
        with suppress(InputError):
            stored = read_versioned(folder / RESULTS, "a run's results")
            if str(stored.get("title")).startswith(self.title):
                self.results = stored

    def listed(self, key: str) -> list[str]:
        return self.results.get("data", {}).get(key, [])

    def files(self) -> list[Path]:
        names = {*VIEWS, *self.listed("fits")}
        found = [path for path in self.folder.iterdir() if path.name in names]
        return [path for path in found if self.kind(path.name).holds(path)]

    def kind(self, name: str) -> Kind:
        described, title = f"part of a run of this kind ({self.title})", re.escape(self.title)
        marks = {
            REPORT: f"<title>{title}",
            "plots.json": r'\A\{"format_version":\d+,"figures"',
            "junit.xml": f'<testsuite name="{title}',
            "summary.md": rf"\A# {title}",
        }
        if name in marks:
            return Kind.text(described, marks[name])
        if name == RESULTS:
            return Kind(described, lambda path: bool(self.results))
        if name == SETTINGS:
            return Kind(described, self._wrote_settings)
        return Kind(described, lambda path: name in self.listed("fits") and FIT.holds(path))

    def _wrote_settings(self, path: Path) -> bool:
        """A stamped file without results is the user's copy. Release 0.2.0 did not stamp it."""
        if not self.results:
            return False
        return config.STAMPED.holds(path) or config.read_toml(path) == self.results["settings"]

"""What the commands do alike once they run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lisa_noise.errors import InputError, require_known
from lisa_noise.files import check_writable, replacing
from lisa_noise.settings import FitSettings
from simulate.scenario import Scenario
from validation.settings import DataSettings, ValidateSettings, config, layered

if TYPE_CHECKING:
    from validation.results import Results

EXIT = {"pass": 0, "fail": 1, "inconclusive": 3}
PIPELINE = (
    Scenario,
    DataSettings,
    FitSettings,
    ValidateSettings,
)  # one file may serve simulate, fit and validate


def options(typed: Mapping[str, Any], *kinds: Any) -> config.Options:
    """The file named by --config, under what was typed. Only `out` and the fields of `kinds` are allowed."""
    typed = dict(typed)
    stored = config.read_toml(Path(typed.pop("config"))) if "config" in typed else {}
    found = layered(stored, typed)
    require_known(found, config.names(*kinds) | {"out"})
    if not isinstance(found.get("out", ""), str):
        raise InputError(f"The setting 'out' is {found['out']!r}, but a path in quotes is needed.")
    return found


def pipeline_options(typed: Mapping[str, Any]) -> config.Options:
    """As `options`, with every table checked, whether or not this command uses it."""
    found = options(typed, *PIPELINE)
    for kind in (FitSettings, ValidateSettings):
        config.build(kind, found)
    return found


def output_file(found: Mapping[str, Any], *inputs: str | None) -> Path:
    """The path in `out`, which must be writable and none of `inputs`."""
    if not found.get("out"):
        raise InputError("--out is needed: the file to write.")
    out = check_writable(found["out"])
    if any(
        source and out.exists() and Path(source).exists() and out.samefile(source)
        for source in inputs
    ):
        raise InputError(
            f"--out is {out}, which is also the input and would be lost. Choose another name."
        )
    return out


def write_settings(beside: Path, *settings: Any) -> None:
    """The resolved settings of FILE go to FILE.toml, from which --config repeats the run."""
    with replacing(beside.with_name(beside.name + ".toml")) as scratch:
        scratch.write_text(config.to_toml(config.options_of(*settings)), encoding="utf-8")


def finish(
    folder: Path, results: "Results", files: Mapping[str, Callable[[Path], object]] | None = None
) -> int:
    """Write the run folder, show the results, and return their exit status."""
    from validation.report.folder import write_run
    from validation.report.terminal import show

    report = write_run(folder, results, files)
    show(results)
    print(f"Report: {report}")
    return EXIT[results.verdict]

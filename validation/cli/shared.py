"""What the commands do alike once they run."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lisa_noise.errors import InputError, require_known
from lisa_noise.settings import FitSettings
from simulate.scenario import Scenario
from validation.cli.arguments import INJECTIONS
from validation.cluster import ClusterSettings
from validation.settings import DataSettings, ValidateSettings, config, layered
from validation.suite.file import SuiteSettings

if TYPE_CHECKING:
    from validation.results import Results

EXIT = {"pass": 0, "fail": 1, "inconclusive": 3}
MISSION = {"days": 365.0, "fidelity": "spectral"}  # as in `Scenario.mission`
# One settings file may serve simulate, fit and validate.
PIPELINE = (Scenario, DataSettings, FitSettings, ValidateSettings, SuiteSettings, ClusterSettings)


def options(typed: Mapping[str, Any], *kinds: Any) -> config.Options:
    """The file named by --config, under what was typed: `out`, and the fields of `kinds`."""
    typed = dict(typed)
    stored = config.read_toml(Path(typed.pop("config"))) if "config" in typed else {}
    implied = MISSION if "mission" in typed else {}
    injections = {key: typed.pop(flag) for flag, key in INJECTIONS.items() if flag in typed}
    found = layered(implied, stored, typed, {"inject": injections or None})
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


def finish(results: "Results", report: Path, by_family: bool = True) -> int:
    """Show the results and where their report is, and return their exit status."""
    from validation.report.terminal import show

    show(results, by_family)
    print(f"Report: {report}")
    return EXIT[results.verdict]

"""What is kept of a realisation, and the folder that keeps it between runs of the command."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from importlib import resources
from pathlib import Path

from pydantic import TypeAdapter

from lisa_noise.files import replacing
from validation.calibration.tasks import Task
from validation.check import Band, Verdict
from validation.results import FORMAT_VERSION, read_versioned

RANKS = 100  # in simulation-based calibration, the truth is ranked among one draw fewer


@dataclass(frozen=True)
class Coverage:
    """The `share` of the truth that lay inside the central credible band of one `level`."""

    quantity: str
    band: Band
    level: float
    share: float


@dataclass(frozen=True)
class NullError:
    """A null's `error` and its quoted `sigma`, both over the true frequency."""

    number: int
    error: float
    sigma: float


@dataclass(frozen=True)
class ParameterError:
    """A named parameter of the instrument model, against its `true` value."""

    name: str
    true: float
    mean: float
    sigma: float
    covered: bool  # by the central 90% interval
    detected: bool = False  # of a background


@dataclass(frozen=True)
class Catch:
    """What became of one planted fault."""

    by: tuple[str, ...]  # the topics of the checks that it failed at its stated size
    smallest: float | None  # the smallest size caught; None if none was


@dataclass(frozen=True)
class Realisation:
    """What one simulation, its fit and its checks gave."""

    name: str
    kind: str
    sampler: str
    seed: int
    start_day: float
    verdict: Verdict
    troubles: tuple[str, ...]  # the checks that did not pass, worst first, each in a line
    kl: float | None  # [nats]; None if infinite
    coverage: tuple[Coverage, ...]
    nulls: tuple[NullError, ...]
    ranks: dict[str, int]  # of the truth among the draws, in simulation-based calibration
    catches: dict[str, Catch] | None  # by fault, if they were asked for
    seconds: float  # of CPU
    parameters: tuple[ParameterError, ...] = ()


class Store:
    """One file for each finished realisation, named for all that its result depends on.

    That includes the source of this project, and the Python files in `sources`.
    """

    def __init__(self, out: Path, sources: Iterable[Path] = ()) -> None:
        self.folder = out / "realisations"
        self._code = hashlib.sha256()
        for package in ("lisa_noise", "simulate", "validation"):
            for source in sorted(Path(str(resources.files(package))).rglob("*.py")):
                self._code.update(source.read_bytes())
        for source in sorted(sources):
            self._code.update(source.read_bytes())

    def path(self, task: Task) -> Path:
        """Where the result of `task` is kept."""
        digest = self._code.copy()
        digest.update(repr(replace(task, power=False)).encode())
        return self.folder / f"{task.name}-{digest.hexdigest()[:12]}.json"

    def load(self, task: Task) -> Realisation | None:
        """The stored result of `task`, if there is a whole one."""
        try:
            stored = read_versioned(self.path(task), "a realisation")
            found = TypeAdapter(Realisation).validate_python(stored)
        except ValueError:  # missing or damaged, so it is made again
            return None
        if not task.power:
            return replace(found, catches=None)
        return None if found.catches is None else found

    def save(self, task: Task, realisation: Realisation) -> None:
        """Keep the result of `task`."""
        text = json.dumps({"format_version": FORMAT_VERSION} | asdict(realisation))
        with replacing(self.path(task)) as scratch:
            scratch.write_text(text, encoding="utf-8")

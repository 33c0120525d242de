"""What is kept of a realisation, and the folder that keeps it between runs of the command."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from importlib import resources
from pathlib import Path

from pydantic import TypeAdapter

from lisa_noise.files import replacing
from validation.calibration.tasks import Task
from validation.check import Band, Verdict
from validation.results import FORMAT_VERSION, read_versioned


@dataclass(frozen=True)
class Coverage:
    quantity: str
    band: Band
    level: float
    share: float  # of the truth that lay inside the central band


@dataclass(frozen=True)
class NullError:
    number: int
    error: float  # over the true frequency
    sigma: float  # likewise, as the fit quotes it


@dataclass(frozen=True)
class Catch:
    """What became of one planted fault."""

    by: tuple[str, ...]  # the topics of the checks that it failed at its stated size
    smallest: float | None  # the smallest size caught; None if none was


@dataclass(frozen=True)
class Realisation:
    name: str
    kind: str
    sampler: str
    seed: int
    start_day: float
    verdict: Verdict
    troubles: tuple[str, ...]  # the checks that did not pass, each in a line
    kl: float | None  # [nats]; None if infinite
    coverage: tuple[Coverage, ...]
    nulls: tuple[NullError, ...]
    ranks: dict[str, int]  # of the truth among the draws, in simulation-based calibration
    catches: dict[str, Catch] | None  # by fault, if they were planted
    seconds: float  # of CPU


class Store:
    """One file per finished realisation, named for everything that its result depends on, the code included."""

    def __init__(self, out: Path) -> None:
        self.folder = out / "realisations"
        self._code = hashlib.sha256()
        for package in ("lisa_noise", "simulate", "validation"):
            for source in sorted(Path(str(resources.files(package))).rglob("*.py")):
                self._code.update(source.read_bytes())

    def path(self, task: Task) -> Path:
        digest = self._code.copy()
        digest.update(repr(replace(task, power=False)).encode())
        return self.folder / f"{task.name}-{digest.hexdigest()[:12]}.json"

    def load(self, task: Task) -> Realisation | None:
        """The stored result of `task`, if there is a whole one."""
        if not self.path(task).exists():
            return None
        try:
            found = TypeAdapter(Realisation).validate_python(
                read_versioned(self.path(task), "a realisation")
            )
        except ValueError:  # damaged, so it is made again
            return None
        if task.power and found.catches is None:
            return None
        return found if task.power else replace(found, catches=None)

    def save(self, task: Task, realisation: Realisation) -> None:
        with replacing(self.path(task)) as scratch:
            scratch.write_text(
                json.dumps({"format_version": FORMAT_VERSION} | asdict(realisation)),
                encoding="utf-8",
            )

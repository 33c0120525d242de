"""A baseline: an accepted run, as a small JSON file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from lisa_noise.errors import InputError
from lisa_noise.files import PathLike, replacing
from validation import wording
from validation.baselines.snapshot import Snapshot
from validation.results import read_results, read_versioned

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Baseline:
    reason: str
    estimator: str  # for the reader: it is what gets compared, so it need not match
    scenario: dict[str, Any]  # as in config.toml
    snapshot: Snapshot

    def __post_init__(self) -> None:
        sizes = {
            len(values)
            for table in (self.snapshot.kl, self.snapshot.ratio)
            for values in table.values()
        }
        if sizes != {len(self.snapshot.octaves)}:
            raise ValueError("its scores do not match its octaves")


def accept(folder: Path, reason: str) -> Baseline:
    """The baseline of the run in `folder`, which must have passed."""
    if not reason.strip():
        raise InputError("The reason is empty, but a baseline must say why it was accepted.")
    results = read_results(folder)
    if results.verdict != "pass":
        raise InputError(
            f"Only a passing run can be a baseline, but the verdict in {folder} is '{results.verdict}'. "
            f"{wording.worst_sentence(results.checks)} To accept a change that an older baseline rejects, validate "
            "without that baseline."
        )
    if not results.data.get("snapshot"):
        raise InputError(
            f"{folder} holds no validation of data with a truth, which a baseline needs."
        )
    return TypeAdapter(Baseline).validate_python({"reason": reason.strip(), **results.data})


def write_baseline(baseline: Baseline, path: PathLike) -> None:
    """One number a line, and no date, so that a diff shows only what changed."""
    text = json.dumps(
        {"format_version": FORMAT_VERSION, **asdict(baseline)}, indent=1, ensure_ascii=False
    )
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def read_baseline(path: Path) -> Baseline:
    if not path.is_file():
        raise InputError(
            f"There is no baseline {path}. Make one from a passing run with `lisa-noise baseline`."
        )
    stored = read_versioned(path, "a baseline", FORMAT_VERSION)
    try:
        return TypeAdapter(Baseline).validate_python(stored)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(
            f"{path} is not a baseline: {where} {problem['msg']}. Make it again."
        ) from error

"""The state of an Eryn run between two rounds, in memory and on disk."""

import hashlib
import logging
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.files import check_version, check_writable, replacing
from lisa_noise.inference.likelihood import Binned
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.posterior import Posterior
from lisa_noise.linalg.runtime import jax
from lisa_noise.settings import FitSettings

FORMAT_VERSION = 1

log = logging.getLogger(__name__)


class Progress(NamedTuple):
    """All that the next round needs."""

    steps: int  # made so far
    burn: int  # the step after which draws are kept
    thin: int
    walkers: np.ndarray  # (temperature, walker, parameter)
    betas: np.ndarray  # (temperature,), empty until Eryn has chosen them
    archive: np.ndarray  # (temperature, point, parameter), from burn-in
    kept: np.ndarray  # (draw, walker, parameter + 1): the cold walkers, and their ln L


def path_for(mode: Mode, bins: Binned, settings: FitSettings) -> Path | None:
    """A file named after all that decides the draws, so that no other run is ever resumed."""
    if settings.eryn.checkpoint is None:
        return None
    schedule = settings.eryn.schedule._replace(max_steps=0)
    digest = hashlib.sha256(repr((schedule, settings.seed)).encode())
    for part in jax.tree.leaves((Posterior.of(mode.model, bins), mode.theta, mode.log_likelihood)):
        digest.update(np.asarray(part).tobytes())
    folder = Path(settings.eryn.checkpoint).expanduser()
    return check_writable(folder / f"eryn-{digest.hexdigest()[:16]}.npz")


def save(path: Path, progress: Progress) -> None:
    """Replace the checkpoint in one step."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, format_version=FORMAT_VERSION, **progress._asdict())


def load(path: Path) -> Progress:
    """Read what `save` wrote."""
    try:
        with np.load(path) as stored:
            version = int(stored["format_version"])
            names = Progress._fields if version <= FORMAT_VERSION else ()
            fields = [stored[name][()] for name in names]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(
            f"The checkpoint {path} is damaged ({error}). Delete it to start again."
        ) from error
    check_version(path, version, FORMAT_VERSION)
    log.info("Eryn: resuming at step %d from %s", fields[0], path)
    return Progress(*fields)

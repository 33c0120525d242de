"""A PSD or an ASD as two columns of text, as bilby and PyCBC read it."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.export.grids import valid_spectrum
from lisa_noise.files import Kind, check_replaceable, replacing
from lisa_noise.linalg.matrices import psds

if TYPE_CHECKING:
    from lisa_noise.fitting import Fit

TOLERANCE = 1e-3  # the largest relative error of a PSD that is interpolated between two rows
FIRST_ROWS = 2048  # 0.3% apart over three decades; nulls and lines get rows of their own
NARROWEST = 1e-10  # relative spacing of rows, at which an exact zero stops the refinement
UNITS = {"psd": ("unit^2/Hz", 1.0), "asd": ("unit/sqrt(Hz)", 0.5)}  # and the power of the PSD


def write_text(
    fit: "Fit", format: str, path: Path, channel: str | None, f: np.ndarray | None
) -> list[Path]:
    """Write `channel`, or every channel, each to a file of its own."""
    names = fit.channels if channel is None else (channel,)
    suffixes = [re.sub(r"[^\w-]", "_", name) for name in names[1:]]
    beside = [path.with_stem(f"{path.stem}_{suffix}") for suffix in suffixes]
    if len({other.name.lower() for other in beside}) < len(beside):
        raise InputError(
            f"The channels {', '.join(names)} would share a file name. Export them one at a time."
        )
    title = f"one-sided {format.upper()} of channel"
    kind = Kind.text(f"a table of the {format.upper()}", f"^# .*{title} .*; lisa-noise format")
    for other in beside:
        check_replaceable(other, kind)

    f = _resolving_grid(fit) if f is None else f
    unit, power = UNITS[format]
    columns = dict(zip(fit.channels, psds(valid_spectrum(fit, f)).T ** power, strict=True))
    with ExitStack() as files:  # none takes its name until all are written
        for name, target in zip(names, [path, *beside], strict=True):
            header = f"frequency [Hz], {title} {name!a} [{unit}]; lisa-noise format 1"
            with files.enter_context(replacing(target)).open("w") as file:
                np.savetxt(file, np.c_[f, columns[name]], fmt=("%.17g", "%.9e"), header=header)
    return [path, *beside]


def _resolving_grid(fit: "Fit") -> np.ndarray:
    """Halve the intervals until both linear and log-log interpolation hold."""
    features = [null.frequency for null in fit.nulls] + [line.frequency for line in fit.lines]
    f = np.union1d(np.geomspace(fit.fmin, fit.fmax, FIRST_ROWS), features)
    f = f[(f >= fit.fmin) & (f <= fit.fmax)]
    levels = psds(valid_spectrum(fit, f))
    while True:
        middle = (f[:-1] + f[1:]) / 2
        exact = psds(fit.spectrum(middle))
        below, above = levels[:-1], levels[1:]
        share = np.log(middle / f[:-1]) / np.log(f[1:] / f[:-1])
        guesses = np.array([(below + above) / 2, below * (above / below) ** share[:, None]])
        error = np.abs(guesses / exact - 1).max(axis=(0, 2))
        coarse = (error > TOLERANCE / 2) & (np.diff(f) > NARROWEST * middle)
        if not coarse.any():
            return f
        places = np.flatnonzero(coarse) + 1
        f = np.insert(f, places, middle[coarse])
        levels = np.insert(levels, places, exact[coarse], axis=0)

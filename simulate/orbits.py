"""Where the spacecraft are: a daily table, cached because lisaorbits takes seconds to load."""

import hashlib
import logging
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any
from zipfile import BadZipFile

import numpy as np
import platformdirs
from scipy.interpolate import BSpline, make_interp_spline

from lisa_noise.constants import DAY, LINKS
from lisa_noise.errors import InputError
from lisa_noise.files import replacing
from lisa_noise.instrument.links import SPEED_OF_LIGHT, triangle

MODEL_DAYS = 4000  # the length of Keplerian and constant orbits; ESA's are about as long
SPLINE_MARGIN = 6  # rows kept on each side of a run, for its quintic splines
CACHE_FORMAT = 1
FINEST_STEP = 3600.0  # between the rows that are read from a lisaorbits file [s]


def smooth(t: np.ndarray, values: np.ndarray) -> BSpline:
    """A quintic spline through `values` (len(t), ...), or the highest degree that they allow."""
    return make_interp_spline(t, values, k=min(5, len(t) - 1))


@dataclass(frozen=True, eq=False)
class OrbitTable:
    """The constellation, about once a day."""

    t: np.ndarray  # (row,) TCB [s]
    ltt: np.ndarray  # (row, link) light travel times [s]
    position: np.ndarray  # (row, spacecraft, 3) ICRS [m]

    def around(self, start: float, stop: float) -> "OrbitTable":
        """Only the rows needed from `start` to `stop` [s]."""
        first, last = np.searchsorted(self.t, [start, stop])
        rows = slice(max(first - SPLINE_MARGIN, 0), last + SPLINE_MARGIN)
        return OrbitTable(self.t[rows], self.ltt[rows], self.position[rows])

    @cached_property
    def light_travel_times(self) -> BSpline:
        """A function from times to (len(t), link) [s]."""
        return smooth(self.t, self.ltt)

    @cached_property
    def positions(self) -> BSpline:
        """A function from times to (len(t), spacecraft, 3) [m]."""
        return smooth(self.t, self.position)


def from_oem(files: list[Path]) -> OrbitTable:
    """The orbits in three OEM files, one per spacecraft."""
    return _cached(b"".join(file.read_bytes() for file in files), partial(_read_oem, files))


def from_lisaorbits_file(path: Path) -> OrbitTable:
    """The orbits in an HDF5 file that lisaorbits wrote, with their light travel times in TCB."""
    import h5py  # slow to load

    try:
        with h5py.File(path) as file:
            t0, dt, size = (file.attrs[name] for name in ("t0", "dt", "size"))
            stride = max(min(int(FINEST_STEP / dt), size // (2 * SPLINE_MARGIN)), 1)
            rows = np.append(np.arange(0, size - stride, stride), size - 1)
            table = OrbitTable(t0 + rows * dt, file["tcb/ltt"][rows], file["tcb/x"][rows])
    except (OSError, KeyError) as error:
        raise InputError(
            f"{path} is not an orbit file of lisaorbits 2 or later: {error}. "
            "For OEM files, name the folder that holds all three."
        ) from error
    if size < 2 or not np.all(table.ltt > 0):
        raise InputError(f"{path} needs positive light travel times, at two times or more.")
    return table


def keplerian(arm: float) -> OrbitTable:
    """Keplerian orbits with a mean light travel time of `arm` [s]."""

    def build() -> OrbitTable:
        return _tabulate(
            import_lisaorbits().KeplerianOrbits(L=arm * SPEED_OF_LIGHT),
            np.arange(MODEL_DAYS + 1) * DAY,
        )

    return _cached(f"keplerian {arm!r}".encode(), build)


def constant(arms: float | tuple[float, ...]) -> OrbitTable:
    """A triangle at rest. `arms` [s] is one length, or those of 12, 23 and 31."""
    l12, l23, l31 = np.broadcast_to(arms, 3)
    t = np.arange(MODEL_DAYS + 1) * DAY
    ltt = np.tile(np.array([l12, l23, l31, l31, l23, l12], float), (len(t), 1))
    return OrbitTable(t, ltt, SPEED_OF_LIGHT * triangle(ltt))


def import_lisaorbits() -> ModuleType:
    """lisaorbits, without its warnings about astropy's constants and its own interpolation."""
    with warnings.catch_warnings(action="ignore"):
        import lisaorbits
    logging.getLogger("lisaorbits").setLevel(logging.ERROR)
    return lisaorbits


def _read_oem(files: list[Path]) -> OrbitTable:
    lisaorbits = import_lisaorbits()
    try:
        with warnings.catch_warnings(action="ignore"):
            orbits = lisaorbits.OEMOrbits(*map(str, files))
    except Exception as error:  # the OEM parser raises a dozen unrelated types
        raise InputError(
            f"The files in {files[0].parent} are not three matching OEM orbits: {error}"
        ) from error
    rows = max(int((orbits.t_end - orbits.t_start) / DAY), 2 * SPLINE_MARGIN)
    return _tabulate(orbits, np.linspace(orbits.t_start, orbits.t_end, rows))


def _tabulate(orbits: Any, t: np.ndarray) -> OrbitTable:
    return OrbitTable(
        t, orbits.compute_ltt(t, [int(link) for link in LINKS]), orbits.compute_position(t)
    )


def _cached(content: bytes, build: Callable[[], OrbitTable]) -> OrbitTable:
    versions = f"{CACHE_FORMAT} {version('lisaorbits')} ".encode()
    key = hashlib.sha256(versions + content).hexdigest()[:24]
    path = platformdirs.user_cache_path("lisa-noise-harness") / "orbits" / f"{key}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as file:
        return OrbitTable(**np.load(file))
    table = build()
    # The cache may be read-only or full.
    with suppress(OSError, InputError), replacing(path) as scratch, scratch.open("wb") as out:
        np.savez(out, **asdict(table))
    return table

"""Light travel times as a file tabulates them, read coarsely and interpolated."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import h5py
import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

ROW_STEP = 20_000.0  # [s] between the rows read, at most: the arms change over months
PLAUSIBLE = (0.1, 100.0)  # [s]: LISA has 8.3 and TianQin 0.58; other values are placeholders
DEGREE = 5  # of the spline, as for the orbits of a simulation


@dataclass(frozen=True, eq=False)
class TravelTimeTable:
    """A function from times [s] to the light travel times of the six links [s]."""

    t: np.ndarray  # (row,) [s], rising
    values: np.ndarray  # (row, link) [s]

    @cached_property
    def spline(self) -> "BSpline":
        """The interpolating spline."""
        from scipy.interpolate import make_interp_spline  # slow to import, and seldom needed

        return make_interp_spline(self.t, self.values, k=min(DEGREE, len(self.t) - 1))

    def __call__(self, t: ArrayLike, derivative: int = 0) -> np.ndarray:
        """The light travel times at `t`, or a derivative of theirs, as (len(t), link)."""
        return self.spline(t, derivative)


def coarse_rows(size: int, duration: float) -> np.ndarray:
    """Which of `size` even rows, spanning `duration` [s], are worth reading. Both ends are."""
    rows = np.linspace(0, size - 1, 2 + int(duration / ROW_STEP))
    return np.unique(rows.round().astype(int))


def read_links(datasets: Sequence[h5py.Dataset], rows: np.ndarray) -> np.ndarray:
    """The `rows` of one dataset per link, as (row, link)."""
    return np.stack([dataset[rows] for dataset in datasets], axis=1)


def plausible_table(t: np.ndarray, values: np.ndarray) -> TravelTimeTable | None:
    """The table, or None if it cannot describe a constellation."""
    shortest, longest = PLAUSIBLE
    if len(t) < 2 or not np.all((values > shortest) & (values < longest)):
        return None
    return TravelTimeTable(t, values)

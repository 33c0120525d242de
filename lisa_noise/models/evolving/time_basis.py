"""The functions of time that the parameters of a long fit are combinations of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # its interpolate module is slow to import, and loads on first use

WAVES_PER_SLICE = 0.6  # half periods in the fastest drift: each period spans three slices or more
POLYNOMIALS = 2  # cosines are flat at both ends of the record, so a line and a parabola join them


@dataclass(frozen=True, eq=False)
class TimeBasis:
    """In order: a constant, cubic B-splines, tracks of the nulls, smooth drifts, and steps."""

    start: float  # of the record [s]
    stop: float  # [s]
    spline_count: int
    drift_count: int
    steps: np.ndarray  # (step,): their times [s]
    tracks: np.ndarray  # (track, spline): coefficients of the B-splines

    @classmethod
    def of(cls, start: float, stop: float, slices: int, steps: np.ndarray) -> "TimeBasis":
        """Return the basis that so many `slices` can resolve, without tracks."""
        spline_count = slices + 3  # a knot for each
        drift_count = min(slices - 1, POLYNOMIALS + int(WAVES_PER_SLICE * slices))
        return cls(start, stop, spline_count, drift_count, steps, np.zeros((0, spline_count)))

    @property
    def spline_indices(self) -> np.ndarray:
        """Which of the functions are the B-splines."""
        return 1 + np.arange(self.spline_count)

    @property
    def track_indices(self) -> np.ndarray:
        """Which of the functions are the tracks."""
        return 1 + self.spline_count + np.arange(len(self.tracks))

    @property
    def change_indices(self) -> np.ndarray:
        """Which of the functions are the drifts and the steps."""
        first = 1 + self.spline_count + len(self.tracks)
        return first + np.arange(self.drift_count + len(self.steps))

    def splines(self, t: np.ndarray) -> np.ndarray:
        """Return the B-splines at the times `t` [s], (spline, time)."""
        return self._splines(self._share(t)).T

    def at(self, t: np.ndarray) -> np.ndarray:
        """Return all the functions at the times `t` [s], (function, time).

        Drifts and steps have a mean near zero over the record, and a size near one.
        """
        share, splines = self._share(t), self.splines(t)
        polynomials = np.polynomial.legendre.legvander(2 * share - 1, POLYNOMIALS).T[1:]
        cosines = np.cos(np.pi * np.outer(np.arange(1, self.drift_count + 1), share))
        drifts = np.vstack([polynomials, cosines])[: self.drift_count]
        step_shares = self._share(self.steps)[:, None]
        steps = (share >= step_shares) - (1 - step_shares)
        return np.vstack([np.ones(len(t)), splines, self.tracks @ splines, drifts, steps])

    def _share(self, t: np.ndarray) -> np.ndarray:
        """Return how far through the record the times `t` are. Outside it, nothing changes."""
        return np.clip((t - self.start) / (self.stop - self.start), 0, 1)

    @cached_property
    def _splines(self) -> "scipy.interpolate.BSpline":
        knots = np.arange(-3, self.spline_count + 1) / (self.spline_count - 3)
        return scipy.interpolate.BSpline(knots, np.eye(self.spline_count), 3)

"""The conditioned weeks of a long record, kept on disk between the fit and the checks."""

import pickle
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any

import numpy as np

from lisa_noise.basis import BASES, find_convention, rotate_series
from lisa_noise.conditioning import Conditioned, condition
from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from lisa_noise.readers import Record
from lisa_noise.series import TimeSeries
from lisa_noise.settings import ConventionName, FitSettings
from validation.data.reading import Days

SAME_TILE = 0.1  # of its length: decimation moves the ends of a record by far less


@dataclass(frozen=True, eq=False)
class Spool:
    """Stands in for `record` in a fit, and conditions each of the `tiles` as the fit reads it.

    The tiles go to files without a name, which take about 10 MB a week until they are taken.
    """

    record: Record | TimeSeries
    settings: FitSettings
    tiles: Sequence[Days]
    files: dict[tuple[float, int], IO[bytes]] = field(default_factory=dict)  # by t0 and size

    def __getattr__(self, name: str) -> Any:
        return getattr(self.record, name)

    @property
    def channels(self) -> tuple[str, ...]:
        """Those of the basis that was asked for, or else the record's own."""
        return BASES[self.settings.basis] if self.settings.basis else self.record.channels

    def in_basis(self, series: TimeSeries) -> TimeSeries:
        """A piece of the record in `channels`."""
        if series.channels == self.channels:
            return series
        return rotate_series(series, self.channels, self._convention)

    def between(self, start: float | None = None, stop: float | None = None) -> TimeSeries:
        """A tile comes conditioned. The fit must condition, refuse or bridge any other piece."""
        series, settings = self.in_basis(self.record.between(start, stop)), self.settings
        days = self.tiles[0][0] + (start or 0) + np.array([0, series.duration / DAY])
        if np.abs(np.array(self.tiles) - days).max(axis=1).min() > SAME_TILE * np.ptp(days):
            return series
        try:
            conditioned = self.take(series) or condition(
                series, settings.fmin, settings.fmax, transients=settings.transients
            )
        except InputError:
            return series
        try:
            file = tempfile.TemporaryFile()  # noqa: SIM115
            pickle.dump(conditioned, file)
            file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep the conditioned data in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error
        self.files[series.t0, series.size] = file
        return conditioned

    def take(self, series: TimeSeries) -> Conditioned | None:
        """What the fit was given for the piece `series`, if it read that very piece."""
        if (series.t0, series.size) not in self.files:
            return None
        with self.files.pop((series.t0, series.size)) as file:
            file.seek(0)
            return pickle.load(file)

    @cached_property
    def _convention(self) -> ConventionName:
        """Of a record of A, E and T, the same for all its pieces. Ours are orthonormal."""
        if set(self.record.channels) != set(BASES["aet"]):
            return "orthonormal"
        return self.settings.aet_convention or find_convention(self.record) or "orthonormal"

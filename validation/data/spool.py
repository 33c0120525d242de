"""The conditioned weeks of a long record, kept on disk between the fit and the checks."""

import pickle
import tempfile
from dataclasses import dataclass, field
from typing import IO, Any

from lisa_noise.conditioning import Conditioned, condition
from lisa_noise.errors import InputError
from lisa_noise.readers import Record
from lisa_noise.series import TimeSeries
from lisa_noise.settings import FitSettings


@dataclass(frozen=True, eq=False)
class Spool:
    """Stands in for `record` in a fit, and conditions each piece as the fit reads it.

    The pieces go to files without a name, which take about 10 MB a week until they are taken.
    """

    record: Record | TimeSeries
    settings: FitSettings
    files: dict[tuple[float, int], IO[bytes]] = field(default_factory=dict)  # by t0 and size

    def __getattr__(self, name: str) -> Any:
        return getattr(self.record, name)

    def between(self, start: float | None = None, stop: float | None = None) -> TimeSeries:
        """The conditioned piece. One that is refused is left for the fit to refuse or bridge."""
        series, settings = self.record.between(start, stop), self.settings
        try:
            conditioned = condition(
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

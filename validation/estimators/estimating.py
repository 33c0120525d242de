"""An estimator at work on a record: one estimate for each stretch, or one that follows time."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lisa_noise.constants import DAY
from lisa_noise.series import TimeSeries
from validation.checks.inspection import UnusableError, attempt
from validation.data.dataset import Dataset
from validation.data.source import Source
from validation.data.spool import Spool
from validation.estimators import Estimator

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Estimating:
    """Gives the estimate for each stretch of a record. One that failed is given as its error."""

    estimator: Estimator
    whole: Any = None  # of a long record, if the estimator follows time
    whole_blind: Any = None  # the same, made without the held-out stretches
    t0: float = 0.0  # where that record starts [s]
    seconds: float = 0.0  # that `whole` took

    @classmethod
    def start(cls, estimator: Estimator, source: Source) -> "Estimating":
        """Estimate a long record at once, unless it is to be cut into separate segments."""
        if len(source.tiles) == len(source.bounds):
            return cls(estimator)
        log.info("Estimating the whole record: %s", estimator.name)
        began = time.perf_counter()

        def estimate(spool: Spool) -> Any:
            record = spool if estimator.takes_conditioned else spool.record
            return _or_error(estimator.in_time, record, source.response)

        whole = estimate(source.spool)
        seconds, blind = time.perf_counter() - began, None
        if whole is not None and not isinstance(whole, UnusableError) and not source.has_truth:
            log.info("Estimating it again, without the held-out stretches")
            blind = estimate(source.training)
        return cls(estimator, whole, blind, source.record.t0, seconds)

    def estimate(self, dataset: Dataset) -> Any:
        """The estimate under test, which may have seen all of `dataset`."""
        if self.whole is not None:
            return _or_error(self._restricted, self.whole, dataset.conditioned)
        log.info("Estimating: %s", self.estimator.name)
        return _or_error(self.estimator.estimate, dataset)

    def blind(self, dataset: Dataset) -> list[Any]:
        """For each held-out piece of `dataset`, an estimate that was made without it."""
        if dataset.training is None:
            return []
        if self.whole is not None:
            return [_or_error(self._restricted, self.whole_blind, end) for end in dataset.unseen]
        log.info("Estimating again, without the held-out ends")
        return [_or_error(self.estimator.estimate, dataset.training)] * len(dataset.unseen)

    def _restricted(self, whole: Any, part: TimeSeries) -> Any:
        """`over` knows of the window that gaps give `part`, where `between` does not."""
        if isinstance(whole, UnusableError):
            raise whole
        if hasattr(whole, "over"):
            return attempt("over(series)", lambda: whole.over(part))
        start = (part.t0 - self.t0) / DAY
        stop = start + part.duration / DAY
        return attempt("between(start, stop)", lambda: whole.between(start, stop))


def _or_error(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except UnusableError as error:
        return error

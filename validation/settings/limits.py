"""The limits on what a good fit achieves. The significance tests have only their budget."""

from dataclasses import dataclass, fields, replace
from typing import Any

from lisa_noise.errors import InputError
from lisa_noise.settings import FitSettings
from validation.check import BUDGET

WEEK_BINS = 60_420  # Fourier bins from 0.1 to 100 mHz in 7 days
NULL_ERROR = 3e-4  # of a null's frequency: about a day of its fastest drift
AKIMA_NULL_ERROR = 3e-3  # what the paper reaches


@dataclass(frozen=True)
class Limits:
    """The `[limits]` table of a settings file. `inf` switches an upper limit off.

    Attributes
    ----------
    false_alarms : float
        The chance that a right estimate fails any significance test of a run.
    error_bars : float
        The rms share by which the estimate may make a source's error bars wrong. It sets `kl`.
        The default moves the coverage of a 90% interval by less than one point.
    kl : float, optional
        The largest KL on one week or segment [nats].
    null_error : float, optional
        The largest error of a null's frequency, over that frequency.
    max_rhat, min_ess : float, optional
        By default the sampler's own targets.
    regression_nats, regression_share : float
        A change of KL matters if it exceeds both these nats and this share of the baseline's KL.
    """

    false_alarms: float = BUDGET
    error_bars: float = 0.025
    kl: float | None = None
    null_error: float | None = None
    max_rhat: float | None = None
    min_ess: float | None = None
    regression_nats: float = 5.0
    regression_share: float = 0.15

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None and not value > 0:
                raise InputError(f"limits.{field.name} is {value}, but must be above zero.")
        if not 1e-9 <= self.false_alarms <= 0.5:
            raise InputError(
                f"limits.false_alarms is {self.false_alarms}, but must be from 1e-9 to 0.5."
            )

    def resolved(self, bins: int, channels: int, fit: FitSettings) -> "Limits":
        """With nothing unset, for so many Fourier `bins` and `channels`."""
        sampler: Any = fit.nuts
        if fit.sampler == "eryn":
            sampler = fit.eryn
        elif fit.model == "akima" and fit.likelihood == "full":
            sampler = fit.akima
        defaults = {
            "kl": kl_limit(self.error_bars, bins, channels),
            "null_error": AKIMA_NULL_ERROR if fit.model == "akima" else NULL_ERROR,
            "max_rhat": sampler.max_rhat,
            "min_ess": sampler.min_ess,
        }
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **unset)


def kl_limit(error_bars: float, bins: int, channels: int) -> float:
    """The KL [nats] that makes error bars wrong by the rms share `error_bars`.

    A relative error e in the power costs e^2 / 2 nats in each bin and channel, and makes the error
    bars of a source there wrong by e / 2. Fewer bins than a week's cannot fix the spectrum as well,
    so they are allowed a week's nats.
    """
    return round(max(bins, WEEK_BINS) * channels * (2 * error_bars) ** 2 / 2, 0)

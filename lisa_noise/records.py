"""The small records that an estimate may carry beside its spectrum."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Null:
    """A zero of one channel's PSD."""

    channel: str
    frequency: float  # [Hz]
    sigma: float  # [Hz]
    order: int  # the PSD rises as |f - frequency|^order


@dataclass(frozen=True)
class Line:
    """A feature about as narrow as a Fourier bin: an instrumental line, or a binary left in the data."""

    frequency: float  # [Hz]
    power: tuple[float, ...]  # integrated over the line, per channel [unit^2]
    significance: float  # gain in ln L from allowing for it [nats]


@dataclass(frozen=True)
class Transient:
    """A stretch of data that was cut out, since it held a glitch, a bad sample or a loud signal.

    Attributes
    ----------
    start, stop : float
        Where the cut begins and ends, on the data's clock [s].
    snr : float
        The root of the power by which the stretch exceeds the noise, in jointly whitened data.
    channels : tuple of str
        The channels that it shows in.
    """

    start: float
    stop: float
    snr: float
    channels: tuple[str, ...]


@dataclass(frozen=True)
class Gap:
    """A stretch that the data came without, from `start` to `stop` on the data's clock [s]."""

    start: float
    stop: float


@dataclass(frozen=True)
class Diagnostics:
    """Whether inference finished. R-hat and ESS are NaN for a Laplace fit, which has no chains."""

    max_rhat: float
    min_ess: float
    converged: bool
    divergences: int = 0
    message: str = ""  # why not, if it has not converged

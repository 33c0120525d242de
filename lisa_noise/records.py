"""The small records that an estimate may carry beside its spectrum."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Null:
    """A frequency at which one channel's PSD nearly vanishes.

    Attributes
    ----------
    channel : str
        The channel's name.
    frequency, sigma : float
        Where the null lies, and the standard deviation of that [Hz].
    order : int
        The PSD rises as ``|f - frequency| ** order`` on both sides.
    """

    channel: str
    frequency: float
    sigma: float
    order: int


@dataclass(frozen=True)
class Line:
    """A feature about as narrow as a Fourier bin: an instrumental line, or a binary in the data.

    Attributes
    ----------
    frequency : float
        Its centre [Hz].
    power : tuple of float
        The PSD integrated over the line, for each channel [unit^2].
    significance : float
        The gain in ln L from allowing for it [nats].
    """

    frequency: float
    power: tuple[float, ...]
    significance: float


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
    """A stretch that the data came without.

    Attributes
    ----------
    start, stop : float
        Where it begins and ends, on the data's clock [s].
    """

    start: float
    stop: float


@dataclass(frozen=True)
class Diagnostics:
    """Whether inference finished.

    Attributes
    ----------
    max_rhat, min_ess : float
        The largest R-hat and the smallest effective sample size of any parameter. Both are NaN
        for a `laplace` fit, which has no chains.
    converged : bool
        Whether both met their targets or, for `laplace`, whether the optimiser reached the mode.
    divergences : int
        How many of NUTS's trajectories diverged.
    message : str
        Why the fit has not converged, if it has not.
    """

    max_rhat: float
    min_ess: float
    converged: bool
    divergences: int = 0
    message: str = ""

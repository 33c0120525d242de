"""What the truth leaves out: glitches and gaps."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
from scipy.special import ndtr

from lisa_noise.constants import DAY, LINKS
from lisa_noise.instrument import tdi
from lisa_noise.instrument.links import SPEED_OF_LIGHT
from lisa_noise.instrument.noises import coupling
from simulate.injections import Gap, Glitch, Kick
from simulate.truth import Truth

# How far a glitch is followed. It has fallen below 1e-9 of its peak by then.
GAUSSIAN_REACH = 8  # standard deviations
DECAY_REACH = 25  # decay times
PADDING = 4000.0  # on each side, for TDI's delays and to resolve the band in the SNR's sum [s]
PADDING_SAMPLES = 256  # at least, for the ringing of the anti-alias filter

# A kick is faster than the sampling, so it goes through an anti-alias filter: a Gaussian step in
# frequency, as shares of the sampling rate. It is 1 at 0.4 and 0 at 0.5, to 1e-6.
ROLL_OFF_CENTRE, ROLL_OFF_WIDTH = 0.45, 0.01

# The velocity that a glitch leaves behind has a pole at zero frequency, which TDI cancels. The
# limit is taken at this share of a Fourier bin.
NEARLY_ZERO = 1e-6


def missing(gaps: Sequence[Gap], elapsed: np.ndarray) -> np.ndarray:
    """Whether the samples at `elapsed` seconds, in rising order, lie in a gap."""
    starts = np.round([gap.day * DAY for gap in gaps], 6)  # a whole second stays one
    stops = starts + [gap.seconds for gap in gaps]
    mask = np.zeros(len(elapsed), bool)
    for first, last in np.searchsorted(elapsed, np.column_stack([starts, stops])):
        mask[first:last] = True
    return mask


def glitch_samples(glitch: Glitch | Kick, dt: float) -> range:
    """The indices of the samples that a glitch reaches. They may lie outside the record."""
    if isinstance(glitch, Glitch):
        before = after = GAUSSIAN_REACH * glitch.seconds
    else:
        before, after = 0.0, DECAY_REACH * glitch.decay
    padding = max(round(PADDING / dt), PADDING_SAMPLES)
    first = round((glitch.day * DAY - before) / dt) - padding
    length = scipy.fft.next_fast_len(round((before + after) / dt) + 2 * padding, real=True)
    return range(first, first + length)


def glitch_values(glitch: Glitch | Kick, truth: Truth) -> np.ndarray:
    """X, Y and Z (channel, n) at the `glitch_samples` of a whole record."""
    f, signal = _fourier_transform(glitch, truth)
    if isinstance(glitch, Glitch):
        signal *= glitch.snr / _snr(f, signal, truth, glitch.day)
    dt = truth.response.dt
    return scipy.fft.irfft(signal, len(glitch_samples(glitch, dt))) / dt


def glitch_snr(glitch: Glitch | Kick, truth: Truth) -> float:
    """The optimal signal-to-noise ratio against steady test-mass and OMS noise."""
    if isinstance(glitch, Glitch):
        return glitch.snr
    return _snr(*_fourier_transform(glitch, truth), truth, glitch.day)


def _fourier_transform(glitch: Glitch | Kick, truth: Truth) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies, and X, Y and Z there (channel, frequency). A `Glitch` is not yet scaled."""
    response = truth.response
    samples = glitch_samples(glitch, response.dt)
    f = scipy.fft.rfftfreq(len(samples), response.dt)
    f[0] = NEARLY_ZERO * f[1]
    omega = 2 * np.pi * f
    if isinstance(glitch, Glitch):
        acceleration = np.exp(-((omega * glitch.seconds) ** 2) / 2)
    else:
        acceleration = glitch.velocity / (1 + 1j * omega * glitch.decay) ** 2
    onset = glitch.day * DAY - samples.start * response.dt
    velocity = acceleration / (1j * omega) * np.exp(-1j * omega * onset)
    velocity *= ndtr((ROLL_OFF_CENTRE - f * response.dt) / ROLL_OFF_WIDTH)

    local, remote = (matrix[:, [LINKS.index(glitch.link)]] for matrix in coupling("testmass"))
    delay = tdi.delays(f, response.light_travel_times(response.t0 + glitch.day * DAY))
    transfer = tdi.transfer(local, remote, delay, response.tdi)[..., 0].T
    return f, transfer * velocity / SPEED_OF_LIGHT


def _snr(f: np.ndarray, signal: np.ndarray, truth: Truth, day: float) -> float:
    """The root of 4 Re integral of h^H S^-1 h df, with the arms of that day."""
    # Solving for the quietest noises that mimic the signal avoids squaring the ill-conditioning.
    transfer = truth.response.transfer(truth.plain.noises, f[1:], truth.response.t0 + day * DAY)
    whitened = np.linalg.pinv(transfer, rcond=1e-7) @ signal.T[1:, :, None]
    return float(np.sqrt(4 * f[1]) * np.linalg.norm(whitened))

"""What makes a record non-stationary: glitches, steps in level and gaps."""

import numpy as np
from scipy.special import ndtr

from lisa_noise.constants import DAY
from simulate.injections import LINKS, Gap, Glitch, Step
from simulate.truth import Truth

STEP_RISE = 600.0  # [s]; a sudden step would be a glitch too, spilling the loud frequencies over the quiet ones


def level(steps: tuple[Step, ...], elapsed: np.ndarray) -> np.ndarray:
    """The factor on the noise at `elapsed` seconds into the record."""
    factor = np.ones(len(elapsed))
    for step in steps:
        factor *= 1 + (step.factor - 1) * ndtr((elapsed - step.day * DAY) / STEP_RISE)
    return factor


def missing(gaps: tuple[Gap, ...], elapsed: np.ndarray) -> np.ndarray:
    """Whether the samples at `elapsed` seconds, in rising order, lie in a gap."""
    mask = np.zeros(len(elapsed), bool)
    for gap in gaps:
        first, last = np.searchsorted(elapsed, round(gap.day * DAY, 6) + np.array([0, gap.seconds]))
        mask[first:last] = True
    return mask


def glitch_pulse(glitch: Glitch, truth: Truth) -> tuple[int, np.ndarray]:
    """The index of the glitch's first sample, and its X, Y and Z (channel, n)."""
    response = truth.response
    dt, centre = response.dt, glitch.day * DAY
    half = round(
        (8 * glitch.seconds + 4000) / dt
    )  # long enough to resolve the band in the sum for the snr
    first = round(centre / dt) - half
    f = np.fft.rfftfreq(2 * half, dt)[1:]
    velocity = np.exp(
        -2 * (np.pi * f * glitch.seconds) ** 2 - 2j * np.pi * f * (centre - first * dt)
    ) / (1j * f)
    delay = np.exp(-2j * np.pi * np.outer(response.light_travel_times(response.t0 + centre), f))
    testmass = truth.noises[0]
    signal = testmass.transfer(delay, response.tdi)[:, LINKS.index(glitch.link)] * velocity
    noise = response.covariance(truth.noises[:2], f).sum(axis=1)
    weighted = np.linalg.pinv(noise, rcond=1e-13, hermitian=True) @ signal.T[..., None]
    snr = np.sqrt(4 * f[0] * np.vdot(signal.T, weighted).real)
    return first, np.fft.irfft(np.pad(signal, ((0, 0), (1, 0)))) / dt * glitch.snr / snr

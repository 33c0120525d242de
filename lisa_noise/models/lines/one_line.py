"""Fitting one line against a fixed background: the continuum and all the other lines.

A line of amplitude a raises the variance of one combination of the whitened channels from 1 to
1 + q(f), with q = profile(f) a^H S^-1 a. Its likelihood is therefore Whittle's for a single
channel. The direction of a and the profile are fitted in turn.

The score and the Fisher matrix are those of every model. The steps are not `find_mode`'s: a line's
power and widths span many decades, and are changed by factors.
"""

from typing import NamedTuple

import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.linalg.algebra import RealImag, inverse_factor
from lisa_noise.models.fisher import Linearisation
from lisa_noise.models.lines.profiles import Lines

TURNS = 2  # of direction and profile; a third changes ln L by less than the tolerance
TOLERANCE = 0.02  # nats that a further step must promise
MAX_STEPS = 40  # a sinusoid of SNR 1e5 takes about 15
CORE = 1.5  # times the line's width plus a Fourier bin: the bins that give the first direction
MAX_SHRINKAGE = 0.02  # of a width or the power in one step
MAX_WIDTH = 1e4  # [Fourier bins]: far past any line that is kept
DAMPING = 0.02  # added to the Fisher matrix: a width that the data leave free then stays put


class FittedLine(NamedTuple):
    """One of `Lines`. A candidate that has not been fitted has no amplitude."""

    frequency: float
    width: np.ndarray
    amplitude: np.ndarray | None = None
    gain: float = 0.0


def each_of(lines: Lines) -> list[FittedLine]:
    """Return `lines` one by one."""
    fields = zip(lines.frequency, lines.width, lines.amplitude, lines.gain, strict=True)
    return [FittedLine(*line) for line in fields]


def gathered(found: list[FittedLine], like: Lines) -> Lines:
    """Return one or more lines that were `found` together, under the window of `like`."""
    fields = zip(*found, strict=True)
    return Lines(like.df, like.window, *map(np.array, fields))


class _Profile(NamedTuple):
    frequency: float  # [Hz]
    width: np.ndarray  # (2,) [Hz]
    power: float  # a^H S^-1 a at the line's centre [Hz]


def fit_line(
    start: FittedLine, f: np.ndarray, d: np.ndarray, background: RealImag, lines: Lines
) -> FittedLine:
    """The best line near `start`.

    Parameters
    ----------
    start
        Where the search begins.
    f : ndarray, shape (frequency,)
        The Fourier frequencies around it [Hz].
    d : ndarray, shape (channel, frequency)
        The Fourier data there.
    background : RealImag, shape (p, p, frequency)
        The spectrum without this line.
    lines
        Only lends its window.
    """
    with np.errstate(all="ignore"):
        whiteners = inverse_factor(background)[0].joined()
    if not np.isfinite(whiteners).all():
        raise InputError(
            f"The lines near {start.frequency:.6g} Hz are too loud or too crowded to tell from "
            "the noise: they hide it to the last digit. Subtract the loudest first, or fit a "
            "band without them."
        )
    central = whiteners[np.argmin(np.abs(f - start.frequency))]
    white_data = np.einsum("nij,jn->ni", whiteners, d)
    local_data = central @ d  # in one frame for all bins, in which they can be averaged
    weight = 1.0 * (np.abs(f - start.frequency) < CORE * (lines.df + start.width.sum()))
    profile = None
    if start.amplitude is not None:
        power = np.sum(np.abs(central @ start.amplitude) ** 2)
        profile = _Profile(start.frequency, start.width, power)
    for _ in range(TURNS):
        powers, vectors = np.linalg.eigh((local_data * weight) @ local_data.conj().T)
        direction = np.linalg.solve(central, vectors[:, -1])
        profile = profile or _Profile(start.frequency, start.width, powers[-1] * lines.df)
        seen = np.einsum("nij,j->ni", whiteners, direction)
        response = np.vecdot(seen, seen).real
        observed = np.abs(np.vecdot(seen, white_data)) ** 2 / response
        profile, excess, gain = _fit_profile(profile, f, response, observed, lines)
        weight = excess / (1 + excess) + 1e-12
    assert profile is not None
    amplitude = direction * np.sqrt(profile.power)
    return FittedLine(profile.frequency, profile.width, amplitude, gain / lines.inflation)


def _fit_profile(
    profile: _Profile, f: np.ndarray, response: np.ndarray, observed: np.ndarray, lines: Lines
) -> tuple[_Profile, np.ndarray, float]:
    """Fisher scoring on the powers `observed`, of mean 1 + q. Gives the profile, q and its gain.

    The Lorentzian's share of the two widths has a flat prior. Without one, a width that had shrunk
    to nothing could not grow back.
    """

    def evaluate(at: _Profile) -> tuple[np.ndarray, float]:
        rows = lines.profile_and_slopes(f - at.frequency, at.width) * (at.power * response)
        q, share = rows[0], at.width[0] / at.width.sum()
        log_prior = np.log(4 * share * at.width[1] / at.width.sum())
        return rows, float(np.sum(observed * q / (1 + q) - np.log1p(q)) + log_prior)

    rows, gain = evaluate(profile)
    ratio = np.array([0, 0, 1, -1])  # the logarithm of the widths' ratio, in terms of the steps
    prior_precision, weight = np.outer(ratio, ratio) / 2 + DAMPING * np.eye(4), np.ones(len(f))
    for _ in range(MAX_STEPS):
        slopes = rows / (1 + rows[0])  # of ln(1 + q), by ln power, frequency and ln widths
        share = profile.width[0] / profile.width.sum()
        residual = observed / (1 + rows[0]) - 1
        score, fisher = Linearisation(slopes[:, None], residual, weight, None).score_and_fisher()
        score += (1 - 2 * share) * ratio
        step = np.linalg.solve(fisher + prior_precision, score)
        while score @ step / 2 > TOLERANCE:
            trial = _moved(profile, step, lines.df)
            trial_rows, trial_gain = evaluate(trial)
            if trial_gain > gain:
                break
            step /= 3
        else:
            break
        profile, rows, gain = trial, trial_rows, trial_gain
    return profile, rows[0], gain


def _moved(profile: _Profile, step: np.ndarray, df: float) -> _Profile:
    """Scales change by the factor 1 + step, not exp(step): scoring is exact for a linear scale."""
    factors = np.maximum(1 + step, MAX_SHRINKAGE)
    farthest = df / 2 + profile.width.sum()
    return _Profile(
        profile.frequency + np.clip(step[1] * df, -farthest, farthest),
        np.minimum(profile.width * factors[2:], MAX_WIDTH * df),
        profile.power * factors[0],
    )

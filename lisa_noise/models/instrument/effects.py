"""The instrument model's parameters, in named groups, and the prior that these make.

In one time slice, a term of the budget takes a gain, the weights of its responses, and the
coefficients of its curve. An `Effect` moves some of those, in a fixed pattern and with a history
in time. Since groups have names, a fit keeps its values and penalties as the model grows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse

from lisa_noise.constants import DAY
from lisa_noise.models.evolving.time_basis import TimeBasis
from lisa_noise.models.instrument.arms import WEEK
from lisa_noise.models.prior import Penalty, Prior

YEAR = 365.25636 * DAY  # sidereal
# An arm's antenna pattern is quadratic in its direction, which turns twice a year at most.
HARMONICS = 4
EXTRA_HARMONICS = 2  # the orbits' eccentricity adds weaker ones
DRIFT_DECAY = 2.0  # the k-th wave of a drift is k^2 times smaller, as for a ramp with corners

type History = Literal["constant", "slope", "splines", "drifts", "steps", "seasons", "ageing"]


@dataclass(frozen=True, eq=False)
class Effect:
    """Parameters whose normal priors have one width: one for each column and time function."""

    target: Literal["gain", "weights", "offset", "curve", "arms"]  # "offset": a curve's constant
    pattern: np.ndarray  # (the target's parameter, column)
    sigma: float
    history: History = "constant"
    first_sigma: float | None = None  # if given, the evidence tunes the prior's width from here
    mean: np.ndarray | float = 0.0


def time_functions(history: History, times: TimeBasis, t: np.ndarray) -> np.ndarray:
    """Return the functions of a `history` at the times `t` [s], (function, time)."""
    from_middle = t - (times.start + times.stop) / 2
    match history:
        case "constant":
            return np.ones((1, len(t)))
        case "slope":
            return from_middle[None] / WEEK
        case "splines":
            return times.splines(t)
        case "drifts":
            order = np.arange(1, times.drift_count + 1)[:, None]
            return times.at(t)[times.change_indices[: times.drift_count]] / order**DRIFT_DECAY
        case "steps":
            return times.at(t)[times.change_indices[times.drift_count :]]
        case "seasons":
            return _harmonics(from_middle, 1, HARMONICS)
        case "ageing":  # the orbits do not quite repeat
            years = from_middle / YEAR
            slowly = np.vstack([np.ones(len(t)), _harmonics(from_middle, 1, HARMONICS)]) * years
            higher = _harmonics(from_middle, HARMONICS + 1, HARMONICS + EXTRA_HARMONICS)
            return np.vstack([slowly, higher])


def _harmonics(t: np.ndarray, first: int, last: int) -> np.ndarray:
    phase = 2 * np.pi * np.outer(np.arange(first, last + 1), t) / YEAR
    return np.vstack([np.cos(phase), np.sin(phase)])


def prior_of(
    effects: Mapping[str, Effect], sizes: Sequence[int], weights: Mapping[str, float]
) -> Prior:
    """Return the prior of `effects`, which have `sizes` parameters each.

    A tuned effect has a penalty on the squares of its parameters. It starts from its entry in
    `weights`, if an earlier fit has left one.
    """
    sigma = np.repeat([effect.sigma for effect in effects.values()], sizes)
    means = [np.broadcast_to(one.mean, n) for one, n in zip(effects.values(), sizes, strict=True)]
    first = {name: one.first_sigma for name, one in effects.items() if one.first_sigma is not None}
    if not first:
        return Prior(np.concatenate(means), sigma)
    owners = np.repeat(list(effects), sizes)
    shares = 1.0 * (owners[:, None] == np.array(list(first)))
    penalised = shares.any(axis=1)
    rows = scipy.sparse.eye_array(len(sigma), format="csr")[penalised]
    start = np.array([weights.get(name, width**-2) for name, width in first.items()])
    return Prior(np.concatenate(means), sigma, Penalty(rows, shares[penalised], start))


def penalty_weights(effects: Mapping[str, Effect], prior: Prior) -> dict[str, float]:
    """Return the weight that `prior` gives each of the tuned `effects`."""
    tuned = [name for name, effect in effects.items() if effect.first_sigma is not None]
    return {} if prior.penalty is None else dict(zip(tuned, prior.penalty.weights, strict=True))

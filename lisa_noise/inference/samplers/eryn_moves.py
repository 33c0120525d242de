"""Proposals scaled to the posterior. None looks at another walker, so each is a chain of its own.

Ridges and second modes mostly involve a few neighbouring parameters, such as the knots at one end
of a spline. So most moves change one such window, by a mixture that is fitted to earlier draws.
They work on each parameter's prior probability, not on the parameter: for a uniform prior that is
the scale on which ridges are straight, right up to its bounds.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers.eryn_parts import Proposal, Random
from lisa_noise.inference.samplers.mixture import fit_mixture
from lisa_noise.models.prior import Prior

# These sizes and shares were tuned for the fewest steps on the Akima model's blocks.
WINDOW, COMPONENTS = 7, 6  # parameters, and components of their mixture; windows overlap by half
FUNNEL_COMPONENTS = 12
WINDOWS, FUNNELS, WHOLE, REDRAW = 0.62, 0.28, 0.04, 0.06  # how often each kind of move is made
NECK = 1e-3  # of the prior's range: the width at which a funnel stops narrowing
SMALLEST_STEP = 0.05  # half of all steps are log-uniform from here to 1, and the others are 1
LEAST_SPREAD = 0.03  # of a parameter, over its width at the mode: keeps covariances regular
COVARIANCE_FLOOR = 1e-4  # of a component, over its window's: the thinnest ridge that is followed
LOOSE = 0.3  # a parameter whose spread is this share of its prior's is redrawn most often
FAR_OUT = 4.5  # [prior sigma]: farther out, the normal CDF loses too many digits
POINTS_PER_PARAMETER = 10  # that an archive needs before it replaces the Gaussian at the mode


class _Scale(NamedTuple):
    """Each parameter's normal CDF under the prior, or its normal score if the mode is far out.

    The last of each funnel's parameters is replaced by the arcsinh of their second difference,
    which gives the neck as much room as the mouth.
    """

    prior: Prior
    bounded: np.ndarray  # (parameter,) bool
    funnels: np.ndarray  # (funnel, 4): indices
    explores: bool  # whether to sample as if the prior were flat in those arcsinhs

    def of(self, x: np.ndarray) -> np.ndarray:
        score = (x - self.prior.mean) / self.prior.sigma
        u, (_, i, j, k) = np.where(self.bounded, ndtr(score), score), self.funnels.T
        u[..., k] = np.arcsinh((u[..., i] - 2 * u[..., j] + u[..., k]) / NECK)
        return u

    def moved(self, x: np.ndarray, u: np.ndarray, to: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`x` taken from the scaled values `u` to `to`, and ln Jacobian: -inf past a bound."""
        _, i, j, k = self.funnels.T
        with np.errstate(over="ignore"):
            bend = to[..., k]
            widening = np.log(np.cosh(bend) / np.cosh(u[..., k])).sum(axis=-1)
            to[..., k] = NECK * np.sinh(bend) + 2 * to[..., j] - to[..., i]
        before = (x - self.prior.mean) / self.prior.sigma
        after = np.where(self.bounded, ndtri(to), to)
        inside = np.isfinite(after).all(axis=-1)
        after[~inside] = before[~inside]
        jacobian = (after**2 - before**2) @ self.bounded / 2 + (0 if self.explores else widening)
        return self.prior.mean + self.prior.sigma * after, np.where(inside, jacobian, -np.inf)


def scaled_moves(
    mode: Mode, archive: np.ndarray, walkers: int, seed: int, explores: bool
) -> list[tuple[Proposal, float]]:
    """Proposals and their shares, from the `archive` (temperature, step and walker, parameter).

    With `explores` they overweight the necks of funnels, so that later mixtures know of those.
    That serves only in burn-in.
    """
    rng, prior, size = np.random.default_rng(seed), mode.model.prior, len(mode.theta)
    enough = max(POINTS_PER_PARAMETER * size, 2 * walkers, 100)
    if archive.shape[1] < enough:
        unit = rng.standard_normal((len(archive), 3 * enough, size))
        archive = mode.theta + unit @ mode.root().T
    redraw, funnels = _redraw_move(prior, archive[0].std(axis=0)), mode.model.spectral.funnels()
    bounded = np.abs(mode.theta - prior.mean) < FAR_OUT * prior.sigma
    scale = _Scale(prior, bounded, funnels, explores)
    least = np.diag(LEAST_SPREAD * np.diag(mode.precision) ** -0.5)
    floor = np.diag(np.diag(scale.of(mode.theta + least) - scale.of(mode.theta)) ** 2)
    archive = scale.of(archive)
    covariance = np.array([np.cov(x.T) + floor for x in archive])
    move = partial(_window_move, scale, archive, covariance, rng)
    everything, count = np.arange(size), max(round(2 * size / WINDOW) - 1, 1)
    firsts = np.linspace(0, max(size - WINDOW, 0), count).round().astype(int)
    return [
        *((move(everything[first:][:WINDOW], COMPONENTS), WINDOWS / count) for first in firsts),
        *((move(one, FUNNEL_COMPONENTS, drags=True), FUNNELS / len(funnels)) for one in funnels),
        (move(everything, 1), WHOLE),
        (redraw, REDRAW),
    ]


def _window_move(
    scale: _Scale,
    archive: np.ndarray,
    covariance: np.ndarray,
    rng: np.random.Generator,
    window: np.ndarray,
    components: int,
    drags: bool = False,
) -> Proposal:
    """Redraw what the other parameters do not predict of `window`, and leave those in place.

    A move that `drags` redraws the window outright, and the others follow their regression on it.
    """
    own = np.eye(covariance.shape[-1])[window]
    if drags:
        spread = own @ covariance @ own.T
        take, put = own.T, np.linalg.solve(spread, own @ covariance)
    else:
        precision = np.linalg.inv(covariance)
        spread = np.linalg.inv(own @ precision @ own.T)
        take, put = precision @ own.T @ spread, own
    mixture = fit_mixture(archive @ take, COVARIANCE_FLOOR * spread, components, rng)
    smallest = SMALLEST_STEP * min(WINDOW / len(window), 1) ** 0.5

    def draw(x: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
        steps = smallest ** np.maximum(random.uniform(-1, 1, x.shape[:2]), 0)
        scaled = scale.of(x)
        taken = scaled @ take
        proposed, factors = mixture.propose(taken, steps, random)
        moved, jacobian = scale.moved(x, scaled, scaled + (proposed - taken) @ put)
        return moved, factors + jacobian

    return draw


def _redraw_move(prior: Prior, spread: np.ndarray) -> Proposal:
    """Redraw one loose parameter from its prior, which finds modes that no mixture has seen."""
    looseness = np.minimum(spread / prior.sigma, LOOSE)

    def draw(x: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
        which = random.choice(x.shape[-1], size=x.shape[:2], p=looseness / looseness.sum())
        at, unit = (*np.indices(which.shape), which), random.standard_normal(which.shape)
        moved = x.copy()
        moved[at] = prior.mean[which] + prior.sigma[which] * unit
        return moved, (unit**2 - ((x[at] - prior.mean[which]) / prior.sigma[which]) ** 2) / 2

    return draw

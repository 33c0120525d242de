"""Proposals scaled to the posterior. None looks at another walker, so each is a chain of its own.

Ridges and second modes mostly involve a few neighbouring parameters, such as the knots at one end
of a spline. So most moves change one such window, by a mixture fitted to what the other parameters
do not predict of it. They work on each parameter's prior probability, not on the parameter: for a
uniform prior that is the scale on which ridges are straight, right up to its bounds.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers.eryn_parts import Proposal, Random
from lisa_noise.inference.samplers.mixture import Mixture, fit_mixture
from lisa_noise.models.prior import Prior

# These sizes and shares were tuned for the fewest steps on the Akima model's blocks.
WINDOW, COMPONENTS = 7, 8  # parameters, and components of their mixture; windows overlap by half
FOCUS, FOCUS_COMPONENTS = 5, 16  # the same for one more window, on the slowest parameters
WINDOWS, FOCUSED, WHOLE, REDRAW = 0.54, 0.33, 0.07, 0.06  # how often each kind of move is made
SMALLEST_STEP = 0.05  # half of all steps are log-uniform from here to 1, and the others are 1
LEAST_SPREAD = 0.03  # of a parameter, over its width at the mode: keeps covariances regular
LOOSE = 0.3  # a parameter whose spread is this share of its prior's is redrawn most often
FAR_OUT = 4.5  # [prior sigma]: farther out, the normal CDF loses too many digits
POINTS_PER_PARAMETER = 10  # that an archive needs before it replaces the Gaussian at the mode


class _Scale(NamedTuple):
    """Each parameter's normal CDF under the prior, or its normal score if the mode is far out."""

    prior: Prior
    bounded: np.ndarray  # (parameter,) bool

    def of(self, x: np.ndarray) -> np.ndarray:
        score = (x - self.prior.mean) / self.prior.sigma
        return np.where(self.bounded, ndtr(score), score)

    def moved(
        self, x: np.ndarray, window: np.ndarray, to: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`x` with `window` at the scaled values `to`, and ln Jacobian: -inf past a bound."""
        mean, sigma = self.prior.mean[window], self.prior.sigma[window]
        before, bounded = (x[..., window] - mean) / sigma, self.bounded[window]
        after = np.where(bounded, ndtri(to), to)
        inside = np.isfinite(after).all(axis=-1)
        after[~inside] = before[~inside]
        moved = x.copy()
        moved[..., window] = mean + sigma * after
        return moved, np.where(inside, (after**2 - before**2) @ bounded / 2, -np.inf)


def scaled_moves(
    mode: Mode, archive: np.ndarray, walkers: int, seed: int
) -> list[tuple[Proposal, float]]:
    """Proposals and their shares, from the `archive` (temperature, step and walker, parameter)."""
    rng, prior, size = np.random.default_rng(seed), mode.model.prior, len(mode.theta)
    enough = max(POINTS_PER_PARAMETER * size, 2 * walkers, 100)
    if archive.shape[1] < enough:
        unit = rng.standard_normal((len(archive), 3 * enough, size))
        archive = mode.theta + unit @ mode.root().T
    spread = archive[0].std(axis=0)
    scale = _Scale(prior, np.abs(mode.theta - prior.mean) < FAR_OUT * prior.sigma)
    archive = scale.of(archive)
    least = LEAST_SPREAD * np.diag(mode.precision) ** -0.5
    floor = scale.of(mode.theta + least) - scale.of(mode.theta)
    precisions = np.linalg.inv([np.cov(x.T) + np.diag(floor**2) for x in archive])
    moves = [
        (_window_move(window, scale, archive, precisions, components, rng), share)
        for window, components, share in _windows(archive[0], walkers)
    ]
    return [*moves, (_redraw_move(prior, spread), REDRAW)]


def _windows(cold: np.ndarray, walkers: int) -> list[tuple[np.ndarray, int, float]]:
    """Each window's parameters, components and share of the moves. Slow parameters get more."""
    everything = np.arange(cold.shape[1])
    jumps = np.mean((cold[walkers:] - cold[:-walkers]) ** 2, axis=0)
    # This follows the autocorrelation time. Independent draws jump by twice their variance.
    slowness = 1 / np.clip(jumps / (cold.var(axis=0) + np.finfo(float).tiny), 0.02, 2)
    count = max(round(2 * len(everything) / WINDOW) - 1, 1)
    firsts = np.linspace(0, max(len(everything) - WINDOW, 0), count).round().astype(int)
    windows = [everything[first : first + WINDOW] for first in firsts]
    shares = np.sqrt([slowness[window].max() for window in windows])
    shares *= WINDOWS / shares.sum()
    return [
        *((window, COMPONENTS, share) for window, share in zip(windows, shares, strict=True)),
        (np.sort(np.argsort(-slowness)[:FOCUS]), FOCUS_COMPONENTS, FOCUSED),
        (everything, 1, WHOLE),
    ]


def _window_move(
    window: np.ndarray,
    scale: _Scale,
    archive: np.ndarray,
    precisions: np.ndarray,
    components: int,
    rng: np.random.Generator,
) -> Proposal:
    spreads = np.linalg.inv(precisions[:, window[:, None], window])
    # (temperature, parameter, window): from x to what the others do not predict of the window.
    unpredicted = precisions[:, :, window] @ spreads
    mixtures: list[Mixture] = [
        fit_mixture(residuals, 1e-4 * spread, components, rng)
        for residuals, spread in zip(archive @ unpredicted, spreads, strict=True)
    ]
    smallest = SMALLEST_STEP * min(WINDOW / spreads.shape[-1], 1) ** 0.5

    def draw(x: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
        steps = smallest ** np.maximum(random.uniform(-1, 1, x.shape[:2]), 0)
        scaled, factors = scale.of(x), np.empty(x.shape[:2])
        to = scaled[..., window]
        for t, residuals in enumerate(scaled @ unpredicted):
            proposed, factors[t] = mixtures[t].propose(residuals, steps[t], random)
            to[t] += proposed - residuals
        moved, jacobian = scale.moved(x, window, to)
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

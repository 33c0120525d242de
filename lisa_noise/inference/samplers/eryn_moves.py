"""Proposals scaled to the posterior. None looks at another walker: after burn-in each is a chain of its own.

Ridges and second modes mostly involve a few neighbouring parameters, such as the knots at one end of a spline. So most
moves change one such window, by a mixture fitted to what the other parameters do not predict of it. They work on
each parameter's prior probability, not on the parameter: for a uniform prior that is the scale on which ridges are
straight, right up to its bounds.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers.eryn_parts import Metropolis, Random
from lisa_noise.inference.samplers.mixture import Mixture, fit_mixture
from lisa_noise.models.prior import Prior

WINDOW, COMPONENTS = (
    7,
    8,
)  # parameters, and components of their mixture; windows overlap by about half
FOCUS, FOCUS_COMPONENTS = (
    5,
    16,
)  # the same for one more window, on the parameters that have moved slowest
FAR_OUT = 4.5  # [prior sigma]
SMALLEST_STEP = 0.05  # half of all steps are log-uniform from here to 1, and the others are 1
WINDOWS, FOCUSED, WHOLE, REDRAW = 0.54, 0.33, 0.07, 0.06  # how often each kind of move is made


class _Scale(NamedTuple):
    """Each parameter's normal CDF under the prior; or its normal score, if the mode is too far out for float64."""

    prior: Prior
    bounded: np.ndarray  # (parameter,) bool

    def of(self, x: np.ndarray) -> np.ndarray:
        score = (x - self.prior.mean) / self.prior.sigma
        return np.where(self.bounded, ndtr(score), score)

    def moved(
        self, x: np.ndarray, window: np.ndarray, to: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`x` with `window` at the scaled values `to`, and the log of the Jacobian, which is -inf past a bound."""
        mean, sigma, bounded = (
            self.prior.mean[window],
            self.prior.sigma[window],
            self.bounded[window],
        )
        before, after = (x[..., window] - mean) / sigma, np.where(bounded, ndtri(to), to)
        inside = np.isfinite(after).all(axis=-1)
        moved = x.copy()
        moved[..., window] = np.where(inside[..., None], mean + sigma * after, x[..., window])
        return moved, np.where(
            inside,
            np.sum(bounded * (np.nan_to_num(after, posinf=0, neginf=0) ** 2 - before**2), axis=-1)
            / 2,
            -np.inf,
        )


def scaled_moves(
    mode: Mode, archive: np.ndarray, walkers: int, seed: int
) -> list[tuple[Metropolis, float]]:
    """Eryn's moves and their weights, from earlier draws `archive` (temperature, step and walker, parameter)."""
    rng, root = np.random.default_rng(seed), mode.root()
    size = len(root)
    if archive.shape[1] < max(
        10 * size, 2 * walkers, 100
    ):  # too few, so the Gaussian at the mode stands in
        archive = (
            mode.theta
            + rng.standard_normal((len(archive), 10 * size + 2 * walkers + 500, size)) @ root.T
        )
    prior, spread = mode.model.prior, archive[0].std(axis=0)
    scale = _Scale(prior, np.abs(mode.theta - prior.mean) < FAR_OUT * prior.sigma)
    archive, floor = (
        scale.of(archive),
        scale.of(mode.theta + 0.03 * np.diag(mode.precision) ** -0.5) - scale.of(mode.theta),
    )
    precisions = np.linalg.inv([np.cov(x.T) + np.diag(floor**2) for x in archive])
    cold = archive[0]
    jumps = np.mean((cold[walkers:] - cold[:-walkers]) ** 2, axis=0)
    slowness = 1 / np.clip(
        jumps / (cold.var(axis=0) + 1e-300), 0.02, 2
    )  # follows the autocorrelation time
    firsts = (
        np.linspace(0, max(size - WINDOW, 0), max(round(2 * size / WINDOW) - 1, 1))
        .round()
        .astype(int)
    )
    shares = np.sqrt([slowness[i : i + WINDOW].max() for i in firsts])
    slowest = np.sort(np.argsort(-slowness)[:FOCUS])
    windows = [
        *(
            (np.arange(size)[i : i + WINDOW], COMPONENTS, WINDOWS * share / shares.sum())
            for i, share in zip(firsts, shares, strict=True)
        ),
        (slowest, FOCUS_COMPONENTS, FOCUSED),
        (np.arange(size), 1, WHOLE),
    ]
    moves = [
        (_window_move(window, scale, archive, precisions, count, rng), share)
        for window, count, share in windows
    ]
    return [*moves, (_redraw_move(prior, spread), REDRAW)]


def _window_move(
    window: np.ndarray,
    scale: _Scale,
    archive: np.ndarray,
    precisions: np.ndarray,
    components: int,
    rng: np.random.Generator,
) -> Metropolis:
    spreads = np.linalg.inv(precisions[:, window[:, None], window])
    unpredicted = (
        precisions[:, :, window] @ spreads
    )  # (temperature, parameter, window): x to the window's residual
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

    return Metropolis(draw)


def _redraw_move(prior: Prior, spread: np.ndarray) -> Metropolis:
    """Redraw one loosely held parameter from its prior. This finds modes that the mixtures have not seen."""
    looseness = np.minimum(spread / prior.sigma, 0.3)

    def draw(x: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
        which = random.choice(x.shape[-1], size=x.shape[:2], p=looseness / looseness.sum())
        at, unit = (*np.indices(which.shape), which), random.standard_normal(which.shape)
        moved = x.copy()
        moved[at] = prior.mean[which] + prior.sigma[which] * unit
        return moved, (unit**2 - ((x[at] - prior.mean[which]) / prior.sigma[which]) ** 2) / 2

    return Metropolis(draw)

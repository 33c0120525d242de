"""The modes of the Akima posteriors. Fisher scoring alone crawls along their curved ridges and stops at their kinks."""

from dataclasses import dataclass, replace

import numpy as np

from lisa_noise.akima.blocks import Block
from lisa_noise.algebra import Array
from lisa_noise.mode import Mode, find_mode, score_and_fisher
from lisa_noise.posterior import Posterior, log_likelihood
from lisa_noise.prior import Prior
from lisa_noise.runtime import jax

SETTLED = 0.5  # nats: a fresh start that gains less has found the mode, as nearly as the posterior's spread can tell
RESTARTS = 12
QUASI_NEWTON_STEPS = 200
REACHES = (-0.8, 0.5)  # further starts for a PSD: f_low and f_high nearer to the null, and farther [prior sigma]
# Towards the full likelihood: the white floor added to each channel, over its power, and the precision of the ties.
PATH = ((1e-2, 1e6), (1e-4, 1e6), (0, 1e6), (0, 3e4), (0, 1e3))


@jax.jit
def _density(posterior: Posterior, theta: Array) -> tuple[Array, Array]:
    return jax.value_and_grad(lambda at: posterior.log_likelihood(at) + posterior.log_prior(at))(theta)


def height(mode: Mode) -> float:
    """ln posterior at the mode."""
    return mode.log_likelihood - mode.theta @ mode.model.prior.precision() @ mode.theta / 2


def climb(block: Block, start: np.ndarray, restarts: int = RESTARTS) -> Mode:
    """Fisher scoring, then quasi-Newton steps from the Fisher metric; again until that gains nothing."""
    posterior, settled = Posterior.of(block.model, block.bins), False
    mode = _scored(block, start, 10)
    for _ in range(restarts):
        before = height(mode)
        mode = _scored(block, _quasi_newton(posterior, mode), 2)
        if settled := bool(height(mode) - before < SETTLED):
            break
    return replace(mode, converged=settled)


def _scored(block: Block, start: np.ndarray, iterations: int) -> Mode:
    model = replace(block.model, start=start)
    try:
        return find_mode(model, block.bins, iterations=iterations)
    except np.linalg.LinAlgError:  # where two kinks meet, the Fisher matrix spans more than float64 can
        posterior = Posterior.of(model, block.bins)
        fisher = score_and_fisher(posterior, start, None)[1]
        precision = fisher + 1e-12 * np.diag(np.diag(fisher)) + model.prior.precision()
        return Mode(model, precision, float(log_likelihood(posterior, start)), False, 0)


def _quasi_newton(posterior: Posterior, mode: Mode) -> np.ndarray:
    """BFGS with the weak Wolfe conditions (Lewis and Overton 2013). scipy's strong ones cannot be met at a kink."""
    theta, root = mode.theta, mode.root()
    inverse, (value, gradient) = root @ root.T, map(np.asarray, _density(posterior, theta))
    for _ in range(QUASI_NEWTON_STEPS):
        direction = inverse @ gradient
        short, length, long, slope = 0.0, 1.0, np.inf, direction @ gradient
        if not slope > 1e-4:
            break
        for _ in range(30):
            trial, turned = map(np.asarray, _density(posterior, theta + length * direction))
            if not trial > value + 1e-4 * length * slope:
                long = length
            elif direction @ turned > 0.9 * slope:
                short = length
            else:
                break
            length = min(2 * length, (short + long) / 2 if short else long / 4)
        else:
            break
        step, change = length * direction, gradient - turned
        pulled, overlap = inverse @ change, step @ change
        half = np.outer(step, (1 + change @ pulled / overlap) * step / 2 - pulled) / overlap
        theta, value, gradient, inverse = theta + step, trial, turned, inverse + half + half.T
    return theta


def climb_psd(block: Block) -> Mode:
    """The best of a few starts: tapers that span the gaps between nulls make a second, lower mode."""
    starts = np.tile(block.model.start, (1 + len(REACHES), 1))
    for start, reach in zip(starts[1:], REACHES, strict=True):
        start[len(block.shape.knots) :].reshape(-1, 4)[:, 2:] = -reach, reach
    best = max((climb(block, start, 1) for start in starts[: None if len(block.shape.orders) else 1]), key=height)
    return climb(block, best.theta)


@dataclass(frozen=True, eq=False)
class _Tied(Prior):
    ties: Array = 0.0  # (parameter, parameter), added to the precision

    def precision(self) -> np.ndarray:
        return super().precision() + self.ties


def stiff_knots(block: Block) -> int:
    """How many knots, from the lowest ghost up, lie where channels of like power nearly cancel, as X, Y and Z do."""
    bins, knots = block.bins, block.shape.knots
    piece = np.searchsorted(knots, np.log(bins.f))
    for knot in np.unique(piece):
        power = np.tensordot(bins.weight * (piece == knot), bins.power.joined(), 1)
        level = np.diag(power).real
        if not (level.max() < 4 * level.min() and np.linalg.eigvalsh(power)[0] < 0.01 * level.min()):
            return 0 if knot == piece[0] else int(knot)
    return len(knots)


def climb_full(block: Block) -> Mode:
    """From the blocked PSDs and no coherence, to matrices whose smallest eigenvalue is a millionth of the largest.

    The data first get a white floor, which is lowered. Knots that follow each channel's own noise on the way would
    block the last steps, by hundreds of nats, so the channels' splines are held parallel there until the end.
    """
    shape, power = block.shape, block.bins.power
    values, count = shape.physical(block.model.start), stiff_knots(block)
    psds, real, imaginary = (index[:, :count] for index in shape.knot_indices())
    values[psds] = values[psds].mean(axis=0)
    theta, unit = shape.sampled(values), np.diag(shape.high - shape.low) / np.sqrt(2 * np.pi)
    groups = [unit[index] - unit[index].mean(axis=0) for index in (psds, real)] + [unit[imaginary]]
    rows = np.diff(np.concatenate(groups), axis=1).reshape(-1, len(theta))
    for floor, tie in PATH:
        prior = _Tied(block.model.prior.mean, block.model.prior.sigma, ties=tie * rows.T @ rows)
        raised = power._replace(re=power.re * (1 + floor * np.eye(shape.channels)[..., None]))
        eased = Block(block.name, replace(block.model, prior=prior), block.bins._replace(power=raised))
        theta = climb(eased, theta, 1).theta
    return climb(block, theta)

"""The modes of the Akima posteriors. Fisher scoring alone crawls along their curved ridges and stops at their kinks."""

from dataclasses import replace

import numpy as np

from lisa_noise.akima.blocks import Block
from lisa_noise.akima.fisher import fisher
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.posterior import Posterior
from lisa_noise.linalg.algebra import Array
from lisa_noise.linalg.runtime import device_put, jax, jit

SETTLED = 0.2  # a run that gains less than this many standard deviations of ln L, sqrt(parameters / 2), is at the mode
RESTARTS = 12
APPROACH = (2, 2, 5, 20)  # steps in the first runs, while the Fisher matrix still changes fast
STEPS = 200  # in each later run
LONGEST_STEP = 0.5  # in any parameter [prior sigma]
REACHES = (
    -0.8,
    0.5,
)  # further starts for a PSD: f_low and f_high nearer to the null, and farther [prior sigma]
# Towards the full likelihood: the white floor added to each channel, over its power, and the precision of the ties.
PATH = ((1e-2, 1e6), (1e-4, 1e6), (0, 1e6), (0, 3e4), (0, 1e3))


@jit
def log_density(posterior: Posterior, theta: Array) -> tuple[Array, Array]:
    """ln posterior, and its gradient."""
    return jax.value_and_grad(lambda at: posterior.log_likelihood(at) + posterior.log_prior(at))(
        theta
    )


def height(mode: Mode) -> float:
    """ln posterior at the mode."""
    return mode.log_likelihood - mode.theta @ mode.theta / 2


def climb(
    block: Block, start: np.ndarray, restarts: int = RESTARTS, ties: np.ndarray | float = 0.0
) -> Mode:
    """Runs of quasi-Newton steps, each from the Fisher metric, until one gains nothing.

    `ties` is added to the prior's precision.
    """
    stiffness = np.eye(len(start)) + ties
    posterior = replace(
        Posterior.of(block.model, block.bins), prior_precision=device_put(stiffness)
    )

    def mode_at(theta: np.ndarray, value: float, settled: bool = False) -> Mode:
        log_likelihood = value + theta @ stiffness @ theta / 2
        return Mode(
            replace(block.model, start=theta),
            fisher(block, theta) + stiffness,
            log_likelihood,
            settled,
            run,
        )

    run, value = 0, float(log_density(posterior, start)[0])
    mode = mode_at(start, value)
    for run, steps in enumerate(APPROACH + (STEPS,) * restarts, 1):  # noqa: B007
        before, (theta, value) = value, _quasi_newton(posterior, mode, steps)
        mode = mode_at(
            theta,
            value,
            steps == STEPS and bool(value - before < SETTLED * np.sqrt(len(start) / 2)),
        )
        if mode.converged:
            break
    return mode


def _quasi_newton(posterior: Posterior, mode: Mode, steps: int) -> tuple[np.ndarray, float]:
    """BFGS with the weak Wolfe conditions (Lewis and Overton 2013). scipy's strong ones cannot be met at a kink."""
    theta, root = mode.theta, mode.root()
    inverse, (value, gradient) = root @ root.T, map(np.asarray, log_density(posterior, theta))
    for _ in range(steps):
        direction = inverse @ gradient
        if not (slope := direction @ gradient) > 1e-4:
            break
        short, long, length = 0.0, np.inf, min(1.0, LONGEST_STEP / np.abs(direction).max())
        for _ in range(30):
            trial, turned = map(np.asarray, log_density(posterior, theta + length * direction))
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
    return theta, float(value)


def climb_psd(block: Block) -> Mode:
    """The best of a few starts: tapers that span the gaps between nulls make a second, lower mode."""
    starts = np.tile(block.model.start, (1 + len(REACHES), 1))
    for start, reach in zip(starts[1:], REACHES, strict=True):
        start[len(block.shape.knots) :].reshape(-1, 4)[:, 2:] = -reach, reach
    best = max(
        (climb(block, start, 1) for start in starts[: None if len(block.shape.orders) else 1]),
        key=height,
    )
    return climb(block, best.theta)


def stiff_knots(block: Block) -> int:
    """How many knots, from the lowest ghost up, lie where channels of like power nearly cancel, as X, Y and Z do."""
    bins, knots = block.bins, block.shape.knots
    piece = np.searchsorted(knots, np.log(bins.f))
    for knot in np.unique(piece):
        power = np.tensordot(bins.weight * (piece == knot), bins.power.joined(), 1)
        level = np.diag(power).real
        if not (
            level.max() < 4 * level.min() and np.linalg.eigvalsh(power)[0] < 0.01 * level.min()
        ):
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
        raised = power._replace(re=power.re * (1 + floor * np.eye(shape.channels)[..., None]))
        theta = climb(
            block._replace(bins=block.bins._replace(power=raised)), theta, 1, tie * rows.T @ rows
        ).theta
    return climb(block, theta)

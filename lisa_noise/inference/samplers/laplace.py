"""Draws from the Gaussian at the mode, narrowed where the posterior refutes it."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from lisa_noise.inference.likelihood import Binned, Likelihood
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.inference.samplers.gaussian import one_by_one, pulled_in, shortfall
from lisa_noise.records import Diagnostics
from lisa_noise.settings import FitSettings

DRAWS = 1000
PROBES = 32  # draws at which the Gaussian is put to the test
LATER_PROBES = 8  # the same for one whose narrowing a like posterior has accepted
CURVATURES = 3  # the worst of those, whose Fisher matrices are averaged
# The Gaussian is narrowed again while the probes' mean shortfall is over this many nats for each
# parameter, which is a tenth of a typical draw's distance below the mode.
MAX_SHORTFALL = 0.05
MAX_ROUNDS = 6
MIN_EXCESS = 2.0  # a direction is narrowed if its curvature is this many times the Gaussian's
STREAM = 1  # keeps the probes apart from the draws


def sample(
    mode: Mode, bins: Binned, settings: FitSettings, narrowing: np.ndarray | None = None
) -> Chains:
    """Draw from the narrowed Gaussian. The fit has converged if the optimiser has.

    The `narrowing` of a like posterior is used again if it passes a shorter test.
    """
    likelihood = Likelihood(mode.model.spectral, bins)
    rng = np.random.default_rng([settings.seed, STREAM])
    root = None if narrowing is None else _root(mode, narrowing)
    if root is None or not _passes(mode, _probed(mode, root, likelihood, rng, LATER_PROBES)[1]):
        narrowing = _narrowing(mode, likelihood, rng)
        root = _root(mode, narrowing)
    return replace(gaussian_draws(mode, root, settings.seed), narrowing=narrowing)


def gaussian_draws(mode: Mode, root: np.ndarray, seed: int, count: int = DRAWS) -> Chains:
    """The mode plus `root` z, in mirrored pairs so that their mean is the mode. ln L is NaN."""
    offsets = _standardised(np.random.default_rng(seed), count // 2, root.shape[1]) @ root.T
    theta = mode.theta + np.stack([offsets, -offsets], axis=1).reshape(1, count, -1)
    stopped = f"The optimiser stopped short of the mode after {mode.iterations} steps."
    diagnostics = Diagnostics(np.nan, np.nan, mode.converged, 0, "" if mode.converged else stopped)
    return Chains(theta, np.full((1, count), np.nan), diagnostics)


def _standardised(rng: np.random.Generator, count: int, size: int) -> np.ndarray:
    """Return normal draws (count, size), with exactly unit covariance if there are enough of them.

    Fits with one seed share their draws. The scatter of a few hundred would make some parameter's
    error up to 10% too small in every one of them.
    """
    z = rng.standard_normal((count, size))
    if count < 2 * size or not size:
        return z
    lower = np.linalg.cholesky(z.T @ z / count)
    return scipy.linalg.solve_triangular(lower, z.T, lower=True).T


def _narrowing(mode: Mode, likelihood: Likelihood, rng: np.random.Generator) -> np.ndarray:
    """V (parameter, direction), such that V V^T added to the precision gives acceptable draws.

    S may depend on a parameter's square or exponential, as on the floor of a null that the data
    hardly show. The Fisher matrix at the mode then misses the curvature, and some draws land far
    too low. The Fisher matrices at such draws do see it.
    """
    prior_precision, narrowing = mode.model.prior.precision(), np.zeros((len(mode.theta), 0))
    for _ in range(MAX_ROUNDS):
        root = _root(mode, narrowing)
        offsets, below = _probed(mode, root, likelihood, rng, PROBES)
        worst = mode.theta + offsets[np.argsort(below)[-CURVATURES:]]
        if not np.isfinite(below).all():  # an indefinite spectrum has no Fisher matrix
            worst = pulled_in(mode, worst - mode.theta, one_by_one(likelihood), allowance=np.inf)
        fisher = sum(likelihood.expansion(theta).fisher for theta in worst) / CURVATURES
        curvature = root.T @ (fisher + prior_precision) @ root
        excess, directions = scipy.linalg.eigh(curvature, subset_by_value=(MIN_EXCESS, np.inf))
        # Only halfway, since the excess falls with the width.
        added = directions * np.sqrt(np.sqrt(excess) - 1)
        narrowing = np.hstack([narrowing, scipy.linalg.solve_triangular(root.T, added, lower=True)])
        if _passes(mode, below):
            break
    return narrowing


def _root(mode: Mode, narrowing: np.ndarray) -> np.ndarray:
    """The upper triangular root of the narrowed Gaussian's covariance."""
    return replace(mode, precision=mode.precision + narrowing @ narrowing.T).root()


def _probed(
    mode: Mode, root: np.ndarray, likelihood: Likelihood, rng: np.random.Generator, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Offsets `root` z from the mode (probe, parameter), and their `shortfall` [nats]."""
    offsets = rng.standard_normal((count, len(root))) @ root.T
    return offsets, shortfall(mode, offsets, one_by_one(likelihood))


def _passes(mode: Mode, shortfalls: np.ndarray) -> bool:
    return bool(shortfalls.mean() < MAX_SHORTFALL * len(mode.theta))

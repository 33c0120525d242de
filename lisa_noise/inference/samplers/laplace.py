"""Draws from the Gaussian at the mode, narrowed where the posterior refutes it."""

import numpy as np

from lisa_noise.inference.likelihood import Binned, Likelihood
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.inference.samplers.gaussian import one_by_one, pulled_in, shortfall
from lisa_noise.records import Diagnostics
from lisa_noise.settings import FitSettings

DRAWS = 1000
PROBES = 32  # draws at which the Gaussian is put to the test
CURVATURES = 3  # the worst of those, whose Fisher matrices are averaged
# The Gaussian is narrowed again while the probes' mean shortfall is over this many nats for each
# parameter, which is a tenth of a typical draw's distance below the mode.
MAX_SHORTFALL = 0.05
MAX_ROUNDS = 6
MIN_EXCESS = 2.0  # a direction is narrowed if its curvature is this many times the Gaussian's
STREAM = 1  # keeps the probes apart from the draws


def sample(mode: Mode, bins: Binned, settings: FitSettings) -> Chains:
    """Draw from the narrowed Gaussian. The fit has converged if the optimiser has."""
    root = narrowed(mode, bins, np.random.default_rng([settings.seed, STREAM]))
    return gaussian_draws(mode, root, settings.seed)


def gaussian_draws(mode: Mode, root: np.ndarray, seed: int, count: int = DRAWS) -> Chains:
    """The mode plus `root` z, in mirrored pairs so that their mean is the mode. ln L is NaN."""
    offsets = np.random.default_rng(seed).standard_normal((count // 2, root.shape[1])) @ root.T
    theta = mode.theta + np.stack([offsets, -offsets], axis=1).reshape(1, count, -1)
    stopped = f"The optimiser stopped short of the mode after {mode.iterations} steps."
    diagnostics = Diagnostics(np.nan, np.nan, mode.converged, 0, "" if mode.converged else stopped)
    return Chains(theta, np.full((1, count), np.nan), diagnostics)


def narrowed(mode: Mode, bins: Binned, rng: np.random.Generator) -> np.ndarray:
    """The root of a covariance whose draws the posterior accepts.

    S may depend on a parameter's square or exponential, as on the floor of a null that the data
    hardly show. The Fisher matrix at the mode then misses the curvature, and some draws land far
    too low. The Fisher matrices at such draws do see it.
    """
    likelihood, root = Likelihood(mode.model.spectral, bins), mode.root()
    prior_precision, size = mode.model.prior.precision(), len(root)
    for _ in range(MAX_ROUNDS):
        offsets = rng.standard_normal((PROBES, size)) @ root.T
        below = shortfall(mode, offsets, one_by_one(likelihood))
        worst = mode.theta + offsets[np.argsort(below)[-CURVATURES:]]
        if not np.isfinite(below).all():  # an indefinite spectrum has no Fisher matrix
            worst = pulled_in(mode, worst - mode.theta, one_by_one(likelihood), allowance=np.inf)
        fisher = sum(likelihood.expansion(theta).fisher for theta in worst) / CURVATURES
        excess, directions = np.linalg.eigh(root.T @ (fisher + prior_precision) @ root)
        # Only halfway, since the excess falls with the width.
        root = root @ directions * np.where(excess > MIN_EXCESS, excess, 1) ** -0.25
        if below.mean() < MAX_SHORTFALL * size:
            break
    return root

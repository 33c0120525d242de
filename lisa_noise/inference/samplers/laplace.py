"""Draws from the Gaussian at the mode, narrowed in the directions in which the posterior refutes it."""

import numpy as np

from lisa_noise.inference.likelihood import Binned, Likelihood
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.records import Diagnostics
from lisa_noise.settings import FitSettings

DRAWS = 1000
PROBES = 32  # draws at which the Gaussian is put to the test
CURVATURES = 3  # the worst of those, whose Fisher matrices are averaged
REFUTED = 0.05  # nats a parameter: while the probes fall this far short of the Gaussian, another round follows
ROUNDS = 6
STREAM = 1  # keeps the probes apart from the draws


def sample(mode: Mode, bins: Binned, settings: FitSettings) -> Chains:
    return gaussian_draws(
        mode, narrowed(mode, bins, np.random.default_rng([settings.seed, STREAM])), settings.seed
    )


def gaussian_draws(mode: Mode, root: np.ndarray, seed: int) -> Chains:
    """mode + `root` z. They come in mirrored pairs, so their mean is the mode. Their ln L is not computed: NaN."""
    offsets = np.random.default_rng(seed).standard_normal((DRAWS // 2, len(mode.theta))) @ root.T
    theta = mode.theta + np.stack([offsets, -offsets], axis=1).reshape(1, DRAWS, -1)
    message = (
        ""
        if mode.converged
        else f"The optimiser stopped short of the mode after {mode.iterations} steps."
    )
    return Chains(
        theta, np.full((1, DRAWS), np.nan), Diagnostics(np.nan, np.nan, mode.converged, 0, message)
    )


def narrowed(mode: Mode, bins: Binned, rng: np.random.Generator) -> np.ndarray:
    """The root of a covariance whose draws the posterior accepts.

    Where S depends on a parameter's square or exponential, as on the floor of a null that the data hardly show, the
    Fisher matrix at the mode misses the curvature, and some draws land far too low. Those at such draws see it.
    """
    likelihood, root, prior = Likelihood(mode.model.spectral, bins), mode.root(), mode.model.prior
    precision = prior.precision()
    slope = precision @ (mode.theta - prior.mean)  # of ln L at the mode
    for _ in range(ROUNDS):
        offsets = rng.standard_normal((PROBES, len(root))) @ root.T
        found = (
            np.array([likelihood(theta) for theta in mode.theta + offsets])
            - mode.log_likelihood
        )
        shortfall = np.vecdot(offsets, slope - offsets @ (mode.precision - precision) / 2) - found
        worst = mode.theta + offsets[np.argsort(shortfall)[-CURVATURES:]]
        fisher = np.mean(
            [likelihood.expansion(theta).fisher for theta in worst], axis=0
        )
        excess, turn = np.linalg.eigh(root.T @ (fisher + precision) @ root)
        root = (
            root @ turn * np.where(excess > 2, excess, 1) ** -0.25
        )  # halfway: the excess falls with the width
        if shortfall.mean() < REFUTED * len(root):
            break
    return root

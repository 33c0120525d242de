"""The `laplace` sampler for the Akima model, whose posterior is Gaussian only in some of its parameters."""

from dataclasses import replace

import numpy as np

from lisa_noise.akima.blocks import Block
from lisa_noise.akima.climb import height, log_density
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.posterior import Posterior
from lisa_noise.inference.samplers import laplace
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.settings import FitSettings

DRAWS = 200
REFUTED = 20.0  # nats below the Gaussian's own prediction


def pulled_in(block: Block, mode: Mode, offsets: np.ndarray) -> np.ndarray:
    """The mode plus `offsets` (draw, parameter), each halved for as long as the posterior refutes the Gaussian."""
    posterior = Posterior.of(block.model, block.bins)

    def materialise(offset: np.ndarray) -> np.ndarray:
        floor = height(mode) - offset @ mode.precision @ offset / 2 - REFUTED
        return (
            offset
            if log_density(posterior, mode.theta + offset)[0].item() > floor
            else materialise(offset / 2)
        )

    return mode.theta + np.array([materialise(offset) for offset in offsets])


def sample(block: Block, mode: Mode, settings: FitSettings, stiff: int = 0) -> Chains:
    """Draws given the ghost knots and the lowest `stiff` knots, which stay at the mode."""
    knot = np.arange(len(block.shape.knots))
    held = (knot < max(settings.akima.ghosts, stiff)) | (knot >= len(knot) - settings.akima.ghosts)
    precision, index = mode.precision.copy(), np.concatenate(block.shape.knot_indices())[:, held]
    precision[index, index] += 1e24
    chains = laplace.gaussian_draws(mode, replace(mode, precision=precision).root(), settings.seed)
    theta = pulled_in(block, mode, chains.theta[0, :DRAWS] - mode.theta)
    return Chains(theta[None], chains.log_likelihood[:, :DRAWS], chains.diagnostics)

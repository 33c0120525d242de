"""Simulation-based calibration (Talts et al. 2018).

Draw parameters from the prior and data from them, and rank the truth in the posterior. If the
sampler and the likelihood are right, the rank of any function of parameters and data is uniform.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from lisa_noise.bins import Bins, average
from lisa_noise.inference.likelihood import Likelihood, whittle
from lisa_noise.inference.mode import find_mode
from lisa_noise.inference.samplers import sample
from lisa_noise.inference.samplers.chains import thinned
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.models.interface import Model
from lisa_noise.models.prior import Prior
from lisa_noise.periodogram import Periodogram
from lisa_noise.settings import FitSettings
from validation.calibration.records import RANKS
from validation.checks import scores

WIDENING = 5.0  # the prior's width over the likelihood's
STREAM = 1  # keeps these draws apart from the sampler's, which has the same seed

type Inference = Callable[[Model, Bins, FitSettings], np.ndarray]


@dataclass(frozen=True, eq=False)
class FrozenPrior(Prior):
    """A Gaussian with no penalty weights left to tune."""

    matrix: np.ndarray = field(kw_only=True)

    def precision(self) -> np.ndarray:
        """The inverse of the covariance, (parameter, parameter)."""
        return self.matrix


def frozen(model: Model, bins: Bins) -> Model:
    """A fitted model with its structure and penalties fixed, and a proper prior around its mode.

    The model's own prior is too wide to draw from: it spans tens of e-folds in power. So this one
    also holds the parameters within `WIDENING` times the error that data like `bins` leave.
    """
    fisher = Likelihood(model.spectral, bins).expansion(model.start).fisher
    precision = model.prior.precision() + fisher / WIDENING**2
    return replace(model, prior=FrozenPrior(model.start, model.prior.sigma, matrix=precision))


def drawn_bins(spectrum: np.ndarray, bins: Bins, rng: np.random.Generator) -> Bins:
    """Averages of d d^H from the likelihood's complex Wishart law (Bartlett's decomposition)."""
    count, p = spectrum.shape[:2]
    weight = np.maximum(bins.weight, p)
    factor = np.tril(rng.standard_normal((count, p, p, 2)) @ [1, 1j] / np.sqrt(2), -1)
    factor += np.sqrt(rng.gamma(weight[:, None] - np.arange(p)))[..., None] * np.eye(p)
    root = np.linalg.cholesky(spectrum) @ factor
    power = RealImag.of(root @ root.conj().mT / weight[:, None, None])
    return Bins(
        bins.f, np.where(bins.weight > 0, weight, 0.0), RealImag(*map(np.ascontiguousarray, power))
    )


def posterior_draws(model: Model, bins: Bins, settings: FitSettings) -> np.ndarray:
    """(draw, parameter), from the optimiser and the sampler that a fit uses."""
    return sample(find_mode(model, bins), bins, settings).pooled


def replicate(
    fitted: Model, data: Periodogram, settings: FitSettings, infer: Inference = posterior_draws
) -> dict[str, int]:
    """The truth's rank in one replicate, by quantity. `data` only lend their bins."""
    rng = np.random.default_rng([settings.seed, STREAM])
    bins = average(data, fitted.edges)
    model = frozen(fitted, bins)
    lower = np.linalg.cholesky(model.prior.precision())
    truth = model.prior.mean + np.linalg.solve(lower.T, rng.standard_normal(len(lower)))
    bins = drawn_bins(model.spectral.evaluate(truth, bins.f).joined(), bins, rng)
    draws = infer(model, bins, settings)
    theta = np.vstack([truth, thinned(draws, RANKS - 1)])
    spectra = model.spectral.evaluate(theta, bins.f)

    # One member of each family, picked afresh for every replicate, so that ranks are independent.
    values = {"log-likelihood": np.array([whittle(spectra.at(i), bins) for i in range(len(theta))])}
    values["parameters"] = theta[:, rng.integers(theta.shape[1])]
    at = rng.choice(np.flatnonzero(bins.weight))
    for name, family in scores.quantities(spectra.joined()[:, at]).items():
        values[name] = family[:, rng.integers(family.shape[1])]
    nulls = model.spectral.nulls(theta)
    if nulls:
        values["null frequencies"] = nulls[rng.integers(len(nulls))].frequency
    return {name: int(np.sum(value[1:] < value[0])) for name, value in values.items()}

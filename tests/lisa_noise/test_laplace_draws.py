"""The draws of Laplace's approximation carry no scatter of their own into an error."""

from types import SimpleNamespace

import numpy as np

from lisa_noise.inference.samplers.laplace import gaussian_draws


def test_the_draws_have_the_mean_and_the_covariance_of_the_gaussian():
    rng = np.random.default_rng(1)
    mode = SimpleNamespace(theta=rng.normal(size=40), converged=True, iterations=1)
    root = rng.normal(size=(40, 40))
    theta = gaussian_draws(mode, root, seed=0).pooled
    np.testing.assert_allclose(theta.mean(axis=0), mode.theta, atol=1e-10)
    np.testing.assert_allclose(np.cov(theta.T, bias=True), root @ root.T, atol=1e-10)

"""The pieces of NUTS, against closed forms. test_own_model.py judges its draws."""

from typing import NamedTuple

import numpy as np

from lisa_noise.inference.samplers.nuts import SHRINKAGE, matching_gaussian
from lisa_noise.inference.samplers.trajectories import _split_integrator
from lisa_noise.linalg.runtime import double_precision, jax

Z, MOMENTUM = np.array([0.3, -1.2]), np.array([0.9, 0.4])


class Point(NamedTuple):
    z: np.ndarray
    momentum: np.ndarray
    log_density: float
    gradient: np.ndarray


@double_precision()
def moved(log_density, substeps, angle, z=Z, momentum=MOMENTUM):
    start = Point(z, momentum, *jax.value_and_grad(log_density)(z))
    return jax.tree.map(np.asarray, _split_integrator(log_density, substeps)(start, angle))


def test_one_step_is_exact_on_a_unit_gaussian():
    end = moved(lambda z: -z @ z / 2, 1, np.pi / 2)
    np.testing.assert_allclose([end.z, end.momentum], [MOMENTUM, -Z], atol=1e-14)


def test_the_integrator_is_reversible_and_of_second_order():
    def skewed(z):
        return (z - jax.numpy.exp(z)).sum()

    def energy_error(end):
        return end.log_density - end.momentum @ end.momentum / 2 - start_energy

    start_energy = np.sum(Z - np.exp(Z)) - MOMENTUM @ MOMENTUM / 2
    coarse, fine = moved(skewed, 8, 1.5), moved(skewed, 16, 1.5)
    assert abs(energy_error(coarse) / energy_error(fine) - 4) < 0.1
    np.testing.assert_allclose(moved(skewed, 8, 1.5, coarse.z, -coarse.momentum).z, Z, atol=1e-12)


def test_the_matching_gaussian_moves_to_the_true_one():
    mean, sigma = np.array([1.0, -2.0]), np.array([3.0, 0.5])
    z = mean + sigma * np.random.default_rng(0).standard_normal((20_000, 2))
    centre, root = matching_gaussian(z, (mean - z) / sigma**2)
    variances = np.sqrt((sigma**2 + SHRINKAGE) / (sigma**-2 + SHRINKAGE))
    np.testing.assert_allclose(root @ root.T, np.diag(variances), atol=0.05)
    np.testing.assert_allclose(centre, mean, atol=0.05)

"""The pieces of NUTS, against closed forms. test_own_model.py judges its draws."""

from typing import NamedTuple

import numpy as np

from lisa_noise.inference.samplers.coordinates import SHRINKAGE, Coordinates, matching_gaussian
from lisa_noise.inference.samplers.trajectories import _split_integrator
from lisa_noise.linalg.runtime import double_precision, jax
from lisa_noise.models.prior import Prior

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
    found = matching_gaussian(z, (mean - z) / sigma**2)
    variances = np.sqrt((sigma**2 + SHRINKAGE) / (sigma**-2 + SHRINKAGE))
    np.testing.assert_allclose(found.times_root(np.eye(2), 2), np.diag(variances), atol=0.05)
    np.testing.assert_allclose(found.centre, mean, atol=0.05)


def test_fewer_draws_than_parameters_match_the_same_gaussian_as_all_directions_do():
    z, gradient = np.random.default_rng(0).standard_normal((2, 5, 30))
    covariance = matching_gaussian(z, gradient).times_root(np.eye(30), 2)
    spread, force = (np.cov(x.T) + SHRINKAGE * np.eye(30) for x in (z, gradient))
    np.testing.assert_allclose(covariance @ force @ covariance, spread, atol=1e-10)


def warped_at_a_wall():
    """A unit normal prior on three parameters, of which the data bound the second from above."""
    prior = Prior.normal([0.0, 0.5, 0.0], 1.0)
    root = np.array([[0.8, 0.3, 0.1], [0.0, 0.6, 0.2], [0.0, 0.0, 0.9]])
    plain, _ = Coordinates.of(prior, np.array([0.1, -0.2, 0.3]), root)
    warped, _ = plain.warped(np.array([1]), wall, np.zeros((1, 3)))
    return prior, plain, warped


def wall(theta):
    return -np.exp(4 * theta[..., 1]) / 2


def test_a_warp_makes_a_wall_nearly_gaussian():
    _, plain, warped = warped_at_a_wall()
    u = np.linspace(-2.5, 2.5, 21)

    def misfit(coordinates):
        theta, log_prior = coordinates.at(np.outer(u, warped.rows[0]))
        return np.ptp(log_prior + wall(theta) + u**2 / 2)

    assert misfit(warped) < 2 and misfit(plain) > 100  # [nats]; the Gaussian itself spans 3


def test_warped_and_refitted_coordinates_keep_the_priors_density():
    prior, _, warped = warped_at_a_wall()
    rng = np.random.default_rng(0)
    coordinates, _ = warped.suiting(matching_gaussian(*rng.normal(size=(2, 9, 3))), prior)

    def excess(z):  # over the prior's density in theta, times the Jacobian by differences
        theta, log_prior = coordinates.at(z)
        jacobian = coordinates.at(z + 1e-6 * np.eye(3))[0] - coordinates.at(z - 1e-6 * np.eye(3))[0]
        return log_prior + np.sum((theta - prior.mean) ** 2) / 2 - np.linalg.slogdet(jacobian)[1]

    assert np.ptp([excess(z) for z in 2 * rng.normal(size=(10, 3))]) < 1e-7

"""lisa_noise.instrument on JAX arrays. The simulator's tests check its physics, on numpy's."""

import jax
import numpy as np

from lisa_noise.instrument.background import isotropic_response
from lisa_noise.instrument.foreground import arm_transfer
from lisa_noise.instrument.noises import noise_transfer
from lisa_noise.linalg.runtime import double_precision


def test_derivatives_by_the_arms_are_the_finite_differences():
    f = np.array([2e-3, 0.05])
    ltt, change = np.array([8.2, 8.3, 8.45, 8.451, 8.299, 8.201]), np.array([3.0, -1, 2, 1, 0, -2])

    def responses(ltt):
        return noise_transfer("testmass", f, ltt), arm_transfer(f, ltt), isotropic_response(f, ltt)

    with double_precision():
        slopes = jax.jit(lambda ltt: jax.jvp(responses, (ltt,), (change,))[1])(ltt)
    above, below = responses(ltt + 1e-6 * change), responses(ltt - 1e-6 * change)
    for slope, high, low in zip(slopes, above, below, strict=True):
        np.testing.assert_allclose(np.asarray(slope), (high - low) / 2e-6, rtol=1e-4, atol=0)

"""A new model that gets the library's samplers: polynomial Cholesky factors, for the band below the first null.

lisa-noise validate --quick --fmax 0.01 --estimator examples/jax_model.py:estimate
"""

import jax.numpy as jnp
import numpy as np

import lisa_noise
from lisa_noise.bins import average

DEGREE = 7


def build(data: lisa_noise.Periodogram) -> lisa_noise.Model:
    def basis(f):  # Chebyshev polynomials in ln f, (degree + 1, frequency)
        x = 1.98 * jnp.log(f / data.f[0]) / np.log(data.f[-1] / data.f[0]) - 0.99
        return jnp.cos(jnp.arange(DEGREE + 1)[:, None] * jnp.arccos(x.clip(-1, 1)))

    def spectrum(
        theta, f
    ):  # S = T^-1 D T^-H, with ln D on the diagonal of `curves`, Re T below it and Im T above
        curves = (theta.reshape(9, -1) @ basis(f)).T.reshape(-1, 3, 3)
        lower = jnp.tril(curves + 1j * curves.mT, -1)
        root = (jnp.eye(3) - lower + lower @ lower) * jnp.exp(curves.diagonal(0, 1, 2) / 2)[:, None]
        return root @ root.conj().mT

    bands = average(
        data, np.geomspace(data.f[0], data.f[-1], 2 * DEGREE)
    )  # a rough first guess centres the prior
    root = np.linalg.cholesky(bands.power.joined())
    scale = root.diagonal(0, 1, 2).real
    lower = np.tril(np.linalg.inv(root / scale[:, None]), -1)
    curves = lower.real + lower.imag.mT + np.eye(3) * 2 * np.log(scale)[:, None]
    guess = np.linalg.lstsq(basis(bands.f).T, curves.reshape(-1, 9))[0].T
    return lisa_noise.Model.from_function(
        spectrum, guess.ravel(), 3.0, np.geomspace(data.f[0], data.f[-1], 300)
    )


def estimate(
    data: lisa_noise.TimeSeries, fmin: float = 1e-4, fmax: float = 0.01, sampler: str = "nuts"
):
    return lisa_noise.fit(data, model=build, fmin=fmin, fmax=fmax, sampler=sampler)

"""A new model that gets the library's samplers: polynomial Cholesky factors, below the first null.

lisa-noise validate --quick --fmax 0.01 --estimator examples/jax_model.py:estimate
"""

import jax.numpy as jnp
import numpy as np

import lisa_noise
from lisa_noise.bins import average


def build(data: lisa_noise.Periodogram, terms: int = 8) -> lisa_noise.Model:
    def basis(f):  # Chebyshev polynomials in ln f, (term, frequency)
        x = 1.98 * jnp.log(f / data.f[0]) / np.log(data.f[-1] / data.f[0]) - 0.99
        return jnp.cos(jnp.arange(terms)[:, None] * jnp.arccos(x.clip(-1, 1)))

    def spectrum(theta, f):
        # S = T^-1 D T^-H. `curves` has ln D on its diagonal, Re T below it and Im T above it.
        curves = (theta.reshape(9, -1) @ basis(f)).T.reshape(-1, 3, 3)
        lower = jnp.tril(curves + 1j * curves.mT, -1)
        root = (jnp.eye(3) - lower + lower @ lower) * jnp.exp(curves.diagonal(0, 1, 2) / 2)[:, None]
        return root @ root.conj().mT

    bands = average(data, np.geomspace(data.f[0], data.f[-1], 14))  # these centre the prior
    root = np.linalg.cholesky(bands.power.joined())
    scale = root.diagonal(0, 1, 2).real
    lower = np.tril(np.linalg.inv(root / scale[:, None]), -1)
    curves = lower.real + lower.imag.mT + np.eye(3) * 2 * np.log(scale)[:, None]
    guess = np.linalg.lstsq(basis(bands.f).T, curves.reshape(-1, 9))[0].T
    edges = np.geomspace(data.f[0], data.f[-1], 300)
    return lisa_noise.Model.from_function(spectrum, guess.ravel(), 3.0, edges)


def estimate(data: lisa_noise.TimeSeries, fmin=1e-4, fmax=0.01, sampler="nuts"):
    return lisa_noise.fit(data, model=build, fmin=fmin, fmax=fmax, sampler=sampler)

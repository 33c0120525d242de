"""Where the matrix model puts its bins."""

import numpy as np

from lisa_noise.bins import Bins, edges_of_density
from lisa_noise.models.spline.factors import Factor
from lisa_noise.models.spline.model import SHIFT, SplineModel
from lisa_noise.periodogram import Periodogram

FINE = 4096  # bins over which S is as good as linear, whatever the fit turns out to be


def fine_edges(data: Periodogram, factors: list[Factor]) -> np.ndarray:
    density = 1 / data.f + 10 / (data.f[-1] - data.f[0])
    for factor in factors:
        phase, dphase_dlnf = factor.phase(data.f)
        density += 0.7 * dphase_dlnf / data.f / np.hypot(np.sin(phase), 0.004 * dphase_dlnf)
    return edges_of_density(data.f, data.df, FINE, density)


def cores(shape: SplineModel, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frequency and width [Hz] of every place where S, or one of its eigenvalues, nearly vanishes."""
    parameters, found = shape.unpack(theta), [np.zeros((2, 0))]
    for factor, own in zip(shape.factors(False), parameters.own, strict=True):
        found += [
            zero * np.array([1 + SHIFT * own.shift, np.exp(own.log_width)])
            for zero in shape.zeros(factor)
        ]
    for factor, mixing in zip(shape.factors(True), parameters.mixing, strict=True):
        for zero, matrix, log_width in zip(
            shape.zeros(factor), mixing.matrix, mixing.log_width, strict=True
        ):
            roots = SHIFT * np.linalg.eigvals(matrix)
            found.append(
                zero * np.array([1 + roots.real, np.hypot(roots.imag, np.exp(log_width.mean()))])
            )
    frequency, width = np.hstack(found)
    return frequency, np.hypot(width, shape.kernel_width)


def coarse_edges(
    shape: SplineModel, theta: np.ndarray, f: np.ndarray, width: np.ndarray
) -> np.ndarray:
    """Edges of the few bins that the sampler uses, from fine bins at `f` of `width` [Hz]."""
    frequency, core = cores(shape, theta)
    u = shape.coordinate(f)
    inside = np.abs(u - shape.centres[:, None]) < 2 * shape.spacings[:, None]
    per_u = np.max(inside * 3 / shape.spacings[:, None], axis=0)  # three bins between knots
    density = per_u * (shape.coordinate(f + width) - u)
    if len(frequency):
        density = np.maximum(
            density, 2.5 * width / np.hypot(f - frequency[:, None], core[:, None]).min(axis=0)
        )
    # The count depends on the model's structure alone, so that like data sets share compiled code.
    count = 3 * len(shape.centres) + 16 * len(frequency)
    return edges_of_density(f, width, 32 * -(-count // 32), density)


def outside_cores(shape: SplineModel, theta: np.ndarray, f: np.ndarray) -> np.ndarray:
    """(frequency,): False where a null's floor, which no model gets exactly, sets the spectrum."""
    outside = np.ones(len(f), bool)
    for frequency, width in zip(*cores(shape, theta), strict=True):
        outside[slice(*np.searchsorted(f, [frequency - 3 * width, frequency + 3 * width]))] = False
    return outside


def discounted(shape: SplineModel, theta: np.ndarray, bins: Bins) -> Bins:
    """Less weight for the bins that a drifting null passes through, which are not independent.

    At the distance y from a null that drifts evenly by w rms, the power at time t is (y - w t)^2. A sum over bins
    then scatters more than Whittle's form assumes, by the mean square of that over its squared mean.
    """
    frequency, width = cores(shape, theta)
    drift = (1 - (shape.kernel_width / width) ** 2)[:, None]  # its share of the floor
    y2 = ((bins.f - frequency[:, None]) / width[:, None]) ** 2
    inflation = 1 + (4 * y2 * drift + 0.8 * drift**2) / (y2 + 1) ** 2
    return bins._replace(weight=bins.weight / inflation.max(axis=0, initial=1.0))

"""Letting whatever is seen to change wander freely.

The search for drifts takes only those that stand out one by one. A source that changes, such as the
Galactic foreground, has many more that are each too faint, and leaving them out would make the
bands too narrow. But they change the parameters in the same few patterns as the clear ones do. So
each of the main patterns gets a spline in time, as smooth as the evidence allows.
"""

import numpy as np

from lisa_noise.models.evolving.model import EvolvingModel
from lisa_noise.models.evolving.terms import Term

MAX_PATTERNS = 12  # each adds a parameter for every slice
MIN_CHI_SQUARED = 50.0  # of a pattern's change over the record: a weaker one is mostly noise
# A pattern's unit is its standard error in one slice.
SIGMA = 10.0
WEIGHT = 10.0  # of the second differences, where the evidence's search starts
SPARE = 1.0  # a flat prior on their rms


def wandering_terms(
    model: EvolvingModel, theta: np.ndarray, centres: np.ndarray, fisher: np.ndarray
) -> list[Term]:
    """Return a term for each principal component of the curves' fitted changes.

    Parameters
    ----------
    model : EvolvingModel
        The model so far.
    theta : ndarray, shape (parameter,)
        Its mode.
    centres : ndarray, shape (slice,)
        The slices' times [s].
    fisher : ndarray, shape (parameter, parameter)
        A typical slice's Fisher matrix for the spline model's parameters.
    """
    basis, by_slice = model.basis, np.zeros((len(fisher), len(centres)))
    curves = model.spline.unpack(model.spline_parameters(theta, centres)).coefficients
    model.spline.unpack(by_slice.T).coefficients[:] = curves
    by_slice -= by_slice.mean(axis=1, keepdims=True)
    chi_squared, courses = np.linalg.eigh(by_slice.T @ fisher @ by_slice)
    main = np.flatnonzero(chi_squared > MIN_CHI_SQUARED)[::-1][:MAX_PATTERNS]
    patterns = by_slice @ courses[:, main] / np.sqrt(chi_squared[main])

    count = basis.spline_count
    rows = np.diff(np.eye(count), 2, axis=0)
    prior = SIGMA, rows, np.ones((len(rows), 1)), np.array([WEIGHT]), SPARE
    return [
        Term(np.outer(pattern, np.ones(count)), basis.spline_indices, np.zeros(count), *prior)
        for pattern in patterns.T
    ]

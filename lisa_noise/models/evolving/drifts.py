"""Finding the drifts and steps that the data ask for.

A candidate is a shape in frequency, of one curve or of all the levels together, times one function
of time. Its Bayes factor follows from each slice's score and Fisher matrix. The best candidate is
taken, its effect is subtracted from the scores, and so on until none is worth its parameters.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lisa_noise.bins import TimeSlice
from lisa_noise.linalg.runtime import in_threads
from lisa_noise.models.evolving.model import EvolvingModel
from lisa_noise.models.evolving.terms import Term
from lisa_noise.models.fisher import linearise
from lisa_noise.models.spline.model import SplineModel

# ln of the Bayes factor that a first candidate needs. A year has 1,400 candidates, so constant
# noise gets one by chance in about one year in ten. Once something changes, more is likely to.
FIRST_EVIDENCE, FURTHER_EVIDENCE = 8.0, 3.0
AMPLITUDES = np.logspace(-5, 0, 11)  # of a candidate's prior: the best of these is taken
MAX_PARAMETERS = 1500  # in all drifts and steps: the optimiser's cost grows as the cube
PARTS = 3  # of the band, for the shapes that are local in frequency
SMOOTH_DEGREE = 2  # of the polynomials that are the shapes across the whole band
CORRELATION_LENGTH = 2.0  # knots, of a local shape's prior
ROUGH_SHARE = 0.03  # of that prior's variance is independent from knot to knot
SIGMA = 3.0  # of a parameter, before its penalty: more than any change of ln S that is fitted


class _Shape(NamedTuple):
    """A shape's patterns, and their Fisher matrix with each function of time, diagonalised."""

    patterns: np.ndarray  # (parameter of the spline model, parameter)
    information: np.ndarray  # (function, parameter): the eigenvalues
    axes: np.ndarray  # (function, parameter, parameter): the eigenvectors, as columns

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        """Return ln of the Bayes factor, (amplitude, function), for the functions' `scores`."""
        projected = np.vecmat(scores @ self.patterns, self.axes)
        variance = AMPLITUDES[:, None, None] ** 2
        spread = 1 + variance * self.information
        return np.sum(variance * projected**2 / spread - np.log(spread), axis=-1) / 2

    def estimate(self, score: np.ndarray, function: int, amplitude: float) -> np.ndarray:
        """Return the best parameters with one function, whose `score` is given."""
        axes = self.axes[function]
        return axes @ (score @ self.patterns @ axes / (self.information[function] + amplitude**-2))


def find_drifts(
    model: EvolvingModel, theta: np.ndarray, slices: Sequence[TimeSlice], present: Sequence[Term]
) -> list[Term]:
    """Return the terms that the coarse `slices` ask for, beyond those `present` in the `model`."""
    indices = model.basis.change_indices
    room = MAX_PARAMETERS - sum(len(term.start) for term in present)
    scores, fishers = _scores_and_fishers(model, theta, slices)
    rules = [one.stretch.time_rule(1) for one in slices]
    functions = model.basis.at(np.concatenate([t for t, _ in rules]))[indices]
    functions -= functions.mean(axis=1, keepdims=True)  # the means are in the model already
    shapes = []
    for patterns in _patterns(model.spline):
        fisher = np.tensordot(functions**2, patterns.T @ fishers @ patterns, 1)
        information, axes = np.linalg.eigh(fisher)
        shapes.append(_Shape(patterns, np.maximum(information, 0), axes))
    taken = np.array([[_has(present, one.patterns, k) for k in indices] for one in shapes])

    found: list[Term] = []
    while room > 0:
        by_function = functions @ scores
        evidence = np.array([one.evidence(by_function) for one in shapes])
        evidence = np.where(taken[:, None], -np.inf, evidence)
        which, size, function = np.unravel_index(np.argmax(evidence), evidence.shape)
        if evidence.max() < (FURTHER_EVIDENCE if found or present else FIRST_EVIDENCE):
            break
        shape, amplitude = shapes[which], AMPLITUDES[size]
        change = shape.patterns @ shape.estimate(by_function[function], int(function), amplitude)
        scores = scores - functions[function][:, None] * (fishers @ change)
        taken[which, function] = True
        found.append(_term(shape.patterns, indices[function], amplitude))
        room -= shape.patterns.shape[1]
    return found


def _scores_and_fishers(
    model: EvolvingModel, theta: np.ndarray, slices: Sequence[TimeSlice]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each slice's score and Fisher matrix for the spline parameters' means in it."""
    size = model.spline.size

    def of_slice(one: TimeSlice) -> tuple[np.ndarray, np.ndarray]:
        local, f = model.local_map(one.stretch) @ theta, one.bins.f
        arrays = model.precompute(f, one.stretch)
        linear = linearise(model.formula, local, arrays, one.bins, model.sparsity(f))
        score, fisher = linear.score_and_fisher()
        return score[:size], fisher[:size, :size].copy()

    scores, fishers = zip(*in_threads(of_slice, slices), strict=True)
    return np.array(scores), np.array(fishers)


def _patterns(spline: SplineModel) -> Iterator[np.ndarray]:
    """Yield each shape, (parameter of the spline model, parameter), scaled for a unit prior."""
    p = len(spline.frame)
    singles = np.eye(p * p).reshape(-1, p, p)
    for curves in (np.eye(p), *singles) if p > 1 else singles:
        for shapes in _shapes_in_frequency(spline):
            patterns = np.zeros((shapes.shape[1], spline.size))
            spline.unpack(patterns).coefficients[:] = curves[..., None] * shapes.T[:, None, None]
            yield patterns.T


def _shapes_in_frequency(spline: SplineModel) -> Iterator[np.ndarray]:
    """Yield (knot, parameter): polynomials across the band, then a free curve in each part."""
    centres, spacings = spline.centres, spline.spacings
    spans_band = np.arange(len(centres)) < spline.knots  # the others add detail in one place
    polynomials = np.polynomial.legendre.legvander(2 * centres - 1, SMOOTH_DEGREE)
    yield polynomials * spans_band[:, None] / np.arange(1, SMOOTH_DEGREE + 2)
    part = np.clip(centres * PARTS, 0, PARTS - 1).astype(int)
    distance = np.subtract.outer(centres, centres) / (CORRELATION_LENGTH * spacings[0])
    smooth = np.exp(-(distance**2) / 2) * np.outer(spans_band, spans_band)
    covariance = (1 - ROUGH_SHARE) * smooth + ROUGH_SHARE * np.eye(len(centres))
    for inside in (part == k for k in range(PARTS)):
        shapes = np.zeros((len(centres), inside.sum()))
        shapes[inside] = np.linalg.cholesky(covariance[np.ix_(inside, inside)])
        yield shapes


def _has(terms: Sequence[Term], patterns: np.ndarray, function: int) -> bool:
    same_function = (term for term in terms if term.functions[0] == function)
    return any(np.array_equal(term.patterns, patterns) for term in same_function)


def _term(patterns: np.ndarray, function: int, amplitude: float) -> Term:
    size = patterns.shape[1]
    functions, weights = np.full(size, function), np.array([amplitude**-2])
    return Term(
        patterns, functions, np.zeros(size), SIGMA, np.eye(size), np.ones((size, 1)), weights
    )

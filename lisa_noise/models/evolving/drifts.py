"""Finding the drifts and steps that the data ask for.

A candidate is a smooth change of the spline model's curves, times one function of time. It changes
all curves, or the levels together, or one curve. Its Bayes factor follows from each slice's score
and Fisher matrix. The best candidate is taken, its effect is subtracted from the scores, and so on
until none is worth its parameters.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from lisa_noise.bins import TimeSlice
from lisa_noise.linalg.runtime import in_threads
from lisa_noise.models.evolving.model import EvolvingModel
from lisa_noise.models.evolving.terms import Term
from lisa_noise.models.evolving.time_basis import TimeBasis
from lisa_noise.models.fisher import linearise
from lisa_noise.models.interface import Model
from lisa_noise.models.spline.builder import spline_of
from lisa_noise.models.spline.model import SplineModel

# ln of the Bayes factor that a first candidate needs. A year has 1,400 candidates, so constant
# noise gets one by chance in about one year in ten. Once something changes, more is likely to.
FIRST_EVIDENCE, FURTHER_EVIDENCE = 8.0, 3.0
AMPLITUDES = np.logspace(-3, 0, 10)  # of a candidate's prior: the best of these is taken
STEP_AMPLITUDES = (0.03, 0.1)  # of the first two shapes, where the evidence's search starts
MAX_PARAMETERS = 2000  # in all drifts and steps: the optimiser's cost grows as the cube
PARTS = 3  # of the band, for the shapes that are local in frequency
# Correlation lengths of the shapes, as shares of the band: for one curve across the band, for all
# curves across the band, and for one curve in one part.
WHOLE_LENGTH, BROAD_LENGTH, LOCAL_LENGTH = 1.0, 0.25, 0.12
FAINTEST = 4e-3  # of a shape's largest variance: fainter modes are left out
DETAIL = 0.02  # the variance of an added knot's change, over that of the others
SIGMA = 3.0  # of a parameter, before its penalty: more than any change of ln S that is fitted


class SliceScores(NamedTuple):
    """Each slice's ln L to second order, in the spline parameters' means during that slice."""

    centres: np.ndarray  # (slice,) [s]
    scores: np.ndarray  # (slice, parameter)
    fishers: np.ndarray  # (slice, parameter, parameter)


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


def step_terms(mean: Model, basis: TimeBasis) -> list[Term]:
    """Return a jump of all curves, and one of the levels together, at each of the basis's steps.

    The steps are known to be there, so they go in first. Smooth drifts would imitate them.
    """
    shapes = list(islice(_patterns(spline_of(mean), mean.start), len(STEP_AMPLITUDES)))
    return [
        _term(shapes[label], label, function, amplitude)
        for function in basis.change_indices[basis.drift_count :]
        for label, amplitude in enumerate(STEP_AMPLITUDES)
    ]


def find_drifts(
    model: EvolvingModel, theta: np.ndarray, slices: SliceScores, present: Sequence[Term]
) -> list[Term]:
    """Return the terms that the `slices` ask for, beyond those `present` in the `model`."""
    indices = model.basis.change_indices
    room = MAX_PARAMETERS - sum(len(term.start) for term in present)
    centres, scores, fishers = slices
    functions = model.basis.at(centres)[indices]
    functions -= functions.mean(axis=1, keepdims=True)  # the means are in the model already
    shapes = []
    for patterns in _patterns(model.spline, theta[: model.spline.size]):
        fisher = np.tensordot(functions**2, patterns.T @ fishers @ patterns, 1)
        information, axes = np.linalg.eigh(fisher)
        shapes.append(_Shape(patterns, np.maximum(information, 0), axes))
    taken = np.zeros((len(shapes), len(indices)), bool)
    for term in present:
        taken[term.label, term.functions[0] - indices[0]] = True

    found: list[Term] = []
    while room > 0:
        by_function = functions @ scores
        evidence = np.array([one.evidence(by_function) for one in shapes])
        evidence = np.where(taken[:, None], -np.inf, evidence)
        which, size, function = map(int, np.unravel_index(np.argmax(evidence), evidence.shape))
        if evidence.max() < (FURTHER_EVIDENCE if found or present else FIRST_EVIDENCE):
            break
        shape, amplitude = shapes[which], AMPLITUDES[size]
        change = shape.patterns @ shape.estimate(by_function[function], function, amplitude)
        scores = scores - functions[function][:, None] * (fishers @ change)
        taken[which, function] = True
        found.append(_term(shape.patterns, which, indices[function], amplitude))
        room -= shape.patterns.shape[1]
    return found


def slice_scores(
    model: EvolvingModel, theta: np.ndarray, slices: Sequence[TimeSlice]
) -> SliceScores:
    """Return what each of the coarse `slices` says of the `model` at `theta`."""
    size = model.spline.size

    def of_slice(one: TimeSlice) -> tuple[np.ndarray, np.ndarray]:
        local, f = model.local_map(one.stretch) @ theta, one.bins.f
        arrays = model.precompute(f, one.stretch)
        linear = linearise(model.formula, local, arrays, one.bins, model.sparsity(f))
        score, fisher = linear.score_and_fisher()
        return score[:size], fisher[:size, :size].copy()

    scores, fishers = zip(*in_threads(of_slice, slices), strict=True)
    centres = np.concatenate([one.stretch.time_rule(1)[0] for one in slices])
    return SliceScores(centres, np.array(scores), np.array(fishers))


def _patterns(spline: SplineModel, theta: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each shape, (parameter of the spline model, parameter), scaled for a unit prior."""
    p = len(spline.frame)
    scale = _natural_scale(spline.unpack(theta).coefficients)
    singles = np.eye(p * p).reshape(-1, p, p)

    def patterns(curves: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        result = np.zeros((shapes.shape[1], spline.size))
        spline.unpack(result).coefficients[:] = curves[..., None] * shapes.T[:, None, None] * scale
        return result.T

    broad = _smooth_shapes(spline, np.ones(len(spline.centres), bool), BROAD_LENGTH)
    yield np.hstack([patterns(curve, broad) for curve in singles])
    part = np.clip(spline.centres * PARTS, 0, PARTS - 1).astype(int)
    local = [_smooth_shapes(spline, part == k, LOCAL_LENGTH) for k in range(PARTS)]
    for curves in (np.eye(p), *singles) if p > 1 else singles:
        for shapes in (_smooth_shapes(spline, part >= 0, WHOLE_LENGTH), *local):
            yield patterns(curves, shapes)


def _natural_scale(coefficients: np.ndarray) -> np.ndarray:
    """Return the change of each curve, (p, p, knot), that changes the whitened S by about one."""
    log_d = np.einsum("iik->ik", coefficients)
    row, column = np.indices(coefficients.shape[:2])
    later, earlier = np.maximum(row, column), np.minimum(row, column)
    return np.exp((log_d[later] - log_d[earlier]) / 2) / np.where(row == column, 1, 2)[..., None]


def _smooth_shapes(spline: SplineModel, inside: np.ndarray, length: float) -> np.ndarray:
    """Return the leading modes, (knot, mode), of a smooth random curve on the knots `inside`.

    Its correlation `length` is a share of the band. Added knots vary on their own.
    """
    centres = spline.centres
    spans_band = np.arange(len(centres)) < spline.knots
    distance = np.sqrt(5) * np.abs(np.subtract.outer(centres, centres)) / length
    matern = (1 + distance + distance**2 / 3) * np.exp(-distance)
    covariance = matern * np.outer(spans_band, spans_band) + np.diag(DETAIL * ~spans_band)
    variances, modes = np.linalg.eigh(covariance * np.outer(inside, inside))
    kept = variances > FAINTEST * variances.max()
    return modes[:, kept] * np.sqrt(variances[kept])


def _term(patterns: np.ndarray, label: int, function: int, amplitude: float) -> Term:
    size = patterns.shape[1]
    functions, weights = np.full(size, function), np.array([amplitude**-2])
    shares = np.ones((size, 1))
    return Term(patterns, functions, np.zeros(size), SIGMA, np.eye(size), shares, weights, 0, label)

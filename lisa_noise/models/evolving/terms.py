"""Terms in time: patterns of the spline model's parameters, their functions and their prior."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from lisa_noise.models.evolving.model import EvolvingModel
from lisa_noise.models.evolving.time_basis import TimeBasis
from lisa_noise.models.interface import Model
from lisa_noise.models.prior import Penalty, Prior
from lisa_noise.models.spline.builder import spline_of


@dataclass(frozen=True, eq=False)
class Term:
    """Parameters that are penalised together. Their prior is centred on zero."""

    patterns: np.ndarray  # (parameter of the spline model, parameter)
    functions: np.ndarray  # (parameter,): indices into the time basis
    start: np.ndarray  # (parameter,)
    sigma: float  # of each parameter, before the penalty
    rows: np.ndarray  # (row, parameter): combinations that should be small
    shares: np.ndarray  # (row, weight)
    weights: np.ndarray  # (weight,)
    spare: float = 0.0  # degrees of freedom that each weight leaves free
    label: int = -1  # which of the shapes in `drifts.py` it has, if any


@dataclass(frozen=True, eq=False)
class Recipe:
    """An evolving model in parts, which can be changed and put together again."""

    mean: Model  # the spline model, for the parameters' means over the record
    basis: TimeBasis
    terms: tuple[Term, ...]  # the nulls' shifts come first
    track_directions: np.ndarray  # (track, null): the basis's tracks, as sums of those shifts

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.mean.start) + sum(len(term.start) for term in self.terms)

    def assembled(self) -> Model:
        """Return the whole model."""
        spline, prior, terms = spline_of(self.mean), self.mean.prior, self.terms
        assert prior.penalty is not None
        identity = scipy.sparse.eye_array(spline.size)
        patterns = [identity, *(scipy.sparse.csr_array(term.patterns) for term in terms)]
        spectral = EvolvingModel(
            spline,
            self.basis,
            scipy.sparse.hstack(patterns, format="csr"),
            np.concatenate([np.zeros(spline.size, int), *(term.functions for term in terms)]),
        )
        parts: Sequence[Penalty | Term] = [prior.penalty, *terms]
        penalty = Penalty(
            _block_diagonal(one.rows for one in parts),
            _block_diagonal(one.shares for one in parts),
            np.concatenate([one.weights for one in parts]),
            np.concatenate([np.broadcast_to(one.spare, one.weights.shape) for one in parts]),
        )
        sigma = [prior.sigma, *(np.full(len(term.start), term.sigma) for term in terms)]
        start = np.concatenate([self.mean.start, *(term.start for term in terms)])
        prior_mean = np.pad(prior.mean, (0, len(start) - spline.size))
        whole_prior = Prior(prior_mean, np.concatenate(sigma), penalty)
        return Model(spectral, whole_prior, start, self.mean.edges)

    def at(self, model: Model) -> "Recipe":
        """Return these parts, with the start and the penalty weights of the assembled `model`."""
        penalty, fitted = self.mean.prior.penalty, model.prior.penalty
        assert penalty is not None and fitted is not None
        sizes = [len(self.mean.start)] + [len(term.start) for term in self.terms]
        counts = [len(penalty.weights)] + [len(term.weights) for term in self.terms]
        starts = np.split(model.start, np.cumsum(sizes)[:-1])
        weights = np.split(fitted.weights, np.cumsum(counts)[:-1])
        prior = replace(self.mean.prior, penalty=replace(penalty, weights=weights[0]))
        terms = zip(self.terms, starts[1:], weights[1:], strict=True)
        return replace(
            self,
            mean=replace(self.mean, prior=prior, start=starts[0]),
            terms=tuple(
                replace(term, start=start, weights=weight) for term, start, weight in terms
            ),
        )


def _block_diagonal(blocks: Iterable[np.ndarray]) -> scipy.sparse.csr_array:
    return scipy.sparse.block_diag(list(map(scipy.sparse.csr_array, blocks)), "csr")

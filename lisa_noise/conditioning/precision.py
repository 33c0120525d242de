"""The precision matrix Q of the missing samples, given all the others.

For stationary noise, the entry of Q for two samples is the inverse Fourier transform of S^-1 at
their lag. Q is too large to invert, but it has a structure. A gap is short, so only a few
directions in the space of its samples reach the narrow features of the spectrum (the nulls, the
lowest frequencies), and only those tie it to other gaps. So each gap's block is inverted on its
own, and those few directions of all gaps are solved for together.

Arrays over the holes have the shape (hole, channel), and Fourier transforms are orthonormal.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.fft
from scipy.linalg import lapack

SMALL_GROUP = 256  # unknowns (samples x channels): a block this small is inverted in a millisecond
LARGE_GROUP = 900  # unknowns that gaps may have together if they lie within CLOSE of each other
CLOSE = 1e-3  # of the record: ten minutes of a week
# The correlation with a neighbouring gap below which a direction counts as free. With a gap every
# hour, 0.1 would misjudge the share of a bin that is lost by 0.03, where that is all that is left.
COUPLED = 0.03
SKETCH = 96  # the most coupled directions that a gap can have: one of LISA has about 25
# A week with a gap of 100 s every hour fits into one cluster of gaps that are solved for together.
CLUSTER_UNKNOWNS = 30_000  # the time grows as the square
CLUSTER_DIRECTIONS = 7500  # that are coupled: the time grows as the cube
MAX_STEPS = 100  # of conjugate gradients


@dataclass(eq=False)
class _Group:
    """A gap, or a few that lie close together."""

    part: slice  # of the holes
    samples: np.ndarray  # (hole,)
    root: np.ndarray  # (unknown, unknown): T, with T T^T the inverse of the group's block of Q
    coupled: np.ndarray  # (unknown, direction): combinations of T's columns that reach other gaps


@dataclass(eq=False)
class _Cluster:
    """Neighbouring groups. With V their coupled directions, they add V `excess` V^T to Q^-1."""

    groups: list[_Group]
    bounds: np.ndarray  # (group + 1,): where each group's directions start
    excess: np.ndarray  # (direction, direction): (V^T Q V)^-1 - I


class Precision:
    """Q for the samples `holes` of a series of `size` samples.

    Parameters
    ----------
    weight : ndarray, shape (p, p, frequency)
        S^-1 at every Fourier bin from zero to Nyquist.
    holes : ndarray of int, shape (hole,)
        The missing samples, in order.
    size : int
        Samples per channel.
    coupled : bool
        Whether to allow for the ties between gaps. Without, `solve` is as exact but may take more
        steps, and `error_spectrum` holds only if the spectrum has no narrow features.
    """

    def __init__(self, weight: np.ndarray, holes: np.ndarray, size: int, coupled: bool) -> None:
        self.weight, self.holes, self.size = weight, holes, size
        self.kernel = kernel_of(weight, size)
        self.groups = self._groups()
        self.clusters: list[_Cluster] = []
        if coupled and len(self.groups) > 1:
            self._find_coupled_directions()
            self.clusters = [self._cluster(groups) for groups in _clustered(self.groups)]

    def solve(self, d: np.ndarray, tolerance: float) -> np.ndarray:
        """Move the holes to their conditional mean. Returns the change, (hole, channel).

        The Fourier bins `d` (channel, frequency) are updated in place. The result may miss the
        exact one by a chi-squared of `tolerance`. This is the method of conjugate gradients,
        stopped on the preconditioned residual: the plain one, which scipy's solver watches, sees
        only the quietest frequencies.
        """
        residual = -self._pull(d)
        change, spread = np.zeros_like(residual), np.zeros((len(d), self.size))
        direction = self._approximate_inverse(residual)
        error = np.vdot(residual, direction)
        for _ in range(MAX_STEPS):
            if error < tolerance:
                break
            spread[:, self.holes] = direction.T
            transform = scipy.fft.rfft(spread, norm="ortho")
            image = self._pull(transform)
            length = error / np.vdot(direction, image)
            change += length * direction
            d += length * transform
            residual -= length * image
            preconditioned = self._approximate_inverse(residual)
            error, before = np.vdot(residual, preconditioned), error
            direction = preconditioned + error / before * direction
        return change

    def error_spectrum(self, variance: np.ndarray, bins: slice) -> np.ndarray:
        """The covariance (p, p, bin) that the uncertainty of the holes gives the Fourier `bins`.

        It is the Fourier transform of Q^-1, summed along its diagonals. `variance` (hole,) is that
        of the tapered noise at each hole, over its mean in the record.
        """
        p = len(self.weight)
        by_lag = np.zeros((p, p, self.size))  # half of it: the rest is its mirror image
        for group in self.groups:
            rows = _by_channel(group.root, p)
            level = variance[group.part].mean()
            _add_by_lag(by_lag, rows * (level / 2), rows, group.samples, group.samples)
        for cluster in self.clusters:
            levels = [variance[group.part].mean() for group in cluster.groups]
            by_direction = np.repeat(levels, np.diff(cluster.bounds))
            excess = cluster.excess * np.add.outer(by_direction, by_direction) / 2
            self._add_cluster(by_lag, cluster, excess)
        half = scipy.fft.rfft(by_lag)[..., bins] / self.size
        return half + half.conj().swapaxes(0, 1)

    def chi_squared(self, values: np.ndarray, which: np.ndarray) -> float:
        """x^T C^-1 x for the `values` x at the holes `which` of one gap, whose covariance is C."""
        group = next(group for group in self.groups if group.part.stop > which[-1])
        rows = group.root.reshape(-1, values.shape[1], len(group.root))[which - group.part.start]
        factor = np.linalg.qr(rows.reshape(values.size, -1).T, mode="r")
        return float(np.sum(lapack.dtrtrs(factor, values.ravel(), trans=1)[0] ** 2))

    def _pull(self, d: np.ndarray) -> np.ndarray:
        """Half the gradient of chi-squared with respect to the holes."""
        weighted = np.einsum("ijf,jf->if", self.weight, d)
        return scipy.fft.irfft(weighted, self.size, norm="ortho")[:, self.holes].T

    def _approximate_inverse(self, pull: np.ndarray) -> np.ndarray:
        result = np.empty_like(pull)
        for group in self.groups:
            solved = group.root @ (pull[group.part].ravel() @ group.root)
            result[group.part] = solved.reshape(-1, pull.shape[1])
        for cluster in self.clusters:
            along = [pull[group.part].ravel() @ group.coupled for group in cluster.groups]
            amounts = np.split(cluster.excess @ np.concatenate(along), cluster.bounds[1:-1])
            for group, amount in zip(cluster.groups, amounts, strict=True):
                result[group.part] += (group.coupled @ amount).reshape(-1, pull.shape[1])
        return result

    def _groups(self) -> list[_Group]:
        """Gaps of equal length share one block of Q."""
        roots: dict[bytes, np.ndarray] = {}
        groups = []
        for part in _grouped(self.holes, len(self.weight), self.size):
            samples = self.holes[part]
            pattern = (samples - samples[0]).tobytes()
            if pattern not in roots:
                roots[pattern] = inverse_root(block(self.kernel, samples, samples))
            groups.append(_Group(part, samples, roots[pattern], roots[pattern][:, :0]))
        return groups

    def _find_coupled_directions(self) -> None:
        """What reaches a distant gap also reaches the next one, so only neighbours are compared.

        A fixed random sketch of the neighbours' unknowns finds the same directions as all of them.
        """
        rng = np.random.default_rng(0)
        sketches = [one.root @ rng.normal(size=(len(one.root), SKETCH)) for one in self.groups]
        for index, group in enumerate(self.groups):
            pull = sum(
                block(self.kernel, group.samples, self.groups[other].samples) @ sketches[other]
                for other in {index - 1, index + 1 - len(self.groups)}
            )
            ties = group.root.T @ pull / np.sqrt(SKETCH)
            strength, combinations = np.linalg.eigh(ties.T @ ties)
            strong = strength > COUPLED**2
            group.coupled = group.root @ np.linalg.qr(ties @ combinations[:, strong]).Q

    def _cluster(self, groups: list[_Group]) -> _Cluster:
        p = len(self.weight)
        bounds = np.cumsum([0] + [group.coupled.shape[1] for group in groups])
        first = groups[0].part.start
        matrix = np.eye(bounds[-1])
        own = [slice(*pair) for pair in pairwise(bounds)]
        for index, group in enumerate(groups):
            lags = np.subtract.outer(self.holes[first : group.part.start], group.samples)
            entries = self.kernel.take(lags, axis=1).reshape(p, len(lags), len(group.coupled))
            image = np.ascontiguousarray((entries @ group.coupled).swapaxes(0, 1))
            for other, columns in zip(groups[:index], own, strict=False):
                seen = image[other.part.start - first : other.part.stop - first]
                seen = seen.reshape(len(other.coupled), group.coupled.shape[1])
                matrix[own[index], columns] = seen.T @ other.coupled
        return _Cluster(groups, bounds, _inverse(matrix) - np.eye(len(matrix)))

    def _add_cluster(self, by_lag: np.ndarray, cluster: _Cluster, excess: np.ndarray) -> None:
        p, groups = len(self.weight), cluster.groups
        rows = [_by_channel(group.coupled, p) for group in groups]
        own = [slice(*pair) for pair in pairwise(cluster.bounds)]
        for index, group in enumerate(groups):
            left = [rows[k] @ excess[own[k], own[index]] for k in range(index + 1)]
            left[-1] /= 2
            so_far = self.holes[groups[0].part.start : group.part.stop]
            _add_by_lag(by_lag, np.concatenate(left, axis=1), rows[index], so_far, group.samples)


def kernel_of(weight: np.ndarray, size: int) -> np.ndarray:
    """The entries of Q, (p, lag, p), from S^-1 (p, p, frequency). Negative lags wrap around."""
    p = len(weight)
    kernel = np.empty((p, size, p))
    lower = np.tril_indices(p)
    for i, j, entry in zip(*lower, scipy.fft.irfft(weight[lower], size), strict=True):
        kernel[j, 0, i], kernel[j, 1:, i] = entry[0], entry[:0:-1]
        kernel[i, :, j] = entry
    return kernel


def block(kernel: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The part of Q for the samples `rows` and `columns`, with the channel as the faster index."""
    p = len(kernel)
    entries = kernel.take(np.subtract.outer(rows, columns), axis=1)
    return entries.swapaxes(0, 1).reshape(len(rows) * p, len(columns) * p)


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The upper triangular T with T T^T the inverse of `matrix`."""
    return lapack.dtrtri(_cholesky(matrix), lower=True, overwrite_c=True)[0].T


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a symmetric matrix of which the lower triangle is given."""
    if not len(matrix):
        return matrix
    lower = lapack.dpotri(_cholesky(matrix), lower=True, overwrite_c=True)[0]
    return lower + np.tril(lower, -1).T


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower factor, with the diagonal raised as far as rounding makes that necessary."""
    for margin in np.logspace(-14, 0, 8):
        raised = np.array(matrix, order="F")
        raised[np.diag_indices_from(raised)] *= 1 + margin
        factor, failed = lapack.dpotrf(raised, lower=True, overwrite_a=True)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("The precision matrix of the missing samples is not definite.")


def _by_channel(columns: np.ndarray, channels: int) -> np.ndarray:
    """(unknown, k) as (channel, hole, k)."""
    shape = (len(columns) // channels, channels, columns.shape[1])
    return np.ascontiguousarray(columns.reshape(shape).swapaxes(0, 1))


def _add_by_lag(
    by_lag: np.ndarray, left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> None:
    """Add the entries of `left` `right`^T, for the samples `rows` and `columns`, by their lag."""
    lags = np.subtract.outer(rows, columns).ravel() % by_lag.shape[-1]
    for i, j in np.ndindex(by_lag.shape[:2]):
        np.add.at(by_lag[i, j], lags, (left[i] @ right[j].T).ravel())


def _grouped(holes: np.ndarray, channels: int, size: int) -> list[slice]:
    """Cut `holes` at their widest spacings, into groups that are small enough to invert."""
    groups, pending = [], [(0, len(holes))]
    while pending:
        first, last = pending.pop()
        spacing = np.diff(holes[first:last])
        widest = spacing.max(initial=1)
        limit = LARGE_GROUP if widest <= CLOSE * size else SMALL_GROUP
        if widest == 1 or (channels * (last - first) <= limit and widest < size / 100):
            groups.append(slice(first, last))
        else:
            cuts = np.flatnonzero(spacing == widest)
            cut = first + 1 + int(cuts[len(cuts) // 2])
            pending += [(cut, last), (first, cut)]
    return groups


def _clustered(groups: list[_Group]) -> list[list[_Group]]:
    """Cut `groups` into as few runs of like cost as the limits on a cluster allow."""
    sizes = np.array([group.coupled.shape for group in groups])
    cost = np.cumsum(np.max(sizes / [CLUSTER_UNKNOWNS, CLUSTER_DIRECTIONS], axis=1))
    bounds = np.searchsorted(cost, np.linspace(0, cost[-1], int(cost[-1]) + 2)[1:-1])
    return [groups[a:b] for a, b in pairwise([0, *bounds, len(groups)]) if b > a]

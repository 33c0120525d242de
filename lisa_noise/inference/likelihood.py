"""The Whittle likelihood of the full complex spectral matrix."""

from lisa_noise.bins import Bins
from lisa_noise.linalg.algebra import Array, RealImag, entries, factorised, sandwich


def whittle_terms(spectrum: RealImag, bins: Bins) -> Array:
    """ln L of each bin, -(n_b / v) [ln det S + tr(S^-1 P)]; NaN where S is not positive definite."""
    t, pivots = factorised(entries(spectrum))
    power, xp = entries(bins.power), pivots[0].__array_namespace__()
    residuals = [
        sandwich([row[: k + 1]], [part[: k + 1] for part in power[: k + 1]])[0][0].re
        for k, row in enumerate(t)
    ]
    return -bins.weight * sum(
        xp.log(pivot) + left / pivot for pivot, left in zip(pivots, residuals, strict=True)
    )


def whittle(spectrum: RealImag, bins: Bins) -> Array:
    """ln L up to a constant, for numpy or JAX arrays; -inf if S is not positive definite in some bin."""
    total = whittle_terms(spectrum, bins).sum()
    xp = total.__array_namespace__()
    return xp.where(xp.isfinite(total), total, -xp.inf)

"""The Whittle likelihood of the full complex spectral matrix."""

from lisa_noise.algebra import Array, Split, whitener
from lisa_noise.bins import Bins


def whittle_terms(spectrum: Split, bins: Bins) -> Array:
    """ln L of each bin, -(n_b / v) [ln det S + tr(S^-1 P)]; NaN where S is not positive definite."""
    white, log_det = whitener(spectrum)
    half = white.dot(bins.power)
    return -bins.weight * (log_det + (half.re * white.re + half.im * white.im).sum(axis=(0, 1)))


def whittle(spectrum: Split, bins: Bins) -> Array:
    """ln L up to a constant, for numpy or JAX arrays; -inf if S is not positive definite in some bin."""
    total = whittle_terms(spectrum, bins).sum()
    xp = total.__array_namespace__()
    return xp.where(xp.isfinite(total), total, -xp.inf)

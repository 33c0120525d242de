"""Tests on many realisations: of a rate, a coverage, the size of pulls, and uniform ranks."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

CONFIDENCE = 0.95  # of the intervals of rates


def mean_and_error(values: Sequence[float]) -> tuple[float, float]:
    """The mean, and its standard error from the scatter between runs (NaN for a single run)."""
    if len(values) < 2:
        return float(np.mean(values)), math.nan
    return float(np.mean(values)), float(np.std(values, ddof=1) / math.sqrt(len(values)))


def interval(count: int, total: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for the rate `count / total`."""
    tail = (1 - CONFIDENCE) / 2
    low = special.betaincinv(count, total - count + 1, tail) if count else 0.0
    high = special.betaincinv(count + 1, total - count, 1 - tail) if count < total else 1.0
    return float(low), float(high)


def coverage_p_value(shares: Sequence[float], low: float, high: float) -> float:
    """Test that the mean of `shares`, one from each run, lies from `low` to `high`.

    A run's share is the mean of many correlated hits and misses. It counts as the number of
    independent ones that would scatter as much (a quasi-binomial model), and the binomial tail
    follows. The scatter is estimated with one more run that is a single hit or miss, which is the
    most that a share can scatter, so that a few runs which happen to agree prove nothing.
    """
    runs, mean = len(shares), float(np.mean(shares))
    single = low * (1 - low)
    squares = runs * np.var(shares) + single
    dispersion = min(squares / ((runs - 1) * mean * (1 - mean) + single), 1.0)
    hits = runs * mean / dispersion
    misses = runs * (1 - mean) / dispersion
    too_few = special.betainc(misses, hits + 1, 1 - low) if misses else 1.0
    too_many = special.betainc(hits, misses + 1, high) if hits else 1.0
    return float(min(2 * too_few, 2 * too_many, 1.0))


def pull_p_value(squares: Sequence[float], low: float, high: float) -> float:
    """Test that the rms pull lies from `low` to `high`, given each run's mean squared pull.

    A run's pulls are taken as one number, since its nulls share their errors. Their sum is then
    chi-squared. Pulls that are less correlated scatter less, so the test errs on the safe side.
    """
    runs, total = len(squares), float(np.sum(squares))
    too_small = special.chdtr(runs, total / low**2)
    too_large = special.chdtrc(runs, total / high**2)
    return float(min(2 * too_small, 2 * too_large, 1.0))


def tilt_and_bend(ranks: Sequence[int], count: int) -> tuple[float, float]:
    """Neyman's smooth test of `ranks` from 0 to `count` - 1: two unit normals if they are uniform.

    A biased posterior tilts the ranks, and one that is too narrow bends them upwards.
    """
    levels = (np.arange(count) + 0.5) / count * 2 - 1
    terms = np.polynomial.legendre.legvander(levels, 2)[:, 1:]
    terms = (terms - terms.mean(axis=0)) / terms.std(axis=0)
    tilt, bend = terms[list(ranks)].sum(axis=0) / math.sqrt(len(ranks))
    return float(tilt), float(bend)

"""How far is the estimate from the truth, and do its error bars say so?"""

import math

import numpy as np

from lisa_noise.linalg.matrices import cholesky, solve_lower
from validation.check import Check, bounded, not_applicable, tested
from validation.checks import scores, significance
from validation.checks.inspection import Inspected
from validation.checks.whitened import Whitened
from validation.data.dataset import Dataset

# Bands come from a model that is itself an approximation, so widths inside these factors count as right.
TOO_NARROW, TOO_WIDE = 1.15, 2.0
FOLLOWS = 2.5  # sigmas: an estimate that ignores its data gets there once in 160 runs
BELOW_TRUTH = 2.0  # sigmas: a fit of the data lies about as far above
KL_QUESTION = "How much log-likelihood is lost by taking the estimate for the truth (KL)?"


def kl_check(f: np.ndarray, divergence: np.ndarray, limit: float) -> Check:
    edges = scores.bands(f, 2.0)
    octaves = np.bincount(scores.band_index(f, edges), np.nan_to_num(divergence))
    total, indefinite = octaves.sum(), np.isnan(divergence).sum()
    detail = f"This octave has the most: {octaves.max():,.1f} nats."
    if indefinite:
        detail = f"Infinite: the estimate is indefinite in {indefinite:,} bins. The others add up to {total:,.0f} nats."
    return bounded(
        "accuracy.kl",
        KL_QUESTION,
        math.inf if indefinite else total,
        limit,
        unit="nats",
        band=edges[int(np.argmax(octaves))],
        detail=detail,
        basis="the setting limits.kl, by default what the matrix model is held to on such data. "
        "A right model with k effective parameters scores k/2.",
        causes="A model too stiff or too free for this band; see the whitening checks for which way it errs.",
    )


def riae_check(riae: float, welch: float) -> Check:
    question = "Is the integrated absolute error (RIAE) below Welch's?"
    basis = "Welch's estimate from the same data. RIAE sees only the loudest bins, so it is no part of the verdict."
    return bounded("accuracy.riae", question, riae, welch, basis=basis, required=False)


def pulls(draws: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(1 + draw,): the mean distance of the truth, then of each draw, from the draws' mean, in standard deviations.

    It is taken in the frame where that mean is the identity. There the p^2 real numbers of a matrix err independently,
    which doubles the degrees of freedom that PSDs and coherencies would give.
    """
    lower = cholesky(draws.mean(axis=0))
    half = solve_lower(lower, np.concatenate([truth[None], draws]))
    white = solve_lower(lower, half.conj().swapaxes(-1, -2))
    values = (white.real + white.imag).reshape(len(white), -1)
    spread = values[1:].std(axis=0)
    varies = spread > 1e-7  # not what a model holds fixed, nor NaN where it is indefinite
    distances = np.abs(values - values[1:].mean(axis=0))[:, varies] / spread[varies]
    return distances.mean(axis=1) if varies.any() else np.zeros(len(values))


def coverage_check(inspected: Inspected, truth: np.ndarray) -> Check:
    """The truth should lie as far from the middle of the draws as a draw does.

    Neighbouring frequencies err together, so one run has few degrees of freedom: two for a model of two levels.
    The draws tell how many, since each could have been the truth.
    """
    id, question = "accuracy.coverage", "Are the credible bands as wide as the errors?"
    if inspected.draws is None:
        return not_applicable(id, question, "The estimate has no draws.")
    draws, truth = inspected.draws[:, inspected.even], truth[inspected.grid[inspected.even]]
    squares = pulls(draws, truth) ** 2
    causes = "A likelihood that overcounts the data, a prior that is too tight, or a bias that the model cannot see."
    if not squares.any():
        return Check(
            id,
            question,
            "fail",
            detail="All draws are the same: the bands have no width.",
            causes=causes,
        )
    ratio = squares[0] / squares[1:].mean()
    dof = np.clip(2 * squares[1:].mean() ** 2 / max(squares[1:].var(), 1e-12), 1, 1e4)
    excess = ratio / np.clip(ratio, TOO_WIDE**-2, TOO_NARROW**2)
    with np.errstate(invalid="ignore"):
        covered = np.mean(list(scores.coverage(draws, truth).values()))
    return tested(
        id,
        question,
        math.sqrt(significance.deviance(np.array([[excess]]), np.array([dof / 2]))[0]),
        detail=f"The 90% bands cover {covered:.0%} of the truth. Errors are {math.sqrt(ratio):.2f} times what the "
        f"bands say, with about {dof:.0f} degrees of freedom.",
        basis=f"this check's share of the false-alarm budget, for errors above {TOO_NARROW:g} times "
        f"or below {1 / TOO_WIDE:g} times what the bands say.",
        causes=causes,
    )


def follows_data_check(
    inspected: Inspected, evidence: Dataset, divergence: np.ndarray, white: Whitened
) -> Check:
    """A fit errs towards its own data's scatter. A fixed guess does not, however near the truth it is.

    For an E that is independent of the data, ln L(E) - ln L(truth) has the mean -KL and the variance 2 KL, times the
    bins' inflation. For a fit of the data it is zero or more.
    """
    id, question = "accuracy.follows_data", "Does the posterior depend on these data?"
    if inspected.draws is None or not evidence.fitted:
        return not_applicable(id, question, "Only a posterior made from these data is asked.")
    kl = divergence.sum()
    if math.isnan(kl):
        return Check(
            id, question, "inconclusive", detail="An indefinite estimate has no likelihood."
        )
    spread = math.sqrt(2 * max(divergence @ white.inflation, kl * white.taper, 1e-9))
    if (limit := min(FOLLOWS, kl / spread - BELOW_TRUTH)) < 0:
        return not_applicable(id, question, f"At {kl:.1f} nats from the truth, it cannot be told.")
    assert evidence.true_spectrum is not None
    d = evidence.data.d
    gain = scores.log_likelihood(inspected.spectrum, d) - scores.log_likelihood(
        evidence.true_spectrum, d
    )
    return bounded(
        id,
        question,
        (gain + kl) / spread,
        limit,
        at_least=True,
        unit="sigma",
        detail=f"Its ln L minus the truth's is {gain:,.0f}; an estimate that ignored the data would get {-kl:,.0f}.",
        basis=f"to fail, ln L must be within {FOLLOWS:g} sigma of what ignoring the data gives, "
        f"and {BELOW_TRUTH:g} sigma below the truth's.",
        causes="A cached or fixed result, a sampler that sees only the prior, or a bias far above the scatter.",
    )

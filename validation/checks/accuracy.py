"""How far the estimate is from the truth, and whether its error bars say so."""

import math
from functools import partial

import numpy as np

from lisa_noise.linalg.matrices import cholesky, solve_lower
from validation.check import Check, Measurement, Range, bounded, not_applicable, tested
from validation.checks import scores, significance
from validation.checks.inspection import Inspected

# Bands come from a model that is itself an approximation, so these factors count as right.
TOO_NARROW, TOO_WIDE = 1.15, 2.0
FOLLOWS = 2.5  # sigmas: an estimate that ignores its data gets there once in 160 runs
BELOW_TRUTH = 2.0  # sigmas: a fit of the data lies about as far above
FIXED = 1e-7  # a whitened entry that scatters less than this is one that the model holds fixed
KL_QUESTION = "How much log-likelihood is lost by taking the estimate for the truth (KL)?"


def kl_check(f: np.ndarray, divergence: np.ndarray, intact: np.ndarray, limit: float) -> Check:
    """The sum of `divergence` (frequency,) against `limit` [nats], with its worst octave.

    Bins that are not `intact` are left out. No estimator can know the spectrum where gaps have
    taken the information, and the coverage check asks for wide bands there.
    """
    edges = scores.bands(f, 2.0)
    octaves = np.bincount(scores.band_index(f, edges), np.nan_to_num(divergence) * intact)
    total, indefinite = octaves.sum(), np.isnan(divergence).sum()
    detail = f"This octave has the most: {octaves.max():,.1f} nats."
    if not intact.all():
        detail += (
            f" Another {np.nansum(divergence[~intact]):,.1f} lie in the {np.sum(~intact):,} bins "
            "of which gaps leave less than half."
        )
    if indefinite:
        detail = (
            f"Infinite: the estimate is indefinite in {indefinite:,} bins. The others add up to "
            f"{total:,.0f} nats."
        )
    return bounded(
        "accuracy.kl",
        KL_QUESTION,
        math.inf if indefinite else total,
        limit,
        unit="nats",
        band=edges[int(np.argmax(octaves))],
        detail=detail,
        basis="the setting limits.kl. By default it is the KL that makes the error bars of a "
        "source at a random frequency wrong by limits.error_bars, rms. A right model with k "
        "effective parameters scores k/2.",
        causes="A model too stiff or too free for this band. The whitening checks say which way "
        "it errs.",
    )


def riae_check(riae: float, welch: float) -> Check:
    """The estimate's integrated error against that of Welch's method."""
    question = "Is the integrated absolute error (RIAE) below Welch's?"
    basis = (
        "Welch's estimate from the same data. RIAE sees only the loudest bins, so it is no part "
        "of the verdict."
    )
    return bounded("accuracy.riae", question, riae, welch, basis=basis, required=False)


def pulls(draws: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(1 + draw,): how far the truth, then each draw, lies from the draws' mean, on average [sd].

    It is taken in the frame where that mean is the identity. There the p^2 real numbers of a matrix
    err independently, which doubles the degrees of freedom that PSDs and coherencies would give.
    """
    lower = cholesky(draws.mean(axis=0))
    half = solve_lower(lower, np.concatenate([truth[None], draws]))
    white = solve_lower(lower, half.conj().swapaxes(-1, -2))
    values = (white.real + white.imag).reshape(len(white), -1)
    spread = values[1:].std(axis=0)
    varies = spread > FIXED  # and is not NaN, as where the mean is indefinite
    distances = np.abs(values - values[1:].mean(axis=0))[:, varies] / spread[varies]
    return distances.mean(axis=1) if varies.any() else np.zeros(len(values))


def coverage_check(inspected: Inspected, truth: np.ndarray) -> Check:
    """The truth should lie as far from the middle of the draws as a draw does.

    Neighbouring frequencies err together, so one run has few degrees of freedom: two for a model of
    two levels. The draws tell how many, since each could have been the truth.
    """
    id, question = "accuracy.coverage", "Are the credible bands as wide as the errors?"
    if inspected.draws is None:
        return not_applicable(id, question, "The estimate has no draws.")
    draws, truth = inspected.draws[:, inspected.even], truth[inspected.grid[inspected.even]]
    squares = pulls(draws, truth) ** 2
    causes = (
        "A likelihood that overcounts the data, a prior that is too tight, or a bias that the "
        "model cannot see."
    )
    if not squares.any():
        detail = "All draws are the same: the bands have no width."
        return Check(id, question, "fail", detail=detail, causes=causes)
    ratio = squares[0] / squares[1:].mean()
    relative_variance = squares[1:].var() / squares[1:].mean() ** 2
    dof = 2 / np.clip(relative_variance, 2e-4, 2)  # from 1 to 10,000
    excess = ratio / np.clip(ratio, TOO_WIDE**-2, TOO_NARROW**2)
    with np.errstate(invalid="ignore"):
        covered = np.mean(list(scores.coverage(draws, truth).values()))
    within = partial(_error_range, dof=dof)
    return tested(
        id,
        question,
        math.sqrt(significance.deviance(np.array([[excess]]), np.array([dof / 2]))[0]),
        measured=Measurement("errors over bands", math.sqrt(ratio), within=within),
        detail=f"The 90% bands cover {covered:.0%} of the truth, with about {dof:.0f} degrees of "
        "freedom.",
        basis=f"this check's share of the false-alarm budget, for errors above {TOO_NARROW:g} "
        f"times or below {1 / TOO_WIDE:g} times what the bands say.",
        causes=causes,
    )


def _error_range(sigmas: float, dof: float) -> Range:
    low, high = significance.ratio_range(sigmas, dof / 2)
    return math.sqrt(low) / TOO_WIDE, math.sqrt(high) * TOO_NARROW


def follows_data_check(summary: dict[str, float]) -> Check:
    """A fit errs towards its own data's scatter. A fixed guess does not, however good it is.

    For an estimate that is independent of the data, the "gain" in ln L over the truth has the mean
    "gain_if_blind" = -KL, and the "gain_variance" 2 KL times the bins' inflation. For a fit of the
    data it is zero or more. `summary` holds those three, each of which adds up over segments.
    """
    id, question = "accuracy.follows_data", "Does the posterior depend on these data?"
    if "gain" not in summary:
        return not_applicable(id, question, "Only a posterior made from these data is asked.")
    kl, gain = -summary["gain_if_blind"], summary["gain"]
    if not math.isfinite(kl):
        detail = "An indefinite estimate has no likelihood."
        return Check(id, question, "inconclusive", detail=detail)
    spread = math.sqrt(max(summary["gain_variance"], 1e-9))
    limit = min(FOLLOWS, kl / spread - BELOW_TRUTH)
    if limit < 0:
        return not_applicable(id, question, f"At {kl:.1f} nats from the truth, it cannot be told.")
    return bounded(
        id,
        question,
        (gain + kl) / spread,
        limit,
        at_least=True,
        unit="sigma",
        measured=Measurement("ln L over the truth's", gain, (limit * spread - kl, None)),
        detail=f"An estimate that ignored the data would get {-kl:,.0f}.",
        basis=f"to fail, ln L must be within {FOLLOWS:g} sigma of what ignoring the data gives, "
        f"and {BELOW_TRUTH:g} sigma below the truth's.",
        causes="A cached or fixed result, a sampler that sees only the prior, or a bias far above "
        "the scatter.",
    )

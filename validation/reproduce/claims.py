"""What the paper says, against what we measure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lisa_noise.akima.model import akima_of
from lisa_noise.basis import rotate_spectrum
from lisa_noise.constants import AET, DAY, XYZ
from lisa_noise.linalg.matrices import coherency, definite, psds
from simulate.truth import Truth
from validation.checks import blocked as blocked_checks
from validation.checks import scores
from validation.checks.comparison import KS_LEVEL, ScoredFit
from validation.data.dataset import Dataset
from validation.estimators.welch import welch

NULL_LIMITS = (0.3, 0.05, 0.3)  # [%]: the paper's errors at 30, 60 and 90 mHz
PRIOR_DRAWS = 1000


@dataclass(frozen=True)
class Claim:
    """One statement of the paper, with what it says and what we find."""

    id: str
    text: str
    paper: str
    ours: str
    rule: str  # when it holds
    holds: bool | np.bool | None  # None: left open

    def __post_init__(self) -> None:
        object.__setattr__(self, "holds", None if self.holds is None else bool(self.holds))


def about_fits(pairs: Sequence[tuple[ScoredFit, ScoredFit]], matrix: ScoredFit) -> list[Claim]:
    """From the blocked and full fits.

    Nulls and R-hat are the worst segment's, the rest the first's.
    """
    blocked, full = pairs[0]
    return [
        *_nulls(pairs),
        *_convergence(pairs),
        _whitening(blocked),
        _welch(blocked),
        _tails(blocked),
        _psds_closer(blocked, full),
        Claim(
            "blocked_better",
            "The blocked matrix, CSDs included, is closer than the full one",
            "by eye, with the full fit unconverged",
            f"KL {blocked.kl:,.0f} against {full.kl:,.0f} nats (matrix model: {matrix.kl:,.0f})",
            "The blocked fit has the smaller KL from the truth, its indefinite bins left out.",
            blocked.kl < full.kl,
        ),
        _widths(blocked, full),
        Claim(
            "indefinite",
            "The blocked fit need not be positive definite",
            "not enforced",
            f"indefinite in {100 * blocked.indefinite.mean():.1f}% of bins",
            "It is indefinite in some bin.",
            blocked.indefinite.any(),
        ),
    ]


def _nulls(pairs: Sequence[tuple[ScoredFit, ScoredFit]]) -> list[Claim]:
    blocked, full = (np.max([pair[k].null_errors for pair in pairs], axis=0) for k in (0, 1))
    rule = "The worst of X, Y and Z is within the paper's figure."
    found = [
        Claim(
            f"null_{k}",
            f"The blocked fit finds the {30 * k} mHz null",
            f"{limit}%",
            f"{error:.3f}%",
            rule,
            error <= limit,
        )
        for k, (error, limit) in enumerate(zip(blocked, NULL_LIMITS, strict=False), 1)
    ]
    return [
        *found,
        Claim(
            "nulls_full",
            "The full fit finds every null",
            "1%",
            f"{full.max():.3f}%",
            rule,
            full.max() <= 1,
        ),
    ]


def _convergence(pairs: Sequence[tuple[ScoredFit, ScoredFit]]) -> list[Claim]:
    def converges(k: int, id: str, text: str, paper: str, rule: str) -> Claim:
        found = [pair[k].fit.diagnostics for pair in pairs]
        rhat, ess = (
            np.max([each.max_rhat for each in found]),
            np.min([each.min_ess for each in found]),
        )
        if math.isnan(rhat):
            return Claim(id, text, paper, "no chains", rule, None)
        # That our sampler has not converged does not show that none can.
        holds = all(each.converged for each in found) or (None if k else False)
        return Claim(id, text, paper, f"R-hat {rhat:.3f}, ESS {ess:,.0f}", rule, holds)

    full = pairs[0][1].fit
    theta = np.random.default_rng(0).standard_normal((PRIOR_DRAWS, full.theta.shape[1]))
    f = np.geomspace(full.fmin, full.fmax, 100)
    usable = sum(definite(akima_of(full.model).evaluate(one, f).joined()).all() for one in theta)
    return [
        converges(
            0,
            "blocked_converges",
            "Eryn converges under the blocked likelihood",
            "yes",
            "R-hat and ESS of every parameter of all six blocks meet Eryn's targets, from near "
            "the mode.",
        ),
        Claim(
            "prior_start",
            "Walkers from the prior learn little from the full likelihood",
            "every swap accepted",
            f"{usable} of {PRIOR_DRAWS:,} prior draws are positive definite",
            "Under 1% of prior draws have a likelihood above zero. The others tie, so their "
            "swaps are all accepted.",
            usable < 0.01 * PRIOR_DRAWS,
        ),
        converges(
            1,
            "full_converges",
            f"Another sampler can converge all {theta.shape[1]} parameters",
            "expected, not reached",
            "R-hat is at most 1.05 and ESS at least 100 on ln L, the nulls and the spectra, by "
            "NUTS from the mode.",
        ),
    ]


def _whitening(entry: ScoredFit) -> Claim:
    variances = np.mean(np.abs(entry.whitened) ** 2, axis=0)
    return Claim(
        "whitening",
        "The blocked PSDs whiten the data to a unit normal",
        "by eye",
        f"variance {variances.min():.3f} to {variances.max():.3f}; normality p = "
        f"{entry.normality:.1g}",
        "A Kolmogorov-Smirnov test of each channel passes at 1%.",
        entry.normality >= KS_LEVEL,
    )


def _welch(entry: ScoredFit) -> Claim:
    f = entry.dataset.data.f
    index = scores.band_index(f, scores.bands(f, 2**0.5, least=300))
    ours, theirs = (
        np.array([np.bincount(index, channel) for channel in psds(spectrum).T])
        for spectrum in (entry.spectrum, welch(entry.dataset.series).spectrum(f))
    )
    apart = 100 * np.abs(ours / theirs - 1)
    return Claim(
        "welch",
        "The blocked PSDs agree with Welch's",
        "by eye",
        f"apart by {np.median(apart):.1f}% in the median band, and {apart.max():.0f}% at most",
        "Their power in half octaves of at least 300 bins differs by at most 5% in the median, "
        "and 25% at most.",
        np.median(apart) <= 5 and apart.max() <= 25,
    )


def _psds_closer(blocked: ScoredFit, full: ScoredFit) -> Claim:
    truth = blocked.dataset.true_spectrum
    assert truth is not None
    ours, theirs = (
        scores.kl(entry.spectrum * np.eye(3), truth * np.eye(3)) for entry in (blocked, full)
    )
    return Claim(
        "blocked_psds",
        "The blocked PSDs are closer to the data than the full ones",
        "by eye, with the full fit unconverged",
        f"KL {ours:,.0f} against {theirs:,.0f} nats",
        "The blocked fit has the smaller KL from the truth, on the three PSDs alone.",
        ours < theirs,
    )


def _tails(entry: ScoredFit) -> Claim:
    dataset = entry.dataset
    assert dataset.nulls and dataset.true_spectrum is not None
    distance = np.abs(dataset.data.f / min(null.frequency for null in dataset.nulls) - 1)
    flanks = (distance > 0.05) & (distance < 0.15)
    ratio = np.mean(psds(entry.spectrum[flanks]) / psds(dataset.true_spectrum[flanks]))
    return Claim(
        "tails",
        "The blocked fit is too high on the flanks of the 30 mHz null",
        "slightly",
        f"{ratio:.3f} times the truth",
        "From 5% to 15% away from the null, the PSDs average over 1.01 times the truth.",
        ratio > 1.01,
    )


def _widths(blocked: ScoredFit, full: ScoredFit) -> Claim:
    f = np.geomspace(blocked.fit.fmin, blocked.fit.fmax, 200)
    rows, columns = np.triu_indices(3, 1)
    widths = [entry.fit.draws(f, 200)[..., rows, columns].std(axis=0) for entry in (blocked, full)]
    ratio, sampled = np.median(widths[1] / widths[0]), not math.isnan(full.fit.diagnostics.max_rhat)
    return Claim(
        "csd_widths",
        "The full fit has the larger uncertainties on the CSDs",
        "by eye, with the full fit unconverged",
        f"{ratio:.2f} times the blocked fit's" if sampled else "no chains",
        "The ratio of their standard deviations is above 1, in the median over ln f. Open unless "
        "both have converged.",
        ratio > 1 if sampled and full.fit.diagnostics.converged else None,
    )


def about_data(dataset: Dataset, truth: Truth) -> list[Claim]:
    """Those that need no fit."""
    assert dataset.true_spectrum is not None
    f, xyz = dataset.data.f, dataset.true_spectrum
    aet, low = rotate_spectrum(xyz, XYZ, AET), f < 1e-3
    gaps = [blocked_checks.gap(spectrum, spectrum) for spectrum in (xyz, aet)]
    coherences = np.abs(coherency(aet) - np.eye(3)).max(axis=(1, 2))
    one_pair, closed_form = blocked_checks.theory_checks()
    t = truth.response.t0 + np.arange(0, truth.response.duration / DAY + 1e-9) * DAY
    arms, lag = truth.response.light_travel_times(t), min(7, len(t) - 1)
    drift = 100 * np.abs(arms[lag:] / arms[:-lag] - 1).max()
    return [
        Claim(
            "one_pair",
            "Blocked and full likelihoods agree if at most one pair is coherent",
            "exactly",
            f"within {one_pair.value:.0e} nats",
            "They agree to rounding on 300 random matrices.",
            one_pair.status == "pass",
        ),
        Claim(
            "xyz_gap",
            "They diverge for X, Y and Z, and more as the coherency grows",
            "yes",
            f"by {gaps[0][low].mean():.1f} nats a bin below 1 mHz, and {gaps[0][~low].mean():.2f} "
            "above",
            "The gap follows its closed form, and at the truth is larger below 1 mHz, where the "
            "coherency is.",
            closed_form.status == "pass" and gaps[0][low].mean() > gaps[0][~low].mean() > 0,
        ),
        Claim(
            "aet_low",
            "A, E and T are nearly uncorrelated: below 1 mHz",
            "small coherences",
            f"|coherency| {np.median(coherences[low]):.2f} in the median bin, up to "
            f"{coherences[low].max():.2f}",
            "The largest true |coherency| of the three pairs is under 0.1 in the median bin.",
            np.median(coherences[low]) < 0.1,
        ),
        Claim(
            "aet_high",
            "A, E and T are nearly uncorrelated: above 1 mHz",
            "small coherences",
            f"|coherency| {np.median(coherences[~low]):.2f} in the median bin, up to "
            f"{coherences[~low].max():.2f}",
            "The same. The largest values are in the nulls.",
            np.median(coherences[~low]) < 0.1,
        ),
        Claim(
            "aet_gap",
            "The blocked likelihood holds for A, E and T",
            "yes",
            f"{gaps[1].sum():,.0f} nats from the full one (X, Y and Z: {gaps[0].sum():,.0f})",
            "At the truth, it differs from the full one by under 81 nats: half a nat for each of "
            "the 162 parameters.",
            abs(gaps[1].sum()) < 81,
        ),
        Claim(
            "arms",
            "The arms change little in a week",
            "under 0.25%",
            f"{drift:.3f}% at most in {lag} days",
            "No light travel time changes by more, in any week of this record.",
            drift < 0.25 if lag == 7 else None,
        ),
    ]

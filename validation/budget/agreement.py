"""Do the agnostic and the physical fit agree? That needs no truth."""

import numpy as np

import lisa_noise
from lisa_noise.basis import rotate_spectrum
from validation.budget.fitting import is_physical, quick_fit
from validation.check import Check, bounded, not_applicable
from validation.checks import scores
from validation.checks.judge import FEATURE_BINS, Judgement

ID, QUESTION = "budget.agreement", "Do the agnostic and the physical fit agree?"
CAUSES = (
    "The estimate is too stiff or too noisy, or the data hold something that the instrument model "
    "cannot describe. Wrong light travel times do that too."
)


def agreement_check(judgement: Judgement, physical: lisa_noise.Fit | None) -> Check:
    """Compare the estimate of `judgement` with the `physical` fit of the same data.

    The physical fit stands in for the truth, so the limit is that of the KL divergence. It can fail
    the run only if it also fits the data better. An estimate that is itself physical is compared
    with the matrix model, and a difference is then a finding.
    """
    dataset, inspected, limit = judgement.dataset, judgement.inspected, judgement.limits.kl
    assert dataset is not None and limit is not None
    if inspected is None or physical is None or not dataset.fitted:
        return not_applicable(ID, QUESTION, "It needs both kinds of fit, made from these data.")
    data, both_physical = judgement.data, is_physical(judgement.estimate)
    other = quick_fit(dataset.conditioned) if both_physical else physical
    convention = getattr(getattr(judgement.estimate, "settings", None), "aet_convention", None)
    reference = rotate_spectrum(other.spectrum(data.f), other.channels, data.channels, convention)
    # Each fit has its own noisy estimate of every line.
    used = judgement.whitened["fitted"][None].intact.copy()
    for line in (*inspected.lines, *(one.frequency for one in other.lines)):
        used &= np.abs(data.f - line) > FEATURE_BINS * data.df
    f, d = data.f[used], data.d[:, used]
    estimate, reference = inspected.spectrum[used], reference[used]
    divergence = scores.divergence(estimate, reference)
    if not used.any() or np.isnan(divergence).any():
        return not_applicable(ID, QUESTION, "One of the two is not positive definite.")
    gain = scores.log_likelihood(reference, d) - scores.log_likelihood(estimate, d)
    bands = scores.bands(f)
    worst = np.argmax(np.bincount(scores.band_index(f, bands), divergence, len(bands)))
    name = "matrix model" if both_physical else "instrument model"
    return bounded(
        ID,
        QUESTION,
        divergence.sum(),
        limit,
        unit="nats",
        basis="the limit on the KL divergence from the truth, for which the other fit stands in.",
        detail=f"The {name} fits the data {'better' if gain > 0 else 'worse'} than the estimate, "
        f"by {abs(gain):,.0f} nats.",
        causes=CAUSES,
        band=bands[worst],
        required=bool(gain > 0 and not both_physical and other.diagnostics.converged),
    )

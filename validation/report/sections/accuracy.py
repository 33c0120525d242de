"""The accuracy checks, with what the error costs, and scores by band beside Welch's."""

from collections.abc import Sequence

import numpy as np

from lisa_noise.linalg.matrices import smallest_eigenvalue
from validation.check import Check
from validation.checks import scores
from validation.checks.costs import Cost
from validation.checks.inspection import Inspected
from validation.checks.judge import Judgement
from validation.content import Curve, Figure, Panel, Section, Table
from validation.report.sections.spectrum import BLUE, ESTIMATE, band_curves, strip_limits
from validation.wording import band_name, frequency_unit

TEXT = (
    "KL is the Whittle log-likelihood that an analysis loses by taking the estimate E for the "
    "truth S: the sum over Fourier bins of tr(E⁻¹S) - ln det(E⁻¹S) - p. It sees the nulls and the "
    "quietest combination of the channels, which a plot of the PSDs hides."
)
COSTS = (
    "For an analysis that takes this estimate for the true noise. Each source is averaged over the "
    "sky. The factor is the true scatter of a fitted amplitude over its error bar."
)
CAPTION = (
    "Where the score comes from, with its limit dotted; and the power of the quietest combination "
    "of channels."
)
SMALLEST_KL = 0.01  # on the logarithmic axis [nats]


def accuracy_section(
    checks: tuple[Check, ...],
    shown: Judgement,
    welch: np.ndarray | None,
    costs: Sequence[Cost],
    headline: bool,
) -> Section:
    """With `headline`, the scores over the whole band are in the terminal and the summary too."""
    assert shown.dataset is not None
    f, truth, inspected = shown.dataset.data.f, shown.dataset.true_spectrum, shown.inspected
    if truth is None or inspected is None or shown.divergence is None:
        return Section("Accuracy", checks=checks)
    spectra, divergences = {ESTIMATE: inspected.spectrum}, {ESTIMATE: shown.divergence}
    if welch is not None:
        spectra["Welch"], divergences["Welch"] = welch, scores.divergence(welch, truth)

    name, unit = frequency_unit(f[-1])
    x, label = f[inspected.grid] / unit, f"Frequency [{name}]"
    sums = tuple(
        Curve(who, x, np.nancumsum(values)[inspected.grid].clip(SMALLEST_KL))
        for who, values in divergences.items()
    )
    limit = tuple(kl for kl in [shown.limits.kl] if kl and np.isfinite(kl))
    panels = (
        Panel(sums, "KL up to each frequency", label, "KL [nats]", True, True, hlines=limit),
        _eigenvalue_panel(x, label, inspected, truth),
    )
    by_band = _by_band(f, truth, inspected, spectra, divergences)
    tables = [_costs(costs)] if costs else []
    if headline:
        columns, totals = by_band.columns[1:], by_band.rows[-1][1:]
        tables.insert(0, Table("Scores against the truth", columns, (totals,), summary=True))
    figure = Figure(CAPTION, panels, 2, "accuracy.kl")
    return Section("Accuracy", TEXT, checks, (*tables, by_band), (figure,))


def _costs(costs: Sequence[Cost]) -> Table:
    def row(cost: Cost) -> tuple[str | None, ...]:
        factor = cost.error_bar_factor
        if np.isnan(factor):
            return cost.source, None, "indefinite"
        words = (
            f"{factor:.3f} times too small" if factor > 1 else f"{1 / factor:.3f} times too large"
        )
        return cost.source, f"{cost.snr_error:+.2%}", words

    columns = ("Source", "Error of its SNR", "Its error bars are")
    return Table("What the error costs", columns, tuple(map(row, costs)), COSTS, summary=True)


def _eigenvalue_panel(x: np.ndarray, label: str, inspected: Inspected, truth: np.ndarray) -> Panel:
    true = smallest_eigenvalue(truth[inspected.grid])
    ratio = smallest_eigenvalue(inspected.spectrum[inspected.grid]) / true
    draws = None if inspected.draws is None else smallest_eigenvalue(inspected.draws) / true
    curves = (*band_curves(x, draws), Curve(ESTIMATE, x, ratio, colour=BLUE))
    limits = strip_limits(1.5 * (np.concatenate([curve.y for curve in curves]) - 1), 1.0)
    return Panel(
        curves,
        "Smallest eigenvalue",
        label,
        "Ratio to the truth",
        xlog=True,
        ylim=limits,
        hlines=(1.0,),
    )


def _nats(kl: float) -> float | str:
    return "indefinite" if np.isnan(kl) else round(float(kl), 1)


def _by_band(
    f: np.ndarray,
    truth: np.ndarray,
    inspected: Inspected,
    spectra: dict[str, np.ndarray],
    kl: dict[str, np.ndarray],
) -> Table:
    grid = inspected.grid[inspected.even]
    covered = (
        {}
        if inspected.draws is None
        else scores.coverage(inspected.draws[:, inspected.even], truth[grid])
    )
    edges = scores.bands(f)
    index = scores.band_index(f, edges)
    rows = []
    for name, inside in [
        *((band_name(band), index == i) for i, band in enumerate(edges)),
        ("All", index >= 0),
    ]:
        row: list = [name, *(_nats(values[inside].sum()) for values in kl.values())]
        row += [
            f"{scores.riae(spectrum[inside], truth[inside]):.2%}" for spectrum in spectra.values()
        ]
        row += [
            f"{share[inside[grid]].mean():.0%}" if inside[grid].any() else None
            for share in covered.values()
        ]
        rows.append(tuple(row))
    columns = ["Band", *(f"KL of {who}" for who in kl), *(f"RIAE of {who}" for who in spectra)]
    columns += [f"90% cover: {name.removeprefix('smallest ')}" for name in covered]
    note = "KL is in nats."
    if covered:
        note += (
            " Cover is the share of the truth inside the 90% bands. In one run and one decade it "
            "rests on a few degrees of freedom, and scatters widely."
        )
    return Table("Scores by band", tuple(columns), tuple(rows), note)

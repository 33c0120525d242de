"""The accuracy checks, with scores by band and Welch's beside them."""

import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.linalg.matrices import smallest_eigenvalue
from validation.check import Check
from validation.checks import scores
from validation.checks.accuracy import riae_check
from validation.checks.inspection import Inspected
from validation.checks.judge import Judgement
from validation.content import Curve, Figure, Panel, Section, Table
from validation.data.dataset import Dataset
from validation.estimators.welch import welch
from validation.report.sections.spectrum import BLUE, ESTIMATE, band_curves, strip_limits
from validation.wording import band_name, frequency_unit

TEXT = (
    "KL is the Whittle log-likelihood that an analysis loses by taking the estimate for the truth: the sum over "
    "Fourier bins of tr(E⁻¹S) - ln det(E⁻¹S) - p. It sees the nulls and the quietest combination of the channels, "
    "which a plot of the PSDs hides."
)


def accuracy_section(
    checks: tuple[Check, ...], evidence: Dataset, judgement: Judgement, headline: bool
) -> Section:
    f, truth, inspected = evidence.data.f, evidence.true_spectrum, judgement.inspected
    if truth is None or inspected is None or judgement.divergence is None:
        return Section("Accuracy", checks=checks)
    spectra, divergences = {ESTIMATE: inspected.spectrum}, {ESTIMATE: judgement.divergence}
    try:
        spectra["Welch"] = welch(evidence.series).spectrum(f)
    except InputError:  # gaps have left it too few segments
        pass
    else:
        divergences["Welch"] = scores.divergence(spectra["Welch"], truth)
        checks += (riae_check(judgement.scores["riae"], scores.riae(spectra["Welch"], truth)),)

    name, unit = frequency_unit(f[-1])
    x, label = f[inspected.grid] / unit, f"Frequency [{name}]"
    colours = {ESTIMATE: BLUE, "Welch": None}
    sums = [
        Curve(who, x, np.nancumsum(values)[inspected.grid].clip(1e-2), colour=colours[who])
        for who, values in divergences.items()
    ]
    limits = (
        (judgement.limits.kl,) if judgement.limits.kl and np.isfinite(judgement.limits.kl) else ()
    )
    panels = (
        Panel(tuple(sums), "KL up to each frequency", label, "[nats]", True, True, hlines=limits),
        _eigenvalue_panel(x, label, inspected, truth),
    )
    caption = "Where the score comes from, with its limit dotted; and the power of the quietest combination of channels."
    table = _by_band(f, truth, inspected, spectra, divergences)
    return Section(
        "Accuracy",
        TEXT,
        checks,
        (_headline(table), table) if headline else (table,),
        (Figure(caption, panels, 2, "accuracy.kl"),),
    )


def _headline(by_band: Table) -> Table:
    """The last row of the scores by band, for the first screen."""
    return Table(
        "Scores against the truth", by_band.columns[1:], (by_band.rows[-1][1:],), summary=True
    )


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
    note = "KL is in nats. Cover is the share of the truth inside the 90% bands: in one run and one decade it rests on "
    note += "a few degrees of freedom, and scatters widely."
    return Table(
        "Scores by band", tuple(columns), tuple(rows), note if covered else "KL is in nats."
    )

"""The report's sections on the fit: its distance from the truth, and whether its error bars hold."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from validation import wording
from validation.calibration.rates import by_kind
from validation.calibration.records import Realisation
from validation.check import Band, Check, bounded, share_budget, tested
from validation.checks import significance
from validation.content import Curve, Figure, Panel, Section, Table

COVERAGE_MARGIN = 0.03  # a 90% band should cover 87% to 93%
PULL_MARGIN = 0.15
RANKS = 100

type Row = tuple[str | int | float | None, ...]


def _mean(values: Sequence[float]) -> tuple[float, float]:
    """With its standard error, from the scatter between runs; NaN for a single run."""
    error = np.std(values, ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return float(np.mean(values)), float(error)


def _plus_minus(value: float, error: float, digits: int) -> str:
    return f"{value:.{digits}f}" + (
        "" if math.isnan(error) else f" \N{PLUS-MINUS SIGN} {error:.{digits}f}"
    )


def accuracy(realisations: Sequence[Realisation]) -> Section:
    rows: list[Row] = []
    curves = []
    for kind, group in by_kind(realisations).items():
        kl = np.array([math.inf if each.kl is None else each.kl for each in group])
        rows.append(
            (
                kind,
                len(group),
                *(round(float(x), 1) for x in np.quantile(kl, [0.5, 0.9, 1], method="higher")),
            )
        )
        curves.append(Curve(kind, np.array([each.start_day for each in group]), kl, "markers"))
    table = Table(
        "KL from the truth [nats]",
        ("Data, sampler", "Runs", "Median", "90%", "Worst"),
        tuple(rows),
        summary=True,
    )
    panel = Panel(tuple(curves), xlabel="start day", ylabel="KL [nats]")
    return Section(
        "Accuracy",
        tables=(table,),
        figures=(Figure("Each run's KL against its epoch.", (panel,), 1),),
    )


def coverage(realisations: Sequence[Realisation]) -> Section:
    rows, worst = [], (0.0, "")
    panels: dict[str, dict[str, list[tuple[float, float, float]]]] = {}
    for kind, group in by_kind(realisations).items():
        cells: dict[tuple[str, Band], dict[float, list[float]]] = {}
        for item in (item for each in group for item in each.coverage):
            cells.setdefault((item.quantity, item.band), {}).setdefault(item.level, []).append(
                100 * item.share
            )
        for (quantity, band), levels in cells.items():
            rows.append(
                (
                    kind,
                    quantity,
                    wording.band_name(band),
                    *(_plus_minus(*_mean(levels[x]), 1) for x in (0.5, 0.9)),
                )
            )
            mean, error = _mean(levels[0.9])
            worst = max(
                worst, (abs(mean - 90), f"{quantity}, {rows[-1][2]} ({kind}): {rows[-1][4]}%.")
            )
            panels.setdefault(quantity, {}).setdefault(kind, []).append(
                (math.sqrt(band[0] * band[1]), mean, error)
            )
    check = bounded(
        "coverage.bands",
        "Do the 90% bands cover 87% to 93% of the truth in every decade?",
        worst[0] if rows else math.nan,
        100 * COVERAGE_MARGIN,
        unit="points from 90%",
        detail=f"Furthest: {worst[1]}",
        basis="the project's target. It takes hundreds of runs to measure the lowest decade to a point.",
        causes="A prior that is too tight, or penalty weights whose own uncertainty is left out.",
        required=False,
    )
    columns = ("Data, sampler", "Quantity", "Band", "50% bands [%]", "90% bands [%]")
    table = Table(
        "Coverage", columns, tuple(rows), "Mean over runs, with its standard error.", summary=True
    )
    figure = Figure(
        "Coverage of the 90% bands by decade, with standard errors.",
        tuple(_coverage_panel(*item) for item in panels.items()),
    )
    return Section(
        "Coverage", checks=(check,), tables=(table,), figures=(figure,) if panels else ()
    )


def _coverage_panel(quantity: str, kinds: dict[str, list[tuple[float, float, float]]]) -> Panel:
    curves = []
    for i, (kind, points) in enumerate(kinds.items()):
        f, mean, error = np.nan_to_num(points).T
        curves.append(Curve(kind, f * 1.15**i, mean - error, "errorbars", mean + error))
    return Panel(
        tuple(curves), quantity, "frequency [Hz]", "covered [%]", xlog=True, hlines=(87, 93)
    )


def null_pulls(realisations: Sequence[Realisation]) -> Section:
    rows: list[Row] = []
    curves, worst = [], (0.0, "")
    edges = np.linspace(-5, 5, 21)
    for kind, group in by_kind(realisations).items():
        for number in sorted({null.number for each in group for null in each.nulls}):
            runs = [
                found
                for each in group
                if (found := [null for null in each.nulls if null.number == number])
            ]
            errors = np.array([null.error for run in runs for null in run])
            pulls = [np.array([null.error / null.sigma for null in run]) for run in runs]
            square, error = _mean([float(np.mean(run**2)) for run in pulls])
            rms, everything = math.sqrt(square), np.concatenate(pulls)
            sizes = (
                float(f"{100 * x:.2g}") for x in (np.sqrt(np.mean(errors**2)), np.abs(errors).max())
            )
            rows.append(
                (
                    kind,
                    number,
                    *sizes,
                    round(float(everything.mean()), 2),
                    _plus_minus(rms, error / (2 * rms), 2),
                )
            )
            worst = max(worst, (abs(rms - 1), f"null {number} ({kind}): {rows[-1][-1]}."))
        if pooled := [null.error / null.sigma for each in group for null in each.nulls]:
            density = np.histogram(np.clip(pooled, -5, 5), edges, density=True)[0]
            curves.append(Curve(kind, (edges[1:] + edges[:-1]) / 2, density, "steps"))
    check = bounded(
        "nulls.pulls",
        "Are the errors of the null frequencies as large as the fit says?",
        worst[0],
        PULL_MARGIN,
        unit="from 1",
        detail=f"Furthest rms pull: {worst[1]}",
        basis="the project's target of 0.85 to 1.15.",
        causes="Bins near a drifting null are correlated. Unequal link noises move a PSD's minimum.",
        required=False,
    )
    x = np.linspace(-5, 5, 101)
    normal = Curve("unit normal", x, np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi), "dashed")
    figure = Figure(
        "Error over quoted sigma, for all nulls.",
        (Panel((*curves, normal), xlabel="pull", ylabel="density"),),
        1,
    )
    columns = ("Data, sampler", "Null", "rms error [%]", "Worst [%]", "Mean pull", "rms pull")
    table = Table(
        "Null frequencies", columns, tuple(rows), "All three channels together.", summary=True
    )
    return Section("Null frequencies", checks=(check,), tables=(table,), figures=(figure,))


def uniformity(id: str, question: str, ranks: Sequence[int]) -> Check:
    """Neyman's smooth test: a biased posterior tilts the ranks, and one of the wrong width bends them."""
    levels = (np.arange(RANKS) + 0.5) / RANKS * 2 - 1
    terms = np.polynomial.legendre.legvander(levels, 2)[:, 1:]
    terms = (terms - terms.mean(axis=0)) / terms.std(axis=0)
    tilt, bend = terms[list(ranks)].sum(axis=0) / math.sqrt(len(ranks))
    return tested(
        id,
        question,
        float(significance.chi_squared_sigmas(tilt**2 + bend**2, 2)),
        detail=f"Over {len(ranks)} replicates the ranks tilt by {tilt:+.1f} sigma and bend by {bend:+.1f} "
        "(upwards if the posterior is too narrow).",
        basis="a share of a 1% false-alarm budget (Holm).",
        causes="A sampler that misses part of the posterior. Laplace's Gaussian is expected to, where that is not one.",
    )


def ranks(realisations: Sequence[Realisation]) -> Section:
    """By sampler. Only NUTS and Eryn claim to be exact, so Laplace's failures are findings."""
    found: dict[tuple[str, str], list[int]] = {}
    for each in realisations:
        for quantity, rank in each.ranks.items():
            found.setdefault((each.sampler, quantity), []).append(rank)
    checks, rows = [], []
    panels: dict[str, list[Curve]] = {}
    for (sampler, quantity), values in found.items():
        id = f"ranks.{sampler}.{quantity.replace(' ', '_').replace('-', '_')}"
        check = uniformity(
            id, f"Is the truth's rank uniform for the {quantity}, under {sampler}?", values
        )
        checks.append(replace(check, required=sampler != "laplace"))
        counts = np.bincount(np.array(values) * 10 // RANKS, minlength=10)
        inside = f"{np.mean([5 <= rank < 95 for rank in values]):.0%}"
        rows.append(
            (
                sampler,
                quantity,
                len(values),
                round(float(np.mean(values)), 1),
                inside,
                float(f"{check.p_value:.2g}"),
            )
        )
        panels.setdefault(quantity, []).append(
            Curve(sampler, np.arange(5.0, RANKS, 10), 10 * counts / len(values), "steps")
        )
    columns = ("Sampler", "Quantity", "Replicates", "Mean rank (49.5)", "Ranks 5 to 94 (90%)", "p")
    table = Table(
        "Simulation-based calibration",
        columns,
        tuple(rows),
        "What a right posterior gives is in brackets.",
        summary=True,
    )
    histograms = tuple(
        Panel(tuple(curves), name, "rank", "density", hlines=(1,))
        for name, curves in panels.items()
    )
    text = (
        "Each run's fitted model is frozen, with its knots, nulls and penalty weights, and given a proper prior. "
        "Parameters are drawn from that prior and binned data from the likelihood; the truth is then ranked among 99 "
        "posterior draws. A posterior that ignored its data would pass on all but the log-likelihood."
    )
    figure = Figure("Ranks of the truth: flat if the posterior is right.", histograms)
    return Section(
        "Simulation-based calibration", text, tuple(share_budget(checks)), (table,), (figure,)
    )

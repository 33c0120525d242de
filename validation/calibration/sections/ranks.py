"""Whether the truth's ranks in simulation-based calibration are uniform."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from validation.calibration.records import RANKS, Realisation
from validation.calibration.sections.common import ERROR_RATE, Row
from validation.calibration.statistics import tilt_and_bend
from validation.check import Check, share_budget, tested
from validation.checks import significance
from validation.content import Curve, Figure, Panel, Section, Table

HISTOGRAM_BINS = 10
TEXT = (
    "Each run's fitted model is frozen, with its knots, nulls and penalty weights, and given a "
    "proper prior. Parameters are drawn from that prior and binned data from the likelihood; the "
    f"truth is then ranked among {RANKS - 1} posterior draws. A posterior that ignored its data "
    "would pass on all but the log-likelihood."
)


def section(realisations: Sequence[Realisation]) -> Section:
    """A test, a row and a histogram for each sampler and quantity."""
    found: dict[tuple[str, str], list[int]] = defaultdict(list)
    for each in realisations:
        for quantity, rank in each.ranks.items():
            found[each.sampler, quantity].append(rank)

    checks = []
    rows: list[Row] = []
    curves: dict[str, list[Curve]] = defaultdict(list)
    for (sampler, quantity), ranks in found.items():
        check = uniformity(sampler, quantity, ranks)
        checks.append(check)
        inside = np.mean([5 <= rank < 95 for rank in ranks])
        numbers = f"{np.mean(ranks):.1f}", f"{inside:.0%}", f"{check.p_value:.2g}"
        rows.append((sampler, quantity, len(ranks), *numbers))
        counts, edges = np.histogram(ranks, HISTOGRAM_BINS, (0, RANKS))
        centres = (edges[1:] + edges[:-1]) / 2
        curves[quantity].append(Curve(sampler, centres, counts / counts.mean(), "steps"))

    title = "Simulation-based calibration"
    columns = ("Sampler", "Quantity", "Replicates", "Mean rank (49.5)", "Ranks 5 to 94 (90%)", "p")
    note = "What a right posterior gives is in brackets."
    table = Table(title, columns, tuple(rows), note, summary=True)
    panels = tuple(
        Panel(tuple(each), quantity, "rank", "density", hlines=(1,))
        for quantity, each in curves.items()
    )
    figure = Figure("Ranks of the truth: flat if the posterior is right.", panels)
    return Section(title, TEXT, tuple(share_budget(checks, ERROR_RATE)), (table,), (figure,))


def uniformity(sampler: str, quantity: str, ranks: Sequence[int]) -> Check:
    """The test of one quantity. Laplace does not claim to be exact, so its failure is a finding."""
    tilt, bend = tilt_and_bend(ranks, RANKS)
    return tested(
        f"ranks.{sampler}.{re.sub('[ -]', '_', quantity)}",
        f"Is the truth's rank uniform for the {quantity}, under {sampler}?",
        float(significance.chi_squared_sigmas(np.array(tilt**2 + bend**2), 2)),
        detail=f"Over {len(ranks)} replicates the ranks tilt by {tilt:+.1f} sigma and bend by "
        f"{bend:+.1f} (upwards if the posterior is too narrow).",
        basis=f"a share of a {ERROR_RATE:.0%} false-alarm budget (Holm).",
        causes="A sampler that misses part of the posterior. Laplace's Gaussian is expected to, "
        "where the posterior is not one.",
        required=sampler != "laplace",
    )

"""How much of the truth the credible bands hold."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from validation import wording
from validation.calibration.records import Realisation
from validation.calibration.sections.common import Row, cells_check, plus_minus
from validation.calibration.statistics import coverage_p_value, mean_and_error
from validation.check import Band
from validation.content import Curve, Figure, Panel, Section, Table

TARGET = (0.87, 0.93)  # what a 90% band must cover: the project's aim

type Shares = dict[float, list[float]]  # by the band's level, one share for each run
type Cells = dict[tuple[str, Band], dict[str, Shares]]  # by quantity and decade, then by kind


def section(realisations: Sequence[Realisation]) -> Section:
    """The coverage of each quantity in each decade, and the test that all meet the target."""
    cells: Cells = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for each in realisations:
        for item in each.coverage:
            cells[item.quantity, item.band][each.kind][item.level].append(item.share)
    kinds = list(dict.fromkeys(each.kind for each in realisations if each.coverage))

    p_values = {}
    rows: list[Row] = []
    for (quantity, band), by_kind in cells.items():
        decade = wording.band_name(band)
        texts = {kind: _cell(shares) for kind, shares in by_kind.items()}
        rows.append((quantity, decade, *map(texts.get, kinds)))
        for kind, shares in by_kind.items():
            covered = shares[0.9]
            name = f"{quantity}, {decade} ({kind}), {np.mean(covered):.1%} in {len(covered)} runs"
            p_values[name] = coverage_p_value(covered, *TARGET)

    check = cells_check(
        "coverage.bands",
        f"Do the 90% bands cover {TARGET[0]:.0%} to {TARGET[1]:.0%} of the truth in every decade?",
        p_values,
        "A prior that is too tight, or penalty weights whose own uncertainty is left out.",
    )
    note = (
        "The percentage of the truth inside the 90% bands, with its standard error, and in "
        "brackets that inside the 50% bands."
    )
    table = Table("Coverage", ("Quantity", "Band", *kinds), tuple(rows), note, summary=True)
    quantities = dict.fromkeys(quantity for quantity, _ in cells)
    panels = tuple(_panel(quantity, kinds, cells) for quantity in quantities)
    figure = Figure("Coverage of the 90% bands by decade, with standard errors.", panels)
    return Section("Coverage", checks=(check,), tables=(table,), figures=(figure,))


def _cell(shares: Shares) -> str:
    mean, error = mean_and_error(shares[0.9])
    return f"{plus_minus(100 * mean, 100 * error, 1)} ({100 * np.mean(shares[0.5]):.1f})"


def _panel(quantity: str, kinds: Sequence[str], cells: Cells) -> Panel:
    curves = []
    for index, kind in enumerate(kinds):
        points = [
            (math.sqrt(band[0] * band[1]), *mean_and_error(by_kind[kind][0.9]))
            for (name, band), by_kind in cells.items()
            if name == quantity and kind in by_kind
        ]
        f, mean, error = np.nan_to_num(points).reshape(-1, 3).T
        side_by_side = f * 1.15**index
        low, high = 100 * (mean - error), 100 * (mean + error)
        curves.append(Curve(kind, side_by_side, low, "errorbars", high))
    limits = tuple(100 * share for share in TARGET)
    return Panel(tuple(curves), quantity, "frequency [Hz]", "covered [%]", xlog=True, hlines=limits)

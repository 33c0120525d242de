"""Whether the nulls are as precise as the fit says. A pull is an error over its sigma."""

import math
from collections.abc import Sequence

import numpy as np

from validation.calibration.records import Realisation
from validation.calibration.sections.common import KIND, Row, by_kind, cells_check, plus_minus
from validation.calibration.statistics import mean_and_error, pull_p_value
from validation.content import Curve, Figure, Panel, Section, Table

TARGET = (0.85, 1.15)  # of the rms pull: the project's aim
EDGES = np.linspace(-5, 5, 21)  # of the histogram of pulls


def section(realisations: Sequence[Realisation]) -> Section:
    """The errors and pulls of all nulls, and the test that the rms pull meets the target."""
    rows: list[Row] = []
    curves, p_values = [], {}
    for kind, group in by_kind([each for each in realisations if each.nulls]).items():
        percent = 100 * np.array([null.error for each in group for null in each.nulls])
        by_run = [np.array([null.error / null.sigma for null in each.nulls]) for each in group]
        pulls = np.concatenate(by_run)
        squares = [float(np.mean(run**2)) for run in by_run]
        square, error = mean_and_error(squares)
        rms = math.sqrt(square)
        rms_text = plus_minus(rms, error / (2 * rms) if rms else math.nan, 2)
        errors = f"{np.sqrt(np.mean(percent**2)):.2g}", f"{np.abs(percent).max():.2g}"
        rows.append((kind, len(group), *errors, f"{pulls.mean():.2f}", rms_text))
        p_values[f"{kind}, {rms_text} in {len(group)} runs"] = pull_p_value(squares, *TARGET)
        density, _ = np.histogram(np.clip(pulls, EDGES[0], EDGES[-1]), EDGES, density=True)
        curves.append(Curve(kind, (EDGES[1:] + EDGES[:-1]) / 2, density, "steps"))

    check = cells_check(
        "nulls.pulls",
        f"Are the nulls' errors {TARGET[0]} to {TARGET[1]} times as large as the fit says?",
        p_values,
        "Bins near a drifting null are correlated. Unequal link noises move a PSD's minimum.",
    )
    columns = (KIND, "Runs", "rms error (%)", "Worst (%)", "Mean pull", "rms pull")
    note = "All nulls of all channels together."
    table = Table("Null frequencies", columns, tuple(rows), note, summary=True)
    x = np.linspace(EDGES[0], EDGES[-1], 101)
    normal = Curve("unit normal", x, np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi), "dashed")
    panel = Panel((*curves, normal), xlabel="pull", ylabel="density")
    figure = Figure("Error over quoted sigma, for all nulls.", (panel,), 1)
    return Section("Null frequencies", checks=(check,), tables=(table,), figures=(figure,))

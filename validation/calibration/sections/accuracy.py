"""How far the estimates lie from their truths."""

import math
from collections.abc import Sequence

import numpy as np

from validation.calibration.records import Realisation
from validation.calibration.sections.common import KIND, Row, by_kind
from validation.content import Curve, Figure, Panel, Section, Table


def section(realisations: Sequence[Realisation]) -> Section:
    """The quantiles of the KL, and each run's KL against its epoch."""
    rows: list[Row] = []
    curves = []
    for kind, group in by_kind(realisations).items():
        kl = np.array([math.inf if each.kl is None else each.kl for each in group])
        quantiles = np.quantile(kl, [0.5, 0.9, 1], method="higher")
        rows.append((kind, len(group), *quantiles.round(1).tolist()))
        curves.append(Curve(kind, np.array([each.start_day for each in group]), kl, "markers"))
    columns = (KIND, "Runs", "Median", "90%", "Worst")
    note = "For a record of several weeks, this is the mean over its weeks."
    table = Table("KL from the truth, in nats", columns, tuple(rows), note, summary=True)
    panel = Panel(tuple(curves), xlabel="start day", ylabel="KL [nats]")
    figure = Figure("Each run's KL against its epoch.", (panel,), 1)
    return Section("Accuracy", tables=(table,), figures=(figure,))

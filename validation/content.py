"""What a report says, as plain data. It is stored as JSON, and drawn later."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from validation.check import Check


def _stored(values: np.ndarray) -> list[float | None]:
    """Seven digits resolve a Fourier bin of a year's data. JSON has no NaN."""
    return [
        float(f"{value:.7g}") if np.isfinite(value) else None
        for value in np.asarray(values, dtype=float)
    ]


type Values = Annotated[
    np.ndarray,
    PlainValidator(lambda values: np.array(values, dtype=float)),
    PlainSerializer(_stored),
]


@dataclass(frozen=True, eq=False)
class Curve:
    """One thing drawn in a panel. Keep it under about 2,000 points: a report has 5 MB."""

    label: str  # curves with one label share a colour and a legend entry; "" has no entry
    x: Values
    y: Values
    style: Literal["line", "dashed", "points", "markers", "steps", "band", "errorbars"] = "line"
    high: Values | None = None  # "band" and "errorbars" run from y to high
    colour: str | None = None  # any of matplotlib's; by default chosen from the label


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Values on a grid of cells, shown in colour."""

    x: Values  # the cells' edges
    y: Values
    values: Values  # ((len(y) - 1) * (len(x) - 1),): row by row, from the lowest y
    limits: tuple[float, float]  # of the colours, which diverge from zero if the first is negative
    label: str = ""


@dataclass(frozen=True, eq=False)
class Panel:
    """One pair of axes. Text is shown as it is written, without TeX."""

    curves: tuple[Curve, ...]
    title: str = ""
    xlabel: str = ""
    ylabel: str = ""
    xlog: bool = False
    ylog: bool = False
    xlim: tuple[float, float] | None = None
    ylim: tuple[float, float] | None = None
    hlines: tuple[float, ...] = ()
    vlines: tuple[float, ...] = ()
    strip: "Panel | None" = None  # a low panel under this one on the same x axis, for a ratio
    heatmap: Heatmap | None = None  # behind the curves


@dataclass(frozen=True, eq=False)
class Figure:
    """Panels in rows of `columns`, under one legend."""

    caption: str
    panels: tuple[Panel, ...]
    columns: int = 3
    topic: str = ""  # shown with the checks of this `Check.topic`, if the section has any
    main: bool = False  # shown on the report's first screen instead


@dataclass(frozen=True)
class Table:
    """Numbers are shown to four digits, and None as a dash."""

    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str | int | float | None, ...], ...]
    note: str = ""
    summary: bool = False  # also shown in the terminal and in summary.md


@dataclass(frozen=True, eq=False)
class Section:
    """A part of a report. Blank lines in `text` separate paragraphs."""

    title: str
    text: str = ""
    checks: tuple[Check, ...] = ()
    tables: tuple[Table, ...] = ()
    figures: tuple[Figure, ...] = ()

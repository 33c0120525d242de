"""Stored figures as SVG. The layout is fixed and labels are plain text, which saves seconds."""

import io
import math
import warnings
from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from validation.content import Curve, Figure, Heatmap, Panel

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a7a7a")
NAMED = {
    "data": "#a3a9b0",
    "periodogram": "#a3a9b0",
    "truth": "#111111",
    "welch": "#e69f00",
    "estimate": PALETTE[0],
}
LEFT, RIGHT, ABOVE, BELOW, LEGEND_ROW = 0.75, 0.15, 0.3, 0.5, 0.25  # around each panel [inch]
COLOUR_BAR = 0.8  # the room that it takes beside a panel [inch]
LEGEND_COLUMNS = 5
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lisa-noise",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "axes.edgecolor": "#777777",
    "axes.linewidth": 0.6,
    "path.simplify_threshold": 0.2,
}
LOOKS: dict[str, dict] = {
    "line": {},
    "dashed": {"linestyle": (0, (3, 2))},
    "steps": {"drawstyle": "steps-mid"},
    "points": {"linewidth": 2.2, "solid_capstyle": "round", "zorder": 0.5, "snap": False},
}
SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class _Sizes(NamedTuple):
    """The figure's width, and the heights of a panel and of a strip under it [inch]."""

    width: float = 11.0
    panel: float = 2.0
    strip: float = 0.7


WIDE = _Sizes(panel=2.5)  # for one or two columns
MAIN = _Sizes(8.6, 1.05, 0.5)  # three rows fit on a laptop's screen, beside the families


def svg(figure: Figure) -> str:
    """Draw `figure`, whatever style the caller, or a library it imported, has set."""
    text = io.StringIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser sets the text, with its own fonts
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE)  # type: ignore[arg-type]
        no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        FigureCanvasSVG(_canvas(figure)).print_svg(text, metadata=no_metadata)
    return text.getvalue()


def _canvas(figure: Figure) -> matplotlib.figure.Figure:
    columns = min(figure.columns, len(figure.panels))
    rows = math.ceil(len(figure.panels) / columns)
    sizes = WIDE if columns < 3 else _Sizes()
    if figure.main:
        sizes = MAIN._replace(panel=MAIN.panel * max(3 / rows, 1))
    colours = _colours(figure)
    top = LEGEND_ROW * math.ceil(len(colours.keys() - {""}) / LEGEND_COLUMNS)
    row_height = ABOVE + sizes.panel + BELOW + sizes.strip * any(x.strip for x in figure.panels)
    size = sizes.width, top + rows * row_height
    canvas = matplotlib.figure.Figure(size)

    def add_axes(*inches: float) -> Axes:
        return canvas.add_axes(tuple(np.divide(inches, size * 2)))

    handles: dict[str, matplotlib.artist.Artist] = {}
    for index, panel in enumerate(figure.panels):
        row, column = divmod(index, columns)
        left = column * sizes.width / columns + LEFT
        width = sizes.width / columns - LEFT - RIGHT - (COLOUR_BAR if panel.heatmap else 0)
        bottom = size[1] - top - row * row_height - ABOVE - sizes.panel
        axes = add_axes(left, bottom, width, sizes.panel)
        if panel.heatmap:
            _heatmap(axes, add_axes(left + width + 0.1, bottom, 0.12, sizes.panel), panel.heatmap)
        _draw(axes, panel, panel, colours, handles)
        if panel.strip:
            strip = add_axes(left, bottom - sizes.strip, width, sizes.strip - 0.06)
            _draw(strip, panel.strip, panel, colours, handles)
            strip.set_xlim(axes.get_xlim())
            axes.set_xticks([])
            axes = strip
        axes.set_xlabel(panel.xlabel)
    handles.pop("", None)
    if handles:
        look: dict = {"ncols": LEGEND_COLUMNS, "frameon": False, "borderaxespad": 0}
        canvas.legend(handles.values(), handles, loc="upper center", **look)
    return canvas


def _heatmap(axes: Axes, bar: Axes, heatmap: Heatmap) -> None:
    low, high = heatmap.limits
    values = np.reshape(heatmap.values, (len(heatmap.y) - 1, len(heatmap.x) - 1))
    look: dict = {"cmap": "RdBu_r" if low < 0 else "Oranges", "vmin": low, "vmax": high}
    mesh = axes.pcolormesh(heatmap.x, heatmap.y, values, rasterized=True, **look)
    axes.figure.colorbar(mesh, cax=bar, label=heatmap.label)


def _curves(figure: Figure) -> Iterator[Curve]:
    for panel in figure.panels:
        yield from panel.curves + (panel.strip.curves if panel.strip else ())


def _colours(figure: Figure) -> dict[str, str]:
    unused = cycle(PALETTE)
    colours = {"": PALETTE[0]}
    for curve in _curves(figure):
        if curve.label not in colours:
            colours[curve.label] = curve.colour or NAMED.get(curve.label.lower()) or next(unused)
    return colours


def _draw(axes: Axes, panel: Panel, parent: Panel, colours: dict[str, str], handles: dict) -> None:
    """Draw `panel` on the x axis of `parent`, which is the panel itself unless it is a strip."""
    for curve in panel.curves:
        handles.setdefault(curve.label, _curve(axes, curve, curve.colour or colours[curve.label]))
    for draw, positions in ((axes.axhline, panel.hlines), (axes.axvline, parent.vlines)):
        for position in positions:
            draw(position, color="#777777", linewidth=0.6, linestyle=":", zorder=0)
    has_markers = any(curve.style in ("markers", "errorbars") for curve in parent.curves)
    axes.set_xmargin(0.04 if has_markers else 0)
    if parent.xlog:
        axes.set_xscale("log")
    if panel.ylog:
        axes.set_yscale("log")
    if parent.xlog and not parent.xlim:  # a band may start one Fourier bin above a tick
        axes.set_xlim(left=axes.get_xlim()[0] / 1.03)
    axes.set(title=panel.title, ylabel=panel.ylabel, xlim=parent.xlim, ylim=panel.ylim)
    width, height = np.divide(axes.bbox.size, axes.figure.dpi)
    _ticks(axes.xaxis, parent.xlog, 5)
    _ticks(axes.yaxis, panel.ylog, 5 if height > 1.5 else 3)
    axes.yaxis.set_label_coords(-0.56 / width, 0.5)
    axes.xaxis.set_label_coords(0.5, -0.25 / height)


def _ticks(axis: Axis, log: bool, count: int) -> None:
    low, high = sorted(axis.get_view_interval())
    if log and high > 4 * low:
        multiples = (1,) if high > 40 * low else (1, 2, 5)
        axis.set_major_locator(LogLocator(subs=multiples, numticks=count + 2))
    else:
        axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(_tick))


def _curve(axes: Axes, curve: Curve, colour: str) -> matplotlib.artist.Artist:
    x, y = np.asarray(curve.x), np.asarray(curve.y)
    if curve.style == "band":
        return axes.fill_between(
            x, y, np.asarray(curve.high), color=colour, alpha=0.25, linewidth=0
        )
    if curve.style == "errorbars":
        axes.vlines(x, y, np.asarray(curve.high), color=colour, linewidth=1.2)
        y = (y + curve.high) / 2
    if curve.style == "points":  # as one path of round dashes, which is far smaller than markers
        dashes = np.repeat(x, 3), np.outer(y, [1, 1 + 1e-9, np.nan]).ravel()
        axes.plot(*dashes, color=colour, **LOOKS["points"])
        return Line2D([], [], color=colour, linestyle="", marker="o", markersize=2.2)
    look = LOOKS.get(curve.style, {"linestyle": "", "marker": "o", "markersize": 4})
    return axes.plot(x, y, color=colour, linewidth=1.1, **look)[0]


def _tick(value: float, _position: int) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        return f"{value:.7g}".replace("-", "\N{MINUS SIGN}")
    mantissa, exponent = f"{value:.2e}".split("e")
    power = "10" + str(int(exponent)).translate(SUPERSCRIPT)
    return power if float(mantissa) == 1 else f"{float(mantissa):g}·{power}"

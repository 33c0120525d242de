"""Stored figures as SVG. Layout is fixed and labels are plain text: fitting either costs seconds."""

import io
import math
import warnings
from collections.abc import Iterator
from itertools import cycle

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from validation.content import Curve, Figure, Panel

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a7a7a")
NAMED = {"data": "#a3a9b0", "periodogram": "#a3a9b0", "truth": "#111111", "welch": "#e69f00"}
WIDTH, PANEL, STRIP = 11.0, 2.0, 0.7  # [inch]: the figure's width, a panel's height and a strip's
LEFT, RIGHT, ABOVE, BELOW, LEGEND_ROW = 0.75, 0.15, 0.3, 0.5, 0.25  # [inch] around each panel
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
SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def svg(figure: Figure) -> str:
    """Draw `figure`, whatever style the caller, or a library it imported, has set."""
    columns = min(figure.columns, len(figure.panels))
    rows = math.ceil(len(figure.panels) / columns)
    colours = _colours(figure)
    top = LEGEND_ROW * math.ceil(len(colours.keys() - {""}) / LEGEND_COLUMNS)
    panel_height = PANEL * (1.25 if columns < 3 else 1)
    row_height = ABOVE + panel_height + BELOW + STRIP * any(panel.strip for panel in figure.panels)
    height = top + rows * row_height
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser sets the text, with its own fonts
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE)  # type: ignore[arg-type]
        canvas = matplotlib.figure.Figure((WIDTH, height))
        handles: dict[str, matplotlib.artist.Artist] = {}
        for index, panel in enumerate(figure.panels):
            row, column = divmod(index, columns)
            left, width = column / columns + LEFT / WIDTH, 1 / columns - (LEFT + RIGHT) / WIDTH
            bottom = (height - top - row * row_height - ABOVE - panel_height) / height
            axes = canvas.add_axes((left, bottom, width, panel_height / height))
            _draw(axes, panel, panel, colours, handles)
            if panel.strip:
                strip = canvas.add_axes(
                    (left, bottom - STRIP / height, width, (STRIP - 0.06) / height)
                )
                _draw(strip, panel.strip, panel, colours, handles)
                strip.set_xlim(axes.get_xlim())
                axes.set_xticks([])
                axes = strip
            axes.set_xlabel(panel.xlabel)
        handles.pop("", None)
        if handles:
            canvas.legend(
                handles.values(),
                handles,
                loc="upper center",
                ncols=LEGEND_COLUMNS,
                frameon=False,
                borderaxespad=0,
            )
        text = io.StringIO()
        FigureCanvasSVG(canvas).print_svg(
            text, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return text.getvalue()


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
    axes.set_xmargin(
        0.04 if any(curve.style in ("markers", "errorbars") for curve in parent.curves) else 0
    )
    if parent.xlog:
        axes.set_xscale("log")
    if panel.ylog:
        axes.set_yscale("log")
    if (
        parent.xlog and not parent.xlim
    ):  # so that a band that starts one Fourier bin above a decade shows its tick
        axes.set_xlim(left=axes.get_xlim()[0] / 1.03)
    axes.set(title=panel.title, ylabel=panel.ylabel, xlim=parent.xlim, ylim=panel.ylim)
    for axis, log, count in (
        (axes.xaxis, parent.xlog, 5),
        (axes.yaxis, panel.ylog, 5 if panel is parent else 3),
    ):
        low, high = sorted(axis.get_view_interval())
        if log and high > 4 * low:
            axis.set_major_locator(
                LogLocator(subs=(1,) if high > 40 * low else (1, 2, 5), numticks=count + 2)
            )
        else:
            axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10]))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(_tick))
    width, height = axes.get_position().size * axes.get_figure(root=True).get_size_inches()  # type: ignore[union-attr]
    axes.yaxis.set_label_coords(-0.56 / width, 0.5)
    axes.xaxis.set_label_coords(0.5, -0.25 / height)


def _curve(axes: Axes, curve: Curve, colour: str) -> matplotlib.artist.Artist:
    x, y = np.asarray(curve.x), np.asarray(curve.y)
    if curve.style == "band":
        return axes.fill_between(
            x, y, np.asarray(curve.high), color=colour, alpha=0.25, linewidth=0
        )
    if curve.style == "errorbars":
        axes.vlines(x, y, np.asarray(curve.high), color=colour, linewidth=1.2)
        y = (y + curve.high) / 2
    looks: dict[str, dict] = {
        "line": {},
        "dashed": {"linestyle": (0, (3, 2))},
        "steps": {"drawstyle": "steps-mid"},
        "points": {
            "linestyle": "",
            "marker": "o",
            "markersize": 2.2,
            "markeredgewidth": 0,
            "zorder": 0.5,
        },
    }
    look = looks.get(curve.style, {"linestyle": "", "marker": "o", "markersize": 4})
    return axes.plot(x, y, color=colour, linewidth=1.1, **look)[0]


def _tick(value: float, _position: int) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        return f"{value:.7g}".replace("-", "\N{MINUS SIGN}")
    mantissa, exponent = f"{value:.2e}".split("e")
    power = "10" + str(int(exponent)).translate(SUPERSCRIPT)
    return power if float(mantissa) == 1 else f"{float(mantissa):g}·{power}"

"""Bumps: lines so wide that the continuum's splines have taken up part of them.

What is left of such a bump is too faint for the line search. So the most suspicious place gets a
line on trial, and `inference/solution.py` fits the continuum again before it judges that line.
"""

import numpy as np

from lisa_noise.linalg.algebra import RealImag, whitened
from lisa_noise.linalg.scan import outer, scan, windows
from lisa_noise.models.lines.one_line import FittedLine, each_of, fit_line, gathered
from lisa_noise.models.lines.profiles import Lines
from lisa_noise.models.lines.search import FIRST_WIDTHS, MAX_WIDTH, is_narrow
from lisa_noise.periodogram import Periodogram

NARROWEST = 20  # [Fourier bins]: a narrower line stands out from any continuum
RELATIVE_WIDTHS = (0.05, 0.25)  # of a window over its frequency; knots lie 0.3 apart or more
SUSPICIOUS = 0.005  # the p-value that earns a trial, which about one clean week in ten gets


def suspect(data: Periodogram, spectrum: RealImag) -> FittedLine | None:
    """Return a candidate in the window where `data` most suggest one more source, if any does."""
    count = int(np.searchsorted(data.f, MAX_WIDTH * data.df / RELATIVE_WIDTHS[0]))
    spans = windows(count, NARROWEST, steps=4)
    width, centre = np.diff(spans)[:, 0], data.f[spans.sum(axis=1) // 2]
    relative = width * data.df / centre
    eligible = (width <= MAX_WIDTH) & (np.clip(relative, *RELATIVE_WIDTHS) == relative)
    if not eligible.any():
        return None
    white = whitened(spectrum.at(..., slice(count)), outer(data.d[:, :count]))
    found = scan(white, np.full(count, 1 / data.inflation), spans[eligible])
    p_values = found.one_source_p_values
    if p_values.min(initial=1) > SUSPICIOUS:
        return None
    first, stop = found.spans[np.argmin(p_values)]
    return FittedLine(data.f[first:stop].mean(), FIRST_WIDTHS * (stop - first) * data.df)


def fitted(
    start: FittedLine, data: Periodogram, background: RealImag, others: Lines
) -> FittedLine | None:
    """Return the best line near `start` whatever it gains, or None if it is too wide for a line."""
    reach = 2 * others.reach(start.width)
    near = slice(*np.searchsorted(data.f, [start.frequency - reach, start.frequency + reach]))
    line = fit_line(start, data.f[near], data.d[:, near], background.at(..., near), others)
    return line if is_narrow(line, data) else None


def joined(lines: Lines, line: FittedLine) -> Lines:
    """Return `lines` and one more."""
    return gathered([*each_of(lines), line], lines)

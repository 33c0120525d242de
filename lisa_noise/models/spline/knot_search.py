"""Adding knots where the whitened data are far from white."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from lisa_noise.bins import Bins
from lisa_noise.linalg.algebra import whitened
from lisa_noise.linalg.scan import MIN_BINS_PER_CHANNEL, disjoint, scan, window_sums
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.models.spline.parameters import embedded

# The chance that a right model fails in some window is at most this. Most of it goes to the three
# widest kinds of window, so that a weak, wide feature need not outdo the noise in the narrow ones.
FALSE_ALARM = 0.05
SHARES = np.array([1 / 4, 1 / 4, 1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64, 1 / 128, 1 / 256])
MAX_PARAMETERS = 1500  # the optimiser's time goes with the cube of their number
# A bad misfit bends the splines around it. One that gains under this share of the worst may be
# only that, and waits for the next round.
MIN_SHARE_OF_WORST = 0.1
PATCH = range(-2, 3)  # the B-splines that a misfit gets, in knot spacings from its centre
KNOT_MULTIPLE = 10  # knots are added in lots of this many, so that like models share compiled code
MAX_DEEPENING = 4  # halvings tried, where the patch is there already


class Misfit(NamedTuple):
    """A window of frequency in which the model fails."""

    gain: float  # in ln L, if S were free in this window [nats]
    centre: float  # in the splines' coordinate
    spacing: float  # half the window's width
    frequency: float  # [Hz]


def misfits(spline: SplineModel, theta: np.ndarray, fine: Bins) -> list[Misfit]:
    """Return the windows where the model fails, worst first, none overlapping a worse one."""
    centre, spacing, threshold = _windows(spline.spacings[0])
    ends = np.column_stack([centre - spacing, centre + spacing])
    spans = np.searchsorted(spline.coordinate(fine.f), ends)
    testable = window_sums(fine.weight, spans) >= MIN_BINS_PER_CHANNEL * spline.observed
    centre, spacing, threshold, spans = (x[testable] for x in (centre, spacing, threshold, spans))

    white = whitened(fine.on_floor(spline.evaluate(theta, fine.f)), fine.on_floor(fine.power))
    found = scan(white, fine.weight, spans)
    best_of_two = 2 * np.minimum(found.p_values, found.one_source_p_values)
    gain = np.where(best_of_two < threshold, found.deviance / 2, 0.0)
    frequency = fine.f[spans.sum(axis=1) // 2]
    worst_first = disjoint(spans, gain, threshold=0.0)
    return [Misfit(gain[k], centre[k], spacing[k], frequency[k]) for k in worst_first]


def _windows(knot_spacing: float) -> np.ndarray:
    """Return the centres, half widths and threshold p-values of the windows, (3, window).

    There is a window around each knot of each finer spacing, down to about a fine bin.
    """
    windows = []
    for halvings, share in enumerate(SHARES, 1):
        spacing = knot_spacing / 2**halvings
        centres = np.arange(round(1 / spacing) + 1) * spacing
        windows.append(np.broadcast_arrays(centres, spacing, FALSE_ALARM * share / len(centres)))
    return np.hstack(windows)


def with_knots(
    spline: SplineModel, theta: np.ndarray, found: list[Misfit]
) -> tuple[SplineModel, np.ndarray]:
    """Return the same spectrum, with finer B-splines across the misfits as far as there is room."""
    places = np.round(spline.centres / spline.spacings).astype(int)
    knots = list(zip(places.tolist(), spline.spacings.tolist(), strict=True))
    room = len(knots) + max(MAX_PARAMETERS - spline.size, 0) // len(spline.frame) ** 2
    for misfit in found:
        if misfit.gain >= MIN_SHARE_OF_WORST * found[0].gain:
            knots += _patch(misfit, set(knots))
    if found:
        knots += _margin(found[0], set(knots), -(len(knots) - spline.knots) % KNOT_MULTIPLE)
    places, spacings = np.transpose(knots[:room])
    grown = replace(spline, centres=places * spacings, spacings=spacings)
    return grown, embedded(theta, spline.layout, grown.layout)


def _patch(misfit: Misfit, present: set[tuple[int, float]]) -> list[tuple[int, float]]:
    """Return new B-splines across `misfit`, each as (centre / spacing, spacing)."""
    added = []
    for halvings in range(MAX_DEEPENING):
        spacing = float(misfit.spacing / 2**halvings)
        places = [round(misfit.centre / spacing) + step for step in PATCH]
        in_band = [(place, spacing) for place in places if -1 <= place <= 1 / spacing + 1]
        new = [knot for knot in in_band if knot not in present]
        added += new
        if len(new) > 1:
            break
    return added


def _margin(misfit: Misfit, present: set[tuple[int, float]], count: int) -> list[tuple[int, float]]:
    """Return the `count` B-splines of the `misfit`'s spacing that are next in line around it."""
    spacing = float(misfit.spacing)
    places = np.arange(-1, round(1 / spacing) + 2)
    nearest_first = places[np.argsort(np.abs(places * spacing - misfit.centre), kind="stable")]
    knots = ((place, spacing) for place in nearest_first.tolist())
    return list(islice((knot for knot in knots if knot not in present), count))

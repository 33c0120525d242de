"""First guesses: the generation of TDI, the two levels, and the arms if the data have none."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from lisa_noise.bins import TimeSlice, rebin
from lisa_noise.constants import OMS_ASD, TESTMASS_ASD
from lisa_noise.instrument import tdi
from lisa_noise.instrument.links import ARM_OF_LINK, NOMINAL_ARM
from lisa_noise.models.instrument.arms import WEEK, Arms, table_times
from lisa_noise.models.instrument.terms import NOISES, link_responses
from lisa_noise.models.interface import Model
from lisa_noise.models.nulls import Dip, find_nulls
from lisa_noise.periodogram import Periodogram

GUESS_BINS = 200
# Test-mass over OMS power, relative to the textbook's. The first wins where the band cannot tell.
LEVEL_RATIOS = 10.0 ** np.array([0, -0.5, 0.5, -1, 1, -2, 2, -3, 3])
CLEARLY_BETTER = 1e-3  # in the mean absolute log residual
LOWEST_NULLS = (1, 2, 3, 4)  # which null of its comb the band's lowest may be
NULL_FLANKS = 0.4  # relative: the part of the band that a known null is looked for in
SAME_NULL = 0.02  # relative: no null moves further between two time slices
# Arms at rest would be a saddle, since the floor of a null is quadratic in their rates [s/week].
FIRST_RATES = np.array([1e-3, -1e-3, 0.5e-3])
CIRCUITS = tdi.circuit_times(np.eye(3)[:, ARM_OF_LINK]).T  # from the three arms to X, Y and Z


def levels(arms: Arms, fine: TimeSlice) -> tuple[np.ndarray, float]:
    """Return the squared test-mass and OMS amplitudes that best match the PSDs, and the mismatch.

    Medians and absolute values keep it from following lines and bumps.
    """
    f, measured = _total_power(fine)
    nodes = arms.nodes(f, fine.stretch)
    transfer = nodes.transfer(arms.generation)
    unit = np.array([np.einsum("liin->n", link_responses(one, nodes, transfer)) for one in NOISES])
    powers = np.column_stack([LEVEL_RATIOS * TESTMASS_ASD**2, LEVEL_RATIOS**0 * OMS_ASD**2])
    residuals = np.log(measured / (powers @ unit))
    offsets = np.median(residuals, axis=1, keepdims=True)
    mismatches = np.abs(residuals - offsets).mean(axis=1)
    best = np.argmax(mismatches < mismatches.min() + CLEARLY_BETTER)
    return powers[best] * np.exp(offsets[best]), float(mismatches[best])


def mismatch(model: Model, fine: TimeSlice) -> float:
    """Return the mean absolute log ratio of the PSDs of the slice `fine` to those of `model`."""
    f, measured = _total_power(fine)
    expected = np.trace(model.spectral.evaluate(model.start, f, fine.stretch).re)
    return float(np.mean(np.abs(np.log(np.abs(measured / expected)))))


def _total_power(fine: TimeSlice) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies [Hz], evenly spread in their logarithm, and the sum of the PSDs there."""
    bins = rebin(fine.bins, np.geomspace(fine.edges[0], fine.edges[-1], GUESS_BINS))
    total = np.trace(bins.power.re)
    used = (bins.weight > 0) & (total > 0)
    return bins.f[used], total[used]


def possible_arms(
    data: Periodogram, dips: Sequence[Dip], channels: np.ndarray, generations: Sequence[str]
) -> list[Arms]:
    """Return arms that would put a null at the lowest of the `dips` of `data`, or nominal ones.

    A whole slice cannot tell whether a null rose or fell, so its two halves are compared.
    """
    stretch, middle = data.stretch, _middle(data)
    t = table_times(stretch.t0, stretch.stop)
    nominal = [Arms(t, np.full((len(t), 6), NOMINAL_ARM), one, channels) for one in generations]
    if not dips:
        return [_moving(arms, middle, np.full(3, NOMINAL_ARM), FIRST_RATES) for arms in nominal]
    halves = _halves(data)
    early, late = (_dip_near(dips[0].centre, half) for half in halves)
    weeks = (_middle(halves[1]) - _middle(halves[0])) / WEEK
    found = []
    for arms, number in product(nominal, LOWEST_NULLS):
        rates = FIRST_RATES
        if early is not None and late is not None:
            change = _lengths(late, number, channels) - _lengths(early, number, channels)
            rates = np.where(change == 0, FIRST_RATES, change / weeks)
        if tdi.null_order(number, arms.generation):
            found.append(_moving(arms, middle, _lengths(dips[0], number, channels), rates))
    return found


def following_arms(before: Arms, data: Periodogram) -> Arms:
    """Return arms for the slice `data`, from its nulls and from those of the slice `before` it."""
    then, now = before.t.mean(), _middle(data)
    earlier, later = before.at(np.array([then, then + WEEK]))[:, :3]
    lengths = earlier + (later - earlier) * (now - then) / WEEK
    numbers = before.null_numbers(data.f[0], data.f[-1])
    if numbers:
        dip = _dip_near(numbers[0] / (CIRCUITS @ earlier).mean(), data)
        lengths = lengths if dip is None else _lengths(dip, numbers[0], before.channels)
    # A slice that is fitted again after a cut has almost the same middle as before.
    rates = later - earlier
    if abs(now - then) > data.stretch.duration / 2:
        rates = (lengths - earlier) * WEEK / (now - then)
    t = table_times(data.stretch.t0, data.stretch.stop)
    return _moving(replace(before, t=t), now, lengths, rates)


def _moving(arms: Arms, t: float, lengths: np.ndarray, rates: np.ndarray) -> Arms:
    """Return `arms` with these `lengths` [s] at the time `t`, and these `rates` [s/week]."""
    table = lengths + np.outer(arms.t - t, rates) / WEEK
    return replace(arms, light_travel_times=table[:, ARM_OF_LINK])


def _lengths(dip: Dip, number: int, channels: np.ndarray) -> np.ndarray:
    """Return the three arms [s] that put the null `number` of each channel where `dip` has it."""
    circuits = number / dip.frequencies
    equal = np.full(3, circuits.mean() / 4)
    michelsons = channels == 1  # a mixture of X, Y and Z tells only the mean
    surplus = (circuits - circuits.mean()) @ michelsons
    return equal + np.linalg.solve(CIRCUITS, surplus)


def _dip_near(frequency: float, data: Periodogram) -> Dip | None:
    first, last = np.searchsorted(data.f, frequency * np.array([1 - NULL_FLANKS, 1 + NULL_FLANKS]))
    around = replace(data, f=data.f[first:last], d=data.d[:, first:last])
    near = (dip for dip in find_nulls(around) if abs(dip.centre / frequency - 1) < SAME_NULL)
    return next(near, None)


def _halves(data: Periodogram) -> list[Periodogram]:
    """Return periodograms that weight the earlier and the later half of the data.

    The weights are 1 -+ sin(2 pi (t - middle) df), which mix each Fourier bin with its neighbours.
    """
    middle = (_middle(data) - data.t0) * data.df
    sine = np.sin(2 * np.pi * (np.linspace(0, 1, len(data.window)) - middle))
    turn = np.exp(2j * np.pi * middle)
    with_sine = (data.d[:, :-2] / turn - data.d[:, 2:] * turn) / 2j
    return [
        replace(
            data,
            f=data.f[1:-1],
            d=data.d[:, 1:-1] + sign * with_sine,
            window=data.window * (1 + sign * sine),
        )
        for sign in (-1, 1)
    ]


def _middle(data: Periodogram) -> float:
    """Return the mean time of the data under their squared window [s]."""
    (t,), _ = data.stretch.time_rule(1)
    return float(t)

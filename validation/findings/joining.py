"""The findings of a long record from those of its stretches, with the changes between them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from lisa_noise.linalg.scan import window_sums
from lisa_noise.periodogram import Periodogram
from validation.check import Band
from validation.findings.episodes import CHANNEL_SIGMAS, MOST
from validation.findings.records import (
    FALSE_ALARMS,
    BandLevels,
    Departure,
    Episode,
    Findings,
    p_value,
)

type Days = tuple[float, float]

BAND_RATIO = 3.0  # between the centres of neighbouring bands
LOG_VARIANCE = np.pi**2 / 6  # of the logarithm of an exponentially distributed power
# The changes of level that are put down to the arms, and never listed. Over three years on ESA's
# orbits, they moved a band's level by up to 0.7% a week and by 9% in all. Gaps add about 1%.
WEEKLY_DRIFT = 0.02
TOTAL_DRIFT = 0.12
SAME_DAY = 0.01  # an episode that ends this near the end of its stretch may go on beyond it
LEAST_BINS = 64  # in a band, for its mean to be nearly normal


def band_levels(data: Periodogram, band: Band) -> BandLevels:
    """The mean of ln |d|^2 in overlapping bands with smooth edges.

    That mean hardly feels a line, or where in the band a null lies, so no model is needed.
    """
    position = np.log(band[1] / data.f) / np.log(BAND_RATIO)
    steps = np.arange(1, max(np.log(band[1] / band[0]) / np.log(BAND_RATIO), 2))
    shapes = np.cos(np.pi / 2 * np.clip(position - steps[:, None], -1, 1)) ** 2
    total = shapes.sum(axis=1)
    count = total**2 / np.sum(shapes**2, axis=1) / data.inflation
    logs = np.log(np.abs(data.d) ** 2 + np.finfo(float).tiny)
    edges = np.clip(band[1] / BAND_RATIO ** (steps[:, None] + [0.5, -0.5]), *band)
    return BandLevels(
        tuple(map(tuple, edges.tolist())),
        data.channels,
        shapes @ logs.T / total[:, None],
        np.where(total >= LEAST_BINS, count, 0) / LOG_VARIANCE,
    )


def joined(parts: Sequence[tuple[Days, Findings]]) -> Findings:
    """From the days and the findings of each stretch. The whole has the false alarms of one."""
    searched = [found for _, found in parts if found.departures is not None]
    departures = [x for found in searched for x in _rescaled(found.departures or (), len(parts))]
    episodes = [
        replace(episode, start=episode.start + days[0], stop=episode.stop + days[0])
        for days, found in parts
        for episode in _rescaled(found.episodes or (), len(parts))
    ]
    edges = [day for one in episodes if one.kind == "level" for day in (one.start, one.stop)]
    cuts = np.ravel([days for days, _ in parts])
    jumps = [day for day in edges if not np.isclose(day, cuts, atol=SAME_DAY).any()]
    measured = [(days, found.levels) for days, found in parts if found.levels is not None]
    lasting = _changes(measured) if len(measured) > 1 else []
    # From one stretch to the next, the arms can explain far less than over the whole record.
    sudden = [x for two in pairwise(measured) for x in _changes(two)]
    sudden = _rescaled(sudden, len(parts))
    listed = [*edges, *(day for one in lasting for day in (one.start, one.stop))]
    episodes += lasting + [
        x for x in sudden if not np.isclose(x.start, listed, atol=SAME_DAY).any()
    ]
    jumps += [one.start for one in sudden]
    timed = any(found.episodes is not None for _, found in parts)
    return replace(
        searched[0] if searched else parts[0][1],
        departures=_distinct(departures, len(parts)) if searched else None,
        episodes=most_significant_first(episodes) if timed else None,
        jumps=tuple(jumps),
    )


def most_significant_first[T: (Departure, Episode)](items: Sequence[T]) -> tuple[T, ...]:
    """What has no significance comes last."""
    return tuple(sorted(items, key=lambda item: -np.nan_to_num(item.sigma)))


def _rescaled[T: (Departure, Episode)](items: Sequence[T], stretches: int) -> list[T]:
    """With p-values that allow for all stretches. What the fit or conditioning listed stays."""
    scaled = [replace(x, p_value=float(np.minimum(x.p_value * stretches, 1))) for x in items]
    return [
        x for x in scaled if x.p_value <= FALSE_ALARMS or x.kind in ("line", "burst", "transient")
    ]


def _distinct(departures: Sequence[Departure], stretches: int) -> tuple[Departure, ...]:
    """One that lasts is listed once, as it is in the stretch where it is most significant."""
    kept: list[Departure] = []
    for one in most_significant_first(departures):
        if stretches == 1 or not any(_same(one, other) for other in kept):
            kept.append(one)
    return tuple(kept)


def _same(one: Departure, other: Departure) -> bool:
    reach = 1.0002  # the orbit's Doppler shift moves a binary's line by up to 1e-4 each way
    touching = one.band[0] <= reach * other.band[1] and other.band[0] <= reach * one.band[1]
    return touching and one.kind == other.kind


def _changes(measured: Sequence[tuple[Days, BandLevels]]) -> list[Episode]:
    """Runs of stretches whose level differs from the rest's. Each is scaled to the rest in turn."""
    days, levels = zip(*measured, strict=True)
    mean = np.stack([one.mean for one in levels], axis=-1)  # (band, channel, stretch)
    weight = np.stack([one.weight for one in levels], axis=-1)[:, None]
    # A run from the first stretch is the complement of one to the last, which reads better.
    runs = np.column_stack(np.triu_indices(len(days), 1)) + 1
    inside = window_sums(weight, runs)
    outside = np.maximum(weight.sum(axis=-1, keepdims=True) - inside, 0)
    weeks = (np.mean(days[-1]) - np.mean(days[0])) / 7
    allowance = np.clip(WEEKLY_DRIFT * weeks, WEEKLY_DRIFT, TOTAL_DRIFT)
    found = []
    for _ in range(MOST):
        total = window_sums(mean * weight, runs)
        rest = np.sum(mean * weight, axis=-1, keepdims=True) - total
        with np.errstate(all="ignore"):  # a band may hold too few bins
            change = np.where(np.minimum(inside, outside) > 1, total / inside - rest / outside, 0)
            precision = np.nan_to_num(inside * outside / (inside + outside))
        sigma = np.maximum(np.abs(change) - allowance, 0) * np.sqrt(precision)
        band, channel, run = np.unravel_index(np.argmax(sigma), sigma.shape)
        chance = p_value(sigma.max(), sigma.size)
        if chance > FALSE_ALARMS:
            break
        first, last = runs[run]
        shown = tuple(
            compress(
                levels[0].channels, sigma[band, :, run] > min(CHANNEL_SIGMAS, 0.99 * sigma.max())
            )
        )
        size = float(np.exp(change[band, channel, run]))
        span = days[first][0], days[last - 1][1]
        found.append(
            Episode("level", *span, levels[0].bands[band], shown, size, float(sigma.max()), chance)
        )
        mean[..., first:last] -= change[..., run, None]
    return found

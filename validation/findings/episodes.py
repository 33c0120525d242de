"""When the data change their level, or have heavy tails. Conditioning has cut out the bursts.

A change of level would pass for heavy tails, so the changes are found and divided out first.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from lisa_noise.linalg.scan import window_sums
from validation.findings.envelopes import Envelope
from validation.findings.records import FALSE_ALARMS, Episode, p_value

BLOCKS = 168  # changes of level are timed to this share of the record: an hour in a week
LEAST_SAMPLES = 24  # independent ones, inside a stretch of time and outside it
# The change of power that the moving arms can cause in a week, and that is never listed. On ESA's
# orbits an arm changes by up to 0.24% in that time, and the flanks of the nulls move with it.
DRIFT = 0.03
CHANNEL_SIGMAS = 4.0  # for naming a further channel in an episode that is already established
MOST = 20  # changes of level that are listed
TAIL_PARTS = (1, 2, 4, 8)  # into which the record is cut in the search for tails
TAIL_SAMPLES = 2000  # for the kurtosis to be nearly normal
TAIL_ALLOWANCE = 0.01  # of the kurtosis, for changes of level too small to list
TAIL_SKEWNESS = 10.0  # of the kurtosis of n exponential samples, times sqrt(n)


def episodes(
    envelopes: Sequence[Envelope], channels: tuple[str, ...], days: float
) -> list[Episode]:
    """All that stands out in a record of so many `days`."""
    envelopes = [replace(envelope, power=envelope.power.copy()) for envelope in envelopes]
    levels = _levels(envelopes, channels, days)
    return levels + _tails(envelopes, channels, days)


def _levels(envelopes: Sequence[Envelope], channels: tuple[str, ...], days: float) -> list[Episode]:
    """Stretches whose mean power differs from the rest's. Each is scaled to the rest, in place."""
    spans = np.column_stack(np.triu_indices(BLOCKS + 1, 1))
    seen = envelopes[0].times[np.isfinite(envelopes[0].power[0])]
    found = []
    for _ in range(MOST):
        tests = [_compare(envelope, spans, DRIFT * max(days / 7, 1)) for envelope in envelopes]
        ratio, sigma = np.array(tests).swapaxes(0, 1)  # (band, channel, span)
        band, channel, best = np.unravel_index(np.argmax(sigma), sigma.shape)
        chance = p_value(sigma.max(), sigma.size)
        if chance > FALSE_ALARMS:
            break
        start, stop = (spans[best] / BLOCKS).tolist()
        size = float(ratio[band, channel, best])
        if start <= seen[0]:  # a step reads better as what came after it
            start, stop, size = stop, 1.0, 1 / size
        elif stop >= seen[-1]:
            stop = 1.0
        shown = tuple(compress(channels, sigma[band, :, best] > CHANNEL_SIGMAS))
        where = start * days, stop * days, envelopes[int(band)].band, shown
        found.append(Episode("level", *where, size, float(sigma.max()), chance))
        for envelope, factors in zip(envelopes, ratio[..., best], strict=True):
            _flatten(envelope, spans[best], factors)
    return found


def _flatten(envelope: Envelope, span: np.ndarray, factors: np.ndarray) -> None:
    """Divide the blocks in `span` by `factors` (channel,), and blank those next to its edges."""
    block = envelope.times * BLOCKS
    envelope.power[:, (block >= span[0]) & (block < span[1])] /= factors[:, None]
    envelope.power[:, np.abs(block - span[:, None]).min(axis=0) < 1] = np.nan


def _compare(
    envelope: Envelope, spans: np.ndarray, allowance: float
) -> tuple[np.ndarray, np.ndarray]:
    """(channel, span) twice: the power inside over that outside, and its significance.

    Only what exceeds `allowance` counts. The test is of two gamma laws against one.
    """
    samples = np.searchsorted(np.floor(envelope.times * BLOCKS), spans)
    there = np.isfinite(envelope.power[0]) * envelope.independent
    power = np.nan_to_num(envelope.power) * envelope.independent
    count, total = window_sums(there, samples), window_sums(power, samples)
    other_count, other_total = there.sum() - count, power.sum(axis=1, keepdims=True) - total
    enough = np.minimum(count, other_count) >= LEAST_SAMPLES
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.nan_to_num(total / count / (other_total / other_count), nan=1.0, posinf=1.0)
        excess = np.log(ratio) - np.clip(np.log(ratio), -allowance, allowance)
        nats = there.sum() * np.log1p(count / there.sum() * np.expm1(excess)) - count * excess
    return ratio, np.sqrt(2 * np.where(enough, np.maximum(nats, 0), 0))


def _tails(envelopes: Sequence[Envelope], channels: tuple[str, ...], days: float) -> list[Episode]:
    """The stretch with the most significant kurtosis.

    For n exponential samples, <power^2> / (2 <power>^2) is 1 +- 1 / sqrt(n).
    """
    spans = [(i / parts, (i + 1) / parts) for parts in TAIL_PARTS for i in range(parts)]
    tests = []
    for envelope in envelopes:
        there, times = np.isfinite(envelope.power[0]), envelope.times
        for start, stop in spans:
            power = envelope.power[:, there & (times >= start) & (times < stop)]
            count = power.shape[1] * envelope.independent
            if count < TAIL_SAMPLES:
                continue
            kurtosis = np.mean(power**2, axis=1) / (2 * np.mean(power, axis=1) ** 2)
            excess = np.maximum(kurtosis - 1 - TAIL_ALLOWANCE, 0)
            # The logarithm undoes the skewness and more: one loud sample can make the whole excess.
            sigma = np.sqrt(count) * np.log1p(TAIL_SKEWNESS * excess) / TAIL_SKEWNESS
            tests.append((sigma, kurtosis, (start * days, stop * days), envelope.band))
    if not tests:
        return []
    sigma, kurtosis, span, band = max(tests, key=lambda test: test[0].max())
    chance = p_value(sigma.max(), len(tests) * len(channels))
    if chance > FALSE_ALARMS:
        return []
    shown = tuple(compress(channels, sigma >= min(CHANNEL_SIGMAS, sigma.max())))
    return [Episode("tails", *span, band, shown, float(kurtosis.max()), float(sigma.max()), chance)]

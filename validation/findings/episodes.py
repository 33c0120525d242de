"""When the data are not stationary or not Gaussian: bursts, changes of level, and heavy tails.

Each would pass for the others, so they are taken in turn. Changes of level are sought with anything like a burst
cut out, and are divided out. Then the bursts are listed and cut out, and what remains must have Gaussian tails.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from validation.findings.envelopes import Envelope
from validation.findings.records import FALSE_ALARMS, Episode, exponential_sigmas, p_value

BLOCKS = 168  # changes of level are timed to this share of the record: an hour in a week
LEAST_SAMPLES = 24  # independent ones, inside a stretch of time and outside it
DRIFT = (
    0.03  # per week: the change of power that the moving arms can cause, and that is never listed
)
CHANNEL_SIGMAS = 4.0  # for naming a further channel in an episode that is already established
NEIGHBOURS = 512  # samples in each median that a burst is measured against
MEDIAN_WORTH = np.log(2) ** 2  # of a mean, for exponential samples
BURST_REACH = 4  # samples of a band that a burst at the threshold covers, on each side
ECHO = 0.01  # whitening and notching leave echoes of a burst, at most this share of its power
ECHO_REACH = 0.03  # and within this share of the record
MOST = 20  # episodes listed of one kind
TAIL_SAMPLES = 2000  # for the kurtosis to be nearly normal
TAIL_ALLOWANCE = 0.01  # of the kurtosis, for changes of level too small to list


@dataclass(frozen=True)
class _Record:
    channels: tuple[str, ...]
    days: float

    def episode(
        self,
        kind: str,
        span: tuple[float, float],
        envelope: Envelope,
        shown: np.ndarray,
        *numbers: float,
    ) -> Episode:
        channels = tuple(compress(self.channels, shown))
        start, stop = (float(np.clip(share, 0, 1) * self.days) for share in span)
        return Episode(kind, start, stop, envelope.band, channels, *map(float, numbers))  # type: ignore[arg-type]


def episodes(
    envelopes: Sequence[Envelope], channels: tuple[str, ...], days: float
) -> list[Episode]:
    """All that stands out in a record of `days`."""
    record = _Record(channels, days)
    calm, flat = (
        [replace(envelope, power=envelope.power.copy()) for envelope in envelopes] for _ in range(2)
    )
    _bursts(calm, record)
    levels = _levels(calm, flat, record)
    return levels + _bursts(flat, record) + _tails(flat, record)


def _bursts(envelopes: Sequence[Envelope], record: _Record) -> list[Episode]:
    """Samples too loud for an exponential law. They become NaN."""
    trials = sum(np.isfinite(envelope.power).sum() for envelope in envelopes)
    threshold, peaks = (
        np.log(2 * trials / FALSE_ALARMS),
        [],
    )  # the tails get the other half of the false alarms
    for envelope in envelopes:
        height, worth = _over_neighbours(envelope)
        nats = worth * np.log1p(
            height / worth
        )  # the level is itself measured, which widens the law to Fisher's
        for i in np.flatnonzero(nats.max(axis=0) > threshold):
            reach = (
                BURST_REACH * (height[:, i].max() / threshold) ** (1 / 6) / envelope.power.shape[1]
            )
            peaks.append(
                (height[:, i], nats[:, i].max(), i / envelope.power.shape[1], reach, envelope)
            )
    found: list[Episode] = []
    for height, nats, time, reach, envelope in sorted(peaks, key=lambda peak: -peak[0].max()):
        envelope.power[:, np.abs(envelope.times - time) <= reach] = np.nan
        snr = np.sqrt(2 * height.max())
        distances = np.abs([(burst.start + burst.stop) / 2 / record.days - time for burst in found])
        if len(found) == MOST or any(
            distance <= reach + (burst.stop - burst.start) / record.days
            or (distance < ECHO_REACH and snr**2 < ECHO * burst.size**2)
            for distance, burst in zip(distances, found, strict=True)
        ):
            continue
        shown, sigma = height >= min(CHANNEL_SIGMAS**2 / 2, height.max()), exponential_sigmas(nats)
        span = (time - reach, time + reach)
        found.append(
            record.episode("burst", span, envelope, shown, snr, sigma, p_value(sigma, 2 * trials))
        )
    for (
        burst
    ) in found:  # in the other bands it may be too faint to show, yet loud enough to move a level
        for envelope in envelopes:
            first, last = (
                np.array([burst.start, burst.stop]) / record.days * envelope.power.shape[1]
            )
            envelope.power[:, max(int(first) - 1, 0) : int(last) + 2] = np.nan
    return found


def _over_neighbours(envelope: Envelope) -> tuple[np.ndarray, float]:
    """The power over the level around it, and the independent samples behind that level.

    The level is the highest of three neighbouring medians, so that the loud side of a step is not taken for a burst.
    """
    height = np.zeros_like(envelope.power)
    seen = np.flatnonzero(np.isfinite(envelope.power[0]))
    if len(seen) < LEAST_SAMPLES:
        return height, 1.0
    parts = np.array_split(envelope.power[:, seen], max(len(seen) // NEIGHBOURS, 1), axis=1)
    medians = np.pad(
        [np.median(part, axis=1) / np.log(2) for part in parts], ((1, 1), (0, 0)), mode="edge"
    )
    levels = np.maximum.reduce([medians[:-2], medians[1:-1], medians[2:]])
    height[:, seen] = np.hstack(
        [part / level[:, None] for part, level in zip(parts, levels, strict=True)]
    )
    return height, parts[-1].shape[1] * envelope.worth * MEDIAN_WORTH


def _levels(
    envelopes: Sequence[Envelope], twins: Sequence[Envelope], record: _Record
) -> list[Episode]:
    """Stretches whose mean power differs from the rest's. Each is scaled to the rest, in the `twins` too."""
    low, high = np.triu_indices(BLOCKS + 1, 1)
    trials, found = len(low) * len(envelopes) * len(record.channels), []
    for _ in range(MOST):
        tests = [
            _compare(envelope, low, high, DRIFT * max(record.days / 7, 1)) for envelope in envelopes
        ]
        ratio, sigma = np.array(tests).swapaxes(0, 1)  # (band, channel, stretch)
        band, channel, best = map(int, np.unravel_index(np.argmax(sigma), sigma.shape))
        if (p := p_value(sigma[band, channel, best], trials)) > FALSE_ALARMS:
            break
        times = envelopes[0].times[np.isfinite(envelopes[0].power[0])]
        span = (low[best] / BLOCKS, high[best] / BLOCKS if high[best] / BLOCKS < times[-1] else 1.0)
        size, shown = ratio[band, channel, best], sigma[band, :, best] > CHANNEL_SIGMAS
        if span[0] <= times[0]:  # a step reads better as what came after it
            span, size = (span[1], 1.0), 1 / size
        found.append(
            record.episode(
                "level", span, envelopes[band], shown, size, sigma[band, channel, best], p
            )
        )
        for envelope, factor in zip([*envelopes, *twins], [*ratio[..., best]] * 2, strict=True):
            block = np.floor(envelope.times * BLOCKS)
            envelope.power[:, (block >= low[best]) & (block < high[best])] /= factor[:, None]
            for edge in (
                low[best],
                high[best],
            ):  # the change lies somewhere in the blocks next to each edge
                envelope.power[:, np.abs(envelope.times * BLOCKS - edge) < 1] = np.nan
    return found


def _compare(
    envelope: Envelope, low: np.ndarray, high: np.ndarray, allowance: float
) -> tuple[np.ndarray, np.ndarray]:
    """(channel, stretch) twice: mean power inside over outside, and the significance of its excess over `allowance`."""
    marks = np.searchsorted(np.floor(envelope.times * BLOCKS), np.arange(BLOCKS + 1))
    count = np.pad(np.cumsum(np.isfinite(envelope.power[0])), (1, 0))[marks] * envelope.worth
    total = (
        np.pad(np.nancumsum(envelope.power, axis=1), ((0, 0), (1, 0)))[:, marks] * envelope.worth
    )
    inside, power = count[high] - count[low], total[:, high] - total[:, low]
    outside = count[-1] - inside
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.nan_to_num(
            power / inside / ((total[:, -1:] - power) / outside), nan=1.0, posinf=1.0
        )
        log = np.log(ratio)
        log -= np.clip(log, -allowance, allowance)
        nats = (
            count[-1] * np.log1p(inside / count[-1] * np.expm1(log)) - inside * log
        )  # two gamma laws against one
    return ratio, np.sqrt(
        2 * np.where(np.minimum(inside, outside) >= LEAST_SAMPLES, np.maximum(nats, 0), 0)
    )


def _tails(envelopes: Sequence[Envelope], record: _Record) -> list[Episode]:
    """The stretch with the most significant kurtosis: many bursts, each too faint to list.

    For n exponential samples, <power^2> / (2 <power>^2) is 1 +- 1 / sqrt(n), with a skewness of 10 / sqrt(n).
    """
    spans = [(i / parts, (i + 1) / parts) for parts in (1, 2, 4, 8) for i in range(parts)]
    tests = []
    for envelope in envelopes:
        for span in spans:
            power = envelope.power[
                :,
                np.isfinite(envelope.power[0])
                & (envelope.times >= span[0])
                & (envelope.times < span[1]),
            ]
            if (count := power.shape[1] * envelope.worth) >= TAIL_SAMPLES:
                kurtosis = np.mean(power**2, axis=1) / (2 * np.mean(power, axis=1) ** 2)
                # The logarithm undoes the skewness, and more: far out, one loud sample can make the whole excess.
                scale = np.sqrt(count) / 10
                excess = np.maximum(kurtosis - 1 - TAIL_ALLOWANCE, 0) * np.sqrt(count)
                tests.append((scale * np.log1p(excess / scale), kurtosis, span, envelope))
    if not tests:
        return []
    sigma, kurtosis, span, envelope = max(tests, key=lambda test: test[0].max())
    if (p := p_value(sigma.max(), 2 * len(tests) * len(record.channels))) > FALSE_ALARMS:
        return []
    shown = sigma >= min(CHANNEL_SIGMAS, sigma.max())
    return [record.episode("tails", span, envelope, shown, kurtosis.max(), sigma.max(), p)]

"""Whether each null is where the orbits put it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Null
from validation.check import Check, bounded, not_applicable

SAME = 0.05  # nulls this close, over their frequency, are the same null
EDGE = 0.02  # a null this close to an end of the band shows one flank only, and need not be found
RESOLUTION = 3  # Fourier bins: in a short record, no null is asked to be closer than this
MAX_NAMED = 9  # spurious nulls in a check's detail
CAUSES = (
    "A fit of other days (the nulls drift by up to 0.24% a week), swapped channels, or a wrong "
    "sampling interval."
)


@dataclass(frozen=True)
class Match:
    """A null of the orbits, and the estimate's own if it has one there."""

    number: int  # from 1, among the channel's nulls in the band
    true: Null
    found: Null | None

    @property
    def error(self) -> float:
        """Over the true frequency; infinite for a null that was not found."""
        return np.inf if self.found is None else self.found.frequency / self.true.frequency - 1


def ordinal(null: Null, nulls: Sequence[Null]) -> int:
    """Its place, from 1, among those of `nulls` that are in its channel."""
    return sum(
        other.channel == null.channel and other.frequency <= null.frequency for other in nulls
    )


def _same(one: Null, other: Null) -> bool:
    return abs(one.frequency / other.frequency - 1) < SAME


def match(found: Sequence[Null], true: Sequence[Null]) -> list[Match]:
    """Each true null with the nearest found in its channel."""
    if found and not {null.channel for null in true} & {null.channel for null in found}:
        true = _in_mixed_channels(found, true)
    matches = []
    for null in true:
        near = [other for other in found if other.channel == null.channel and _same(other, null)]
        closest = min(near, key=lambda other: abs(other.frequency - null.frequency), default=None)
        matches.append(Match(ordinal(null, true), null, closest))
    return matches


def _in_mixed_channels(found: Sequence[Null], true: Sequence[Null]) -> list[Null]:
    """A, E and T mix three nulls, so theirs are right anywhere between those of X, Y and Z."""
    mixed = []
    for channel in dict.fromkeys(null.channel for null in found):
        own = np.array([null.frequency for null in found if null.channel == channel])
        for null in true:
            if null.channel == true[0].channel:
                three = [other.frequency for other in true if _same(other, null)]
                nearest = own[np.argmin(np.abs(own - null.frequency))]
                frequency = float(np.clip(nearest, min(three), max(three)))
                mixed.append(replace(null, channel=channel, frequency=frequency))
    return mixed


def null_checks(
    found: Sequence[Null] | None, true: Sequence[Null] | None, data: Periodogram, tolerance: float
) -> list[Check]:
    """A check for each true null, to the relative `tolerance`, and one that there are no others."""
    if found is None or true is None:
        why = "The estimate has no nulls." if found is None else "The data carry no orbits."
        return [not_applicable("nulls.frequency", "Is each null where the orbits put it?", why)]
    checks = [_frequency_check(each, data, tolerance) for each in match(found, true) if true]
    others = [x for x in found if _inside(x, data) and not any(_same(x, null) for null in true)]
    named = [f"{null.channel} at {1e3 * null.frequency:.4g} mHz" for null in others[:MAX_NAMED]]
    spurious = bounded(
        "nulls.spurious",
        "Does the estimate have only nulls that the orbits explain?",
        len(others),
        0,
        unit="others",
        detail=", ".join(named),
        basis="TDI has no other nulls.",
        causes="A dip between two features, or a notch filter.",
    )
    return [*checks, spurious]


def _inside(null: Null, data: Periodogram) -> bool:
    return bool(data.f[0] * (1 + EDGE) <= null.frequency <= data.f[-1] * (1 - EDGE))


def _frequency_check(each: Match, data: Periodogram, tolerance: float) -> Check:
    null, id = each.true, f"nulls.null_{each.number}.{each.true.channel}"
    question = f"Is null {each.number} where the orbits put it?"
    if not _inside(null, data):
        skipped = not_applicable(id, question, "It is at the band's edge.")
        return replace(skipped, channel=null.channel)
    seen = f"found at {1e3 * each.found.frequency:.5f} mHz" if each.found else "none was found"
    return bounded(
        id,
        question,
        100 * abs(each.error),
        100 * max(tolerance, RESOLUTION * data.df / null.frequency),
        unit="%",
        basis=f"the setting limits.null_error, or {RESOLUTION} Fourier bins if that is more.",
        detail=f"The orbits give {1e3 * null.frequency:.5f} mHz; {seen}.",
        causes=CAUSES,
        channel=null.channel,
    )

"""Is each null where the orbits put it?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Null
from validation.check import Check, bounded, not_applicable

SAME = 0.05  # nulls this close, over their frequency, are the same null
EDGE = 0.02  # a null this close to an end of the band shows one flank only, and need not be found
RESOLUTION = 3  # Fourier bins: in a short record, no null is asked to be closer than this
CAUSES = "A fit of other days (the nulls drift by up to 0.24% a week), swapped channels, or a wrong sampling interval."


@dataclass(frozen=True)
class Match:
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
    """Each true null with the nearest found in its channel.

    A, E and T mix three nulls, so a null found in one of them is true anywhere between those of X, Y and Z.
    """
    own = {null.channel for null in true}
    if found and not own & {null.channel for null in found}:
        first = [null for null in true if null.channel == true[0].channel]
        spans = [[other.frequency for other in true if _same(other, null)] for null in first]
        true = [
            replace(null, channel=channel, frequency=float(np.clip(nearest, min(span), max(span))))
            for channel in dict.fromkeys(null.channel for null in found)
            for null, span in zip(first, spans, strict=True)
            for nearest in [
                min(
                    (n.frequency for n in found if n.channel == channel),
                    key=lambda f: abs(f - span[0]),
                )
            ]
        ]
    matches = []
    for null in true:
        near = [other for other in found if other.channel == null.channel and _same(other, null)]
        closest = min(near, key=lambda n: abs(n.frequency - null.frequency), default=None)
        matches.append(Match(ordinal(null, true), null, closest))
    return matches


def null_checks(
    found: Sequence[Null] | None, true: Sequence[Null] | None, data: Periodogram, tolerance: float
) -> list[Check]:
    if found is None or true is None:
        why = "The estimate has no nulls." if found is None else "The data carry no orbits."
        return [not_applicable("nulls.frequency", "Is each null where the orbits put it?", why)]

    def inside(null: Null) -> bool:
        return not (
            null.frequency < data.f[0] * (1 + EDGE) or null.frequency > data.f[-1] * (1 - EDGE)
        )

    checks = []
    for each in match(found, true) if true else ():
        null, id = each.true, f"nulls.null_{each.number}.{each.true.channel}"
        question = f"Is null {each.number} where the orbits put it?"
        if not inside(null):
            checks.append(
                replace(
                    not_applicable(id, question, "It is at the band's edge."), channel=null.channel
                )
            )
            continue
        seen = (
            "none was found"
            if each.found is None
            else f"found at {1e3 * each.found.frequency:.5f} mHz"
        )
        checks.append(
            bounded(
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
        )
    extra = [
        null for null in found if inside(null) and not any(_same(null, other) for other in true)
    ]
    detail = ", ".join(f"{null.channel} at {1e3 * null.frequency:.4g} mHz" for null in extra[:9])
    about: dict = {
        "basis": "TDI has no other nulls.",
        "causes": "A dip between two features, or a notch filter.",
    }
    question = "Does the estimate have only nulls that the orbits explain?"
    return [
        *checks,
        bounded("nulls.spurious", question, len(extra), 0, unit="others", detail=detail, **about),
    ]

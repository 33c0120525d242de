"""The sections of a calibration's report, each made from all the realisations."""

from collections.abc import Sequence

from validation.calibration.records import Realisation
from validation.calibration.sections import (
    accuracy,
    coverage,
    false_alarms,
    nulls,
    parameters,
    power,
    ranks,
)
from validation.content import Section


def sections(
    realisations: Sequence[Realisation], budget: float, days: float = power.STATED_DAYS
) -> list[Section]:
    """Those that have something to show, for records of `days` and a false-alarm `budget`."""
    if not realisations:
        return []
    parts = [false_alarms.section(realisations, budget)]
    if any(each.catches for each in realisations):
        parts.append(power.section(realisations, days))
    parts.append(accuracy.section(realisations))
    if any(each.coverage for each in realisations):
        parts.append(coverage.section(realisations))
    if any(each.nulls for each in realisations):
        parts.append(nulls.section(realisations))
    if any(each.parameters for each in realisations):
        parts.append(parameters.section(realisations))
    if any(each.ranks for each in realisations):
        parts.append(ranks.section(realisations))
    return parts

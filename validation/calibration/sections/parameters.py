"""Whether the instrument model's intervals hold, and how often it sees a background."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from validation.calibration.records import ParameterError, Realisation
from validation.calibration.sections.common import KIND, Row, cells_check, rate, rate_check
from validation.calibration.statistics import coverage_p_value
from validation.check import Check
from validation.content import Section, Table

TARGET = (0.85, 0.95)  # what a 90% interval must cover: the project's aim
FALSE_DETECTIONS = 0.01  # of a background, at most: likewise
# The width of these intervals is mostly their prior's. They may cover more than the target when
# the simulations vary less than that prior allows.
SET_BY_PRIOR = re.compile(r"background|testmass_\d\d")


def section(realisations: Sequence[Realisation]) -> Section:
    """The coverage and the pulls of each named parameter, and the rate of detections."""
    found: dict[tuple[str, str], list[ParameterError]] = defaultdict(list)
    for each in realisations:
        for parameter in each.parameters:
            found[each.kind, parameter.name].append(parameter)

    p_values = {}
    rows: list[Row] = []
    for (kind, name), runs in found.items():
        covered = [float(run.covered) for run in runs]
        pulls = np.array([(run.mean - run.true) / run.sigma for run in runs])
        share = rate(round(sum(covered)), len(runs))
        sigma = f"{np.median([run.sigma for run in runs]):.3g}"
        rms = np.sqrt(np.mean(pulls**2))
        rows.append((kind, name, len(runs), share, f"{pulls.mean():.2f}", f"{rms:.2f}", sigma))
        highest = 1.0 if SET_BY_PRIOR.fullmatch(name) else TARGET[1]
        p_values[f"{name} ({kind}), {share}"] = coverage_p_value(covered, TARGET[0], highest)
    check = cells_check(
        "parameters.intervals",
        f"Do the parameters' 90% intervals cover {TARGET[0]:.0%} to {TARGET[1]:.0%} of truths?",
        p_values,
        "Noise curves or link levels that depart further than their priors allow.",
    )
    columns = (KIND, "Parameter", "Runs", "In the 90% interval", "Mean pull", "rms pull", "Sigma")
    note = "Sigma is the median over runs of the posterior's standard deviation."
    tables = [Table("Parameters", columns, tuple(rows), note, summary=True)]

    backgrounds = [run for (_, name), runs in found.items() if name == "background" for run in runs]
    if not backgrounds:
        return Section("Parameters", checks=(check,), tables=tuple(tables))
    count, total = sum(run.detected for run in backgrounds), len(backgrounds)
    row = (f"{backgrounds[0].true:.3g}", total, count, rate(count, total))
    columns_of_detections = ("True Omega", "Runs", "Detections", "Rate (95% interval)")
    tables.append(Table("Detections of a background", columns_of_detections, (row,), summary=True))
    checks = (check,) if backgrounds[0].true else (check, _false_detections(count, total))
    return Section("Parameters", checks=checks, tables=tuple(tables))


def _false_detections(count: int, total: int) -> Check:
    return rate_check(
        "parameters.false_detections",
        f"Is a background that is not there detected in at most {FALSE_DETECTIONS:.0%} of runs?",
        count,
        total,
        FALSE_DETECTIONS,
        unit="runs",
        causes="A prior that holds the test-mass noise to a shape which it does not have.",
    )

"""How often the checks catch each planted fault, and from what size."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from validation.calibration.records import Catch, Realisation
from validation.calibration.sections.common import Row, rate_check
from validation.check import Check
from validation.content import Curve, Figure, Panel, Section, Table
from validation.faults import FAULTS, Fault

POWER = 0.95  # the share of runs in which a fault of its stated size must be caught
STATED_DAYS = 7.0  # the faults' sizes are stated for a week; on less, a miss is only a finding


def section(realisations: Sequence[Realisation], days: float = STATED_DAYS) -> Section:
    """A check, a row and a panel for each fault that was planted in records of `days`."""
    planted = [each.catches for each in realisations if each.catches]
    checks, rows, panels = [], [], []
    for name, fault in FAULTS.items():
        catches = [each[name] for each in planted if name in each]
        if not catches:
            continue
        sizes = np.sort([catch.smallest or math.inf for catch in catches])
        checks.append(_check(name, catches, required=days >= STATED_DAYS))
        rows.append(_row(fault, catches, sizes))
        if fault.sized and np.isfinite(sizes[0]):
            panels.append(_panel(fault, sizes))
    text = (
        f"Each fault is planted in the fits of {len(planted)} runs that did not fail. It is caught "
        "if it fails a required check."
    )
    table = Table(
        "Power",
        ("Fault", "Size", "Caught", f"Smallest caught in {POWER:.0%}", "Mostly by"),
        tuple(rows),
        '"Of the way" runs from the right estimate to the mistaken one. Such sizes are tried a '
        "factor of two apart, and the others 19% apart.",
        summary=True,
    )
    caption = "Power against size. An upright line marks the size that must be caught."
    figures = (Figure(caption, tuple(panels)),) if panels else ()
    return Section("Power", text, tuple(checks), (table,), figures)


def _check(name: str, catches: Sequence[Catch], required: bool) -> Check:
    fault = FAULTS[name]
    return rate_check(
        f"power.{name}",
        f"{fault.description} ({_size(fault.size, fault)}): is it caught in {POWER:.0%} of runs?",
        sum(not catch.by for catch in catches),
        len(catches),
        1 - POWER,
        unit="missed",
        causes="A check that has lost its reach, or a record shorter than a week.",
        required=required,
    )


def _row(fault: Fault, catches: Sequence[Catch], sizes: np.ndarray) -> Row:
    total = len(catches)
    caught = sum(bool(catch.by) for catch in catches)
    families = Counter(
        family for catch in catches for family in {topic.partition(".")[0] for topic in catch.by}
    )
    usual = sorted(family for family, count in families.items() if count > total / 2)
    return (
        fault.description,
        _size(fault.size, fault),
        f"{caught}/{total}",
        _size(sizes[math.ceil(POWER * total) - 1], fault),
        ", ".join(usual),
    )


def _size(size: float, fault: Fault) -> str:
    if math.isinf(size):
        return "not reached"
    if size == 1:
        return "whole"
    if 1e-5 <= size < 1:
        return f"{100 * size:.2g}% {fault.unit}"
    return f"{size:.3g} {fault.unit}"


def _panel(fault: Fault, sizes: np.ndarray) -> Panel:
    """The share of runs that catch a size: a staircase with a step at each run's smallest."""
    x = np.repeat(sizes[np.isfinite(sizes)], 2)
    share = (np.arange(len(x)) + 1) // 2 / len(sizes)
    curve = Curve("", np.r_[x[0] / 2, x, 2 * x[-1]], np.r_[0, share, share[-1]])
    return Panel(
        (curve,),
        fault.description,
        f"size [{fault.unit}]",
        "share caught",
        xlog=True,
        hlines=(POWER,),
        vlines=() if fault.size == 1 else (fault.size,),
    )

"""Did it change? A run against a baseline, stage by stage, then by channel and band."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulate.scenario import Scenario
from validation.baselines.file import Baseline
from validation.baselines.snapshot import JOINT, Snapshot
from validation.check import Band, Check, Status, bounded
from validation.content import Curve, Figure, Panel, Section, Table
from validation.settings import config
from validation.settings.limits import Limits
from validation.wording import band_name, frequency_unit

# Each stage's question and tolerance: far above another machine's rounding, and far below what would move a fit.
STAGES = {
    "orbits": ("Are the light travel times the baseline's?", 1e-7),
    "data": ("Are the data, and their truth, the baseline's?", 1e-4),
    "periodogram": ("Is the periodogram the baseline's?", 1e-4),
    "likelihood": ("Is the likelihood at fixed parameters the baseline's?", 1e-5),
}
SIGMAS = 3.0  # half the interval of a change, in Monte Carlo standard errors
STATUS: dict[str, Status] = {
    "regressed": "fail",
    "uncertain": "inconclusive",
    "improved": "pass",
    "unchanged": "pass",
}


@dataclass(frozen=True)
class Change:
    """Of the KL in one cell."""

    band: Band | None  # None for the whole band
    before: float
    after: float
    error: float  # half the interval [nats]
    margin: float  # the smallest change that matters [nats]

    @property
    def size(self) -> float:
        return self.after - self.before

    @property
    def word(self) -> str:
        """A change must be significant and matter. Not to have regressed, its whole interval must be in the margin."""
        if abs(self.size) > max(self.margin, self.error):
            return "regressed" if self.size > 0 else "improved"
        return "unchanged" if self.size + self.error <= self.margin else "uncertain"


def changes(before: Snapshot, after: Snapshot, channel: str, limits: Limits) -> list[Change]:
    """The whole band, then each octave.

    The mean of n draws misses by 1 / sqrt(n) standard deviations, which moves a KL of k by sqrt(2 k / n).
    """
    old, new = before.kl[channel], after.kl[channel]
    cells = [(None, sum(old), sum(new)), *zip(before.octaves, old, new, strict=True)]
    found = []
    for band, was, now in cells:
        variance = sum(
            2 * max(kl, 1) / side.draws for kl, side in ((was, before), (now, after)) if side.draws
        )
        margin = max(limits.regression_nats, limits.regression_share * was)
        found.append(Change(band, was, now, SIGMAS * math.sqrt(variance), margin))
    return found


def differences(old: Any, new: Any, name: str = "") -> list[str]:
    """The fields in which two scenarios differ, with both values."""
    if isinstance(old, dict) and isinstance(new, dict):
        prefix = f"{name}." if name else ""
        return [
            text
            for key in old | new
            for text in differences(old.get(key), new.get(key), prefix + key)
        ]
    return (
        []
        if old == new
        else [f"{name} is {new!r} here and {old!r} in the baseline".replace("None", "unset")]
    )


def regression_section(
    baseline: Baseline, scenario: dict | None, now: Snapshot | None, limits: Limits
) -> Section:
    text = f"The baseline is of {baseline.estimator}, and was accepted because: {baseline.reason}"
    question = "Is the scenario the baseline's?"
    # Built again, so that a field added since the baseline was written takes its default.
    old = baseline.scenario | config.options_of(config.build(Scenario, baseline.scenario))
    if different := differences(old, scenario):
        detail = f"Incomparable: {'; '.join(different)}."
        causes = (
            "Options that override the baseline's scenario; --quick implies the spectral fidelity."
        )
        check = Check("regression.scenario", question, "inconclusive", detail=detail, causes=causes)
        return Section("Against the baseline", text, (check,), (_summary("incomparable", detail),))
    checks = [
        Check(
            "regression.scenario", question, "pass", detail="The same data settings, seed and band."
        )
    ]
    if now is None:
        check = Check(
            "regression.posterior",
            "Is the estimate as good?",
            "inconclusive",
            detail="None is usable.",
        )
        return Section("Against the baseline", text, (*checks, check))

    before = baseline.snapshot
    checks += _stage_checks(before, now)
    cells = {
        channel: changes(before, now, channel, limits) for channel in before.kl if channel in now.kl
    }
    checks += [_posterior_check(channel, found) for channel, found in cells.items()]
    words = {change.word for found in cells.values() for change in found}
    overall = next(word for word in STATUS if word in words)
    moved = [
        check.id.partition(".")[2]
        for check in checks
        if check.status == "fail" and "posterior" not in check.id
    ]
    first = (moved or ["posterior"] * (overall != "unchanged") or ["none"])[0]
    total = cells[JOINT][0]
    detail = f"First stage that moved: {first}. KL went from {total.before:,.1f} to {total.after:,.1f} nats."
    status = "fail" if moved else STATUS[overall]
    question = "Did the run improve, stay unchanged or regress, and which stage moved first?"
    checks.insert(
        0, Check("regression.overall", question, status, detail=f"{overall.capitalize()}. {detail}")
    )
    tables = (_summary(overall, detail), _table(cells))
    return Section("Against the baseline", text, tuple(checks), tables, (_figure(before, now),))


def _summary(word: str, detail: str) -> Table:
    return Table("Against the baseline", ("Outcome", "Detail"), ((word, detail),), summary=True)


def _stage_checks(before: Snapshot, now: Snapshot) -> list[Check]:
    checks, first = [], None
    for stage, (question, tolerance) in STAGES.items():
        old, new = before.stages.get(stage, ()), now.stages[stage]
        distance = np.abs(np.subtract(old, new)).max() if len(old) == len(new) else np.inf
        detail = "Unchanged."
        if not distance <= tolerance:
            first = first or stage
            detail = (
                "This is the first stage that moved."
                if first == stage
                else f"It moved, after the {first}."
            )
        about: dict = {
            "basis": "far above rounding, and below what would move a fit.",
            "causes": "A change to this stage's code or to a library under it. If it is meant, accept a new baseline.",
        }
        id = f"regression.{stage}"
        # What follows a stage that moved is only its consequence, so the first is the one that fails the run.
        checks.append(
            bounded(
                id,
                question,
                distance,
                tolerance,
                detail=detail,
                required=first in (None, stage),
                **about,
            )
        )
    return checks


def _posterior_check(channel: str, found: list[Change]) -> Check:
    order = list(STATUS)
    worst = min(
        found, key=lambda change: (order.index(change.word), -abs(change.size) / change.margin)
    )
    allowance = f" ± {worst.error:.1f}" if worst.error else ""
    return Check(
        "regression.posterior" + ("" if channel == JOINT else f".{channel}"),
        "Is the estimate as near the truth as the baseline's, in every octave and overall?",
        STATUS[worst.word],
        worst.size,
        worst.margin,
        unit="nats",
        basis="the settings limits.regression_nats and limits.regression_share, whichever gives more. "
        f"To pass, the change plus {SIGMAS:g} Monte Carlo errors must be inside it.",
        detail=f"{worst.word.capitalize()}: KL went from {worst.before:,.1f} to {worst.after:,.1f}{allowance} nats.",
        causes="A change to the model or its settings. If uncertain, the chains are too short to tell.",
        channel=None if channel == JOINT else channel,
        band=worst.band,
    )


def _table(cells: dict[str, list[Change]]) -> Table:
    rows = tuple(
        (
            band_name(row[0].band) if row[0].band else "Whole band",
            *(f"{change.word} ({change.before:,.1f} → {change.after:,.1f})" for change in row),
        )
        for row in zip(*cells.values(), strict=True)
    )
    columns = ("Band", *("Whole matrix" if name == JOINT else f"PSD of {name}" for name in cells))
    return Table("KL by channel and band, before and after [nats]", columns, rows)


def _figure(before: Snapshot, now: Snapshot) -> Figure:
    name, unit = frequency_unit(before.octaves[-1][1])
    x, label = np.sqrt(np.prod(before.octaves, axis=1)) / unit, f"Frequency [{name}]"

    def curves(old: tuple[float, ...], new: tuple[float, ...]) -> tuple[Curve, ...]:
        was = Curve("before", x, np.array(old), "dashed", colour="#111111")
        return was, Curve("after", x, np.array(new), "markers")

    panels = [
        Panel(
            curves(before.kl[JOINT], now.kl[JOINT]),
            "Whole matrix",
            label,
            "KL per octave [nats]",
            True,
        )
    ]
    panels += [
        Panel(
            curves(old, now.ratio[key]),
            f"PSD of {key}",
            label,
            "Ratio to the truth",
            True,
            hlines=(1.0,),
        )
        for key, old in before.ratio.items()
        if key in now.ratio
    ]
    return Figure(
        "The baseline and this run, octave by octave.", tuple(panels), 2, "regression.posterior"
    )

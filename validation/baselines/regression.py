"""Did it change? A run against a baseline, stage by stage, then by channel and band."""

from typing import Any

import numpy as np

from simulate.scenario import Scenario
from validation.baselines.changes import HELD_OUT_SIGMAS, SIGMAS, Change, Outcome, changes
from validation.baselines.file import Baseline
from validation.baselines.snapshot import JOINT, Snapshot
from validation.check import Check, Status, bounded
from validation.content import Curve, Figure, Panel, Section, Table
from validation.settings import config
from validation.settings.limits import Limits
from validation.wording import band_name, frequency_unit

TITLE = "Against the baseline"
# Each stage's question and tolerance: far above another machine's rounding, and far below what
# would move a fit.
STAGES = {
    "orbits": ("Are the light travel times the baseline's?", 1e-7),
    "data": ("Are the data, and their truth, the baseline's?", 1e-4),
    "periodogram": ("Is the periodogram the baseline's?", 1e-4),
    "likelihood": ("Is the likelihood at fixed parameters the baseline's?", 1e-5),
}
STATUS: dict[Outcome, Status] = {"regressed": "fail", "uncertain": "inconclusive"}  # others pass
WORDS = {"moved": "moved within the margin"}  # where the outcome's own name says too little
RENEW = (
    "To renew it, validate without --baseline, then run `lisa-noise baseline RUN_FOLDER "
    "--out FILE.json --reason TEXT`."
)
FORMAT_1 = (
    "The baseline is from release 0.2.0 or earlier, which simulated noise below its stated level "
    "and treated gaps and glitches differently, so its data cannot be made again."
)

type Cells = dict[str, list[Change]]  # by channel: the whole band, then each octave


def regression_section(
    baseline: Baseline, scenario: dict[str, Any], now: Snapshot | None, limits: Limits
) -> Section:
    """Compare the run of `scenario` with `baseline`. `now` is None if its estimate is unusable."""
    text = f"The baseline is of {baseline.estimator}, and was accepted because: {baseline.reason}"
    same = _scenario_check(baseline.scenario, scenario)
    if same.status != "pass":
        return Section(TITLE, text, (same,), (_summary("incomparable", same.detail),))
    before = baseline.snapshot
    if before is None or now is None:
        outcome, detail = _unusable(before, now)
        return Section(TITLE, text, (_overall(outcome, detail), same), (_summary(outcome, detail),))

    stages = _stage_checks(before, now)
    moved = next((check for check in stages if check.status == "fail"), None)
    if moved is not None or before.ratio.keys() != now.ratio.keys():
        stage = moved.id.partition(".")[2] if moved else "data"
        why = FORMAT_1 if baseline.format_version == 1 else "The estimates cannot be compared."
        detail = f"First stage that moved: {stage}. {why} {RENEW}"
        overall = _overall("incomparable", detail, "fail")
        return Section(TITLE, text, (overall, same, *stages), (_summary("incomparable", detail),))

    score = "KL" if before.kl else "The held-out loss"
    cells = {channel: changes(before, now, channel, limits) for channel in (JOINT, *before.ratio)}
    outcome, detail = _conclusion(cells, score)
    posterior = [_posterior_check(channel, found, score) for channel, found in cells.items()]
    checks = (_overall(outcome, detail), same, *stages, *posterior)
    tables = (_summary(outcome, detail), _table(cells))
    return Section(TITLE, text, checks, tables, (_figure(before, now, cells),))


def differences(old: Any, new: Any, name: str = "") -> list[str]:
    """The fields in which two scenarios differ, with both values."""
    if isinstance(old, dict) and isinstance(new, dict):
        prefix = f"{name}." if name else ""
        found = (differences(old.get(key), new.get(key), prefix + key) for key in old | new)
        return [text for texts in found for text in texts]
    if old == new:
        return []
    here, there = ("unset" if value is None else repr(value) for value in (new, old))
    return [f"{name} is {here} here and {there} in the baseline"]


def _scenario_check(old: dict[str, Any], new: dict[str, Any]) -> Check:
    if "data" in old and "data" in new:  # the file may have moved: its samples are compared later
        old = old | {"data": new["data"]}
    elif "data" not in old:  # built again, so that a field added since then takes its default
        old = old | config.options_of(config.build(Scenario, old))
    id, question = "regression.scenario", "Is the scenario the baseline's?"
    different = differences(old, new)
    if not different:
        return Check(id, question, "pass", detail="The same data settings, seed and band.")
    causes = "Options that override the baseline's scenario; --quick implies the spectral fidelity."
    detail = f"Incomparable: {'; '.join(different[:8])}."
    return Check(id, question, "inconclusive", detail=detail, causes=causes)


def _unusable(before: Snapshot | None, now: Snapshot | None) -> tuple[Outcome, str]:
    if before is not None:
        return "regressed", "The estimate is no longer usable."
    if now is not None:
        return "improved", "The estimate is usable now. Accept a new baseline to keep it so."
    return "unchanged", "The estimate is unusable, as the baseline's was."


def _overall(outcome: Any, detail: str, status: Status | None = None) -> Check:
    return Check(
        "regression.overall",
        "Did the run improve, stay unchanged or regress, and which stage moved first?",
        status or STATUS.get(outcome, "pass"),
        detail=f"{WORDS.get(outcome, outcome).capitalize()}. {detail}",
    )


def _summary(outcome: str, detail: str) -> Table:
    row = (WORDS.get(outcome, outcome), detail)
    return Table(TITLE, ("Outcome", "Detail"), (row,), summary=True)


def _stage_checks(before: Snapshot, now: Snapshot) -> list[Check]:
    """What follows a stage that moved is only its consequence, so only the first is required."""
    checks: list[Check] = []
    for stage, new in now.stages.items():
        question, tolerance = STAGES[stage]
        old = before.stages.get(stage, ())
        distance = np.abs(np.subtract(old, new)).max() if len(old) == len(new) else np.inf
        check = bounded(
            f"regression.{stage}",
            question,
            distance,
            tolerance,
            detail="Unchanged." if distance <= tolerance else "It moved.",
            basis="far above rounding, and below what would move a fit.",
            causes="A change to this stage's code, or to a library under it.",
            required=all(earlier.status == "pass" for earlier in checks),
        )
        checks.append(check)
    return checks


def _conclusion(cells: Cells, score: str) -> tuple[Outcome, str]:
    """The outcome of the cell that most needs telling, and where that is."""
    channel, change = min(
        ((channel, change) for channel, found in cells.items() for change in found),
        key=lambda cell: cell[1].rank,
    )
    total = f"{score} {_went(cells[JOINT][0], score)}."
    if change.outcome == "unchanged":
        return change.outcome, f"First stage that moved: none. {total}"
    place = "the whole matrix" if channel == JOINT else f"the PSD of {channel}"
    band = band_name(change.band) if change.band else "the whole band"
    level = f"its level changed by {change.level:+.1%}, and " if change.level else ""
    return change.outcome, (
        f"First stage that moved: posterior. {total} Most of all in {place}, {band}: {level}"
        f"its score changed by {change.size:+,.1f} nats, against a margin of {change.margin:,.1f}."
    )


def _went(change: Change, score: str) -> str:
    error = f" \N{PLUS-MINUS SIGN} {change.error:.1f}" if change.error else ""
    if score == "KL":
        return f"went from {change.before:,.1f} to {change.after:,.1f}{error} nats"
    return f"changed by {change.size:+,.1f} nats"


def _posterior_check(channel: str, found: list[Change], score: str) -> Check:
    worst = min(found, key=lambda change: change.rank)
    if score == "KL":
        basis = (
            "the settings limits.regression_nats and limits.regression_share, whichever gives "
            f"more. To pass, the change plus {SIGMAS:g} Monte Carlo errors must be inside it."
        )
    else:
        basis = (
            f"the setting limits.regression_nats, or {HELD_OUT_SIGMAS:g} standard errors of the "
            "change if that is more."
        )
    word = WORDS.get(worst.outcome, worst.outcome)
    return Check(
        "regression.posterior" if channel == JOINT else f"regression.posterior.{channel}",
        "Is the estimate as good as the baseline's, in every octave and overall?",
        STATUS.get(worst.outcome, "pass"),
        worst.size,
        worst.margin,
        unit="nats",
        basis=basis,
        detail=f"{word.capitalize()}. {score} {_went(worst, score)}.",
        causes="A change to the model or its settings. If uncertain, the chains are too short.",
        channel=None if channel == JOINT else channel,
        band=worst.band,
    )


def _table(cells: Cells) -> Table:
    def cell(change: Change) -> str:
        level = f", level {change.level:+.1%}" if change.level else ""
        return f"{change.outcome} ({change.size:+,.1f}{level})"

    rows = tuple(
        (band_name(row[0].band) if row[0].band else "Whole band", *map(cell, row))
        for row in zip(*cells.values(), strict=True)
    )
    columns = ("Band", *("Whole matrix" if name == JOINT else f"PSD of {name}" for name in cells))
    return Table("Change of the score by channel and band [nats]", columns, rows)


def _figure(before: Snapshot, now: Snapshot, cells: Cells) -> Figure:
    unit_name, unit = frequency_unit(before.octaves[-1][1])
    x = np.sqrt(np.prod(before.octaves, axis=1)) / unit
    xlabel = f"Frequency [{unit_name}]"
    sizes, margins = np.array([(change.size, change.margin) for change in cells[JOINT][1:]]).T
    curves = (Curve("margin", x, -margins, "band", margins), Curve("after", x, sizes, "markers"))
    panels = [Panel(curves, "Whole matrix", xlabel, "Change of the score [nats]", xlog=True)]
    ylabel = "Ratio to the truth" if before.kl else "Ratio to the data"
    for channel, old in before.ratio.items():
        was = Curve("before", x, np.array(old), "dashed", colour="#111111")
        after = Curve("after", x, np.array(now.ratio[channel]), "markers")
        title = f"PSD of {channel}"
        panels.append(Panel((was, after), title, xlabel, ylabel, xlog=True, hlines=(1.0,)))
    caption = "The baseline and this run, octave by octave."
    return Figure(caption, tuple(panels), 2, "regression.posterior")

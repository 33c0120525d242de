"""How much an estimate's score changed from a baseline's, in each channel and octave."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from validation.baselines.snapshot import Snapshot
from validation.check import Band
from validation.settings.limits import Limits

SIGMAS = 3.0  # half the interval of a change, in Monte Carlo standard errors
# Standard errors by which a held-out loss must change. They rest on 16 parts, and Student's t with
# 15 degrees of freedom passes 4.5 once in 4,700 times: under 1% for the 44 cells of a run.
HELD_OUT_SIGMAS = 4.5
# What counts as a move: far above another machine's rounding, and far below any margin.
MOVED_NATS = 0.5
MOVED_LEVEL = 0.01  # of a PSD

type Outcome = Literal["regressed", "uncertain", "improved", "moved", "unchanged"]
OUTCOMES: tuple[Outcome, ...] = ("regressed", "uncertain", "improved", "moved", "unchanged")


@dataclass(frozen=True)
class Change:
    """Of the score in one cell: the KL, or without a truth the held-out loss [nats]."""

    band: Band | None  # None for the whole band
    before: float
    after: float
    error: float  # half the interval that the chains' finite length leaves [nats]
    margin: float  # the smallest change that matters [nats]
    level: float = 0.0  # the PSD's relative change, or 0 if it did not move

    @property
    def size(self) -> float:
        """Positive for the worse [nats]."""
        return self.after - self.before

    @property
    def outcome(self) -> Outcome:
        """A change must be significant and matter. To pass, all its interval must be allowed."""
        if abs(self.size) > max(self.margin, self.error):
            return "regressed" if self.size > 0 else "improved"
        if self.size + self.error > self.margin:
            return "uncertain"
        if self.level or abs(self.size) > max(MOVED_NATS, self.error):
            return "moved"
        return "unchanged"

    @property
    def rank(self) -> tuple[int, float, float]:
        """Sorts the change that most needs telling first."""
        level = abs(self.level) if self.outcome == "moved" else 0.0
        return OUTCOMES.index(self.outcome), -level, -abs(self.size) / self.margin


def changes(before: Snapshot, after: Snapshot, channel: str, limits: Limits) -> list[Change]:
    """For one channel, or the whole matrix: the whole band, then each octave."""
    bands = [None, *before.octaves]
    levels = [0.0, *_level_changes(before, after, channel)]
    old, new = _with_total(before.scores(channel)), _with_total(after.scores(channel))
    found = []
    for band, level, old_parts, new_parts in zip(bands, levels, old, new, strict=True):
        was, now = float(old_parts.sum()), float(new_parts.sum())
        if before.kl:
            error = SIGMAS * math.hypot(_kl_error(was, before.draws), _kl_error(now, after.draws))
            margin = limits.regression_share * was
        else:  # Two equally good estimates differ on held-out data by chance: measure how much.
            error = 0.0
            scatter = np.std(new_parts - old_parts, ddof=1) * math.sqrt(len(old_parts))
            margin = HELD_OUT_SIGMAS * float(scatter)
        found.append(Change(band, was, now, error, max(margin, limits.regression_nats), level))
    return found


def _with_total(scores: np.ndarray) -> np.ndarray:
    return np.vstack([scores.sum(axis=0), scores])


def _kl_error(kl: float, draws: float | None) -> float:
    """The mean of n draws misses by 1 / sqrt(n) sigma, which moves a KL of k by sqrt(2 k / n)."""
    return math.sqrt(2 * max(kl, 1) / draws) if draws else 0.0


def _level_changes(before: Snapshot, after: Snapshot, channel: str) -> list[float]:
    """By octave. A level from m bins and n draws has a Monte Carlo error of 1 / sqrt(m n)."""
    if channel not in before.ratio:
        return [0.0] * len(before.octaves)
    with np.errstate(all="ignore"):
        change = np.divide(after.ratio[channel], before.ratio[channel]) - 1
    per_draw = sum(1 / side.draws for side in (before, after) if side.draws)
    error = np.sqrt(per_draw / np.maximum(after.bins or 1, 1))
    moved = np.isfinite(change) & (np.abs(change) > MOVED_LEVEL + SIGMAS * error)
    return np.where(moved, change, 0.0).tolist()

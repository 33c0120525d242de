"""Whitening on tiles of time and frequency, and what else is kept of each week of a long record.

Each week is scanned in frequency on its own. The scan here adds the weeks up, so it finds an error
that is too small for one week but lasts for several.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lisa_noise.constants import DAY
from lisa_noise.linalg import scan
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import psds
from validation.check import Band, Check, Measurement, Range, tested
from validation.checks import scores, significance
from validation.checks.inspection import Inspected
from validation.checks.whitened import Whitened
from validation.checks.whitening import ALLOWANCES, BASIS, DATA
from validation.data.dataset import Dataset
from validation.wording import days_name

CELLS = 400  # evenly in ln f: 1.7% wide in LISA's band
LEVEL_RATIO = 10**0.5  # between the edges of the bands in which levels and KL are followed
# An error of the power that no length of record makes a failure. It moves error bars by 0.5%.
TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Tile:
    """The little that is kept of one week."""

    days: tuple[float, float]
    band: Band
    count: np.ndarray  # (cell,): independent Fourier bins, outside the nulls' cores
    power: RealImag  # (p, p, cell): the sum of the whitened z z^H over those
    # (band,) each: the geometric mean of the PSDs, by "data", "estimate" and "truth", and by "low"
    # and "high" for the estimate's 90% band.
    levels: dict[str, np.ndarray]
    kl: np.ndarray | None  # (band,) [nats]
    gaps: np.ndarray  # (gap, 2) [days]
    transients: np.ndarray  # (transient, 2): the day and the SNR


def cell_edges(band: Band) -> np.ndarray:
    """(cell + 1,) [Hz]."""
    return np.geomspace(*band, CELLS + 1)


def level_bands(band: Band) -> list[Band]:
    """The bands [Hz] of `Tile.levels` and `Tile.kl`."""
    return scores.bands(cell_edges(band), LEVEL_RATIO, least=CELLS // 40)


def summarise(
    days: tuple[float, float],
    dataset: Dataset,
    inspected: Inspected,
    whitened: dict[str | None, Whitened],
    divergence: np.ndarray | None,
) -> Tile:
    """The tile of a stretch, from its own data `whitened` by the estimate."""
    joint, conditioned = whitened[None], dataset.conditioned
    cuts = np.searchsorted(joint.f, cell_edges(conditioned.band))
    spans = np.column_stack([cuts[:-1], cuts[1:]])
    weight = ~joint.core * joint.kept / joint.inflation
    power = RealImag(*(scan.window_sums(part * weight, spans) for part in scan.outer(joint.z.T)))
    bands = level_bands(conditioned.band)
    index = scores.band_index(joint.f, bands)

    def day(t: float) -> float:
        return days[0] + (t - dataset.series.t0) / DAY

    glitches = [(day(one.start), one.snr) for one in conditioned.transients]
    return Tile(
        days,
        conditioned.band,
        scan.window_sums(weight, spans),
        power,
        _levels(dataset, inspected, whitened, index, len(bands)),
        None if divergence is None else np.bincount(index, divergence, len(bands)),
        np.reshape([(day(gap.start), day(gap.stop)) for gap in conditioned.gaps], (-1, 2)),
        np.reshape(glitches, (-1, 2)),
    )


@np.errstate(all="ignore")  # a band may be empty, and an estimate may have negative PSDs
def _levels(
    dataset: Dataset,
    inspected: Inspected,
    whitened: dict[str | None, Whitened],
    index: np.ndarray,
    size: int,
) -> dict[str, np.ndarray]:
    def mean(values: np.ndarray, index: np.ndarray) -> np.ndarray:
        return np.bincount(index, values, size) / np.bincount(index, minlength=size)

    def level(spectrum: np.ndarray, index: np.ndarray) -> np.ndarray:
        return np.exp(mean(np.log(psds(spectrum)).mean(axis=-1), index))

    estimate = level(inspected.spectrum, index)
    channels = [white.power for key, white in whitened.items() if key or len(whitened) == 1]
    levels = {"estimate": estimate, "data": estimate * mean(np.mean(channels, axis=0), index)}
    if dataset.true_spectrum is not None:
        levels["truth"] = level(dataset.true_spectrum, index)
    if inspected.draws is not None:
        grid = inspected.grid[inspected.even]
        drawn = np.array([level(draw, index[grid]) for draw in inspected.draws[:, inspected.even]])
        spread = np.quantile(drawn / drawn.mean(axis=0), [0.05, 0.95], axis=0)
        levels["low"], levels["high"] = estimate * spread
    return levels


def tile_check(tiles: Sequence[Tile]) -> Check:
    """Scan the fitted data in every run of two or more tiles, and every window of frequency."""
    about: dict = {
        "basis": f"{BASIS}{ALLOWANCES} An error under {TOLERANCE:.0%} always passes.",
        "causes": "An estimate that does not follow a drift, a step or a yearly modulation, or "
        "that is a little wrong in every week.",
    }
    question = f"Does the estimate whiten {DATA['fitted']} in every band, over weeks and months?"
    make = partial(tested, "whitening.fitted.tiles", question, **about)
    count = np.stack([tile.count for tile in tiles], axis=-1)  # (cell, tile)
    power = RealImag(*np.stack([tile.power for tile in tiles], axis=-1))
    if not np.isfinite(power.re).all():
        return make(z=math.nan, detail="An indefinite matrix cannot whiten anything.")
    runs = scan.windows(len(tiles), 2, steps=4)
    spans = scan.windows(CELLS, steps=4)
    count = scan.window_sums(count, runs)
    power = RealImag(*(scan.window_sums(part, runs) for part in power))
    tests, worst = 0, None
    for k, (first, last) in enumerate(runs):
        for q, found in _scans(power.at(..., k), count[:, k], spans):
            tests += len(found.count)
            deviance = scan.deviance(_beyond_tolerance(found.power), found.count)
            i = int(np.argmax(deviance))
            z = float(significance.chi_squared_sigmas(deviance[i], q**2))
            if worst is None or z > worst[0]:
                worst = z, found, i, (tiles[first].days[0], tiles[last - 1].days[1])
    if worst is None:
        return make(z=math.nan, detail="There are too few Fourier bins to judge.")
    z, found, i, days = worst
    ratios = np.linalg.eigvalsh(found.power.at(..., [i]).joined()[0])
    furthest = significance.power_ratio(ratios, found.count[i], None)
    return make(
        z=z,
        tests=tests,
        band=tuple(cell_edges(tiles[0].band)[found.spans[i]].tolist()),
        detail=f"{days_name(days)}, in {'the mean' if len(ratios) == 1 else 'one combination'} of "
        "the channels.",
        measured=Measurement(
            furthest.quantity, furthest.value, within=partial(_widened, exact=furthest)
        ),
    )


def _scans(total: RealImag, count: np.ndarray, spans: np.ndarray) -> list[tuple[int, scan.Scan]]:
    """Of the matrix and of its trace, from their sums over each cell, with the size of each."""
    p = len(total.re)
    mean = total.scaled(1 / np.maximum(count, np.finfo(float).tiny))
    trace = np.einsum("iin->n", mean.re)[None, None] / p
    scans = [(p, scan.scan(mean, count, spans))]
    scans.append((1, scan.scan(RealImag(trace, np.zeros_like(trace)), p * count, spans)))
    return [(size, found) for size, found in scans if len(found.count)]


def _beyond_tolerance(power: RealImag) -> RealImag:
    """`power` (p, p, window), moved towards the identity by `TOLERANCE` in each direction."""
    identity = np.eye(len(power.re))[..., None]
    error = RealImag(power.re - identity, power.im)
    rms = np.sqrt(np.sum(error.re**2 + error.im**2, axis=(0, 1)) / len(identity))
    left = error.scaled(1 - TOLERANCE / np.maximum(rms, TOLERANCE))
    return RealImag(left.re + identity, left.im)


def _widened(sigmas: float, exact: Measurement) -> Range:
    assert exact.within is not None
    low, high = exact.within(sigmas)
    return low and max(low - TOLERANCE, 0), high and high + TOLERANCE

"""Do the data, divided by the estimate, look like white Gaussian noise? This needs no truth.

Each check is the worst of many windows of frequency. A pooled test would miss an error in one band.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from lisa_noise.linalg import scan
from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import cholesky, solve_lower, whitening
from lisa_noise.records import Null
from validation.check import Band, Check, Measurement, Range, not_applicable, tested
from validation.checks import scores, significance
from validation.checks.whitened import Whitened

MIN_BINS = 24  # Fourier bins that a data set needs to be judged, and Kolmogorov's law to hold
MIN_SAMPLES = 2  # independent ones in a window of the scan for power
# From 16 bins up, some window keeps 85% of the significance of any error. Narrower windows are for
# gross errors only, so fewer will do, and they take less of the false-alarm budget.
FINE_WINDOWS = {"narrowest": 16, "growth": 2 ** (1 / 3), "steps": 8}
NARROW_WINDOWS = {"narrowest": 4, "growth": 2**0.5, "steps": 2}
NULL_BINS = (32, 128, 512)  # widths of the windows below, across and above each null
RIPPLE_BINS = 512  # in each term of the sum that finds small errors spread over the band
DATA = {
    "fitted": "the fitted data",
    "independent": "the independent data",
    "held_out": "the held-out data",
    "given": "the given data",
}
BASIS = "this check's share of the run's false-alarm budget (Holm's method)."
ALLOWANCES = " It allows for the windows scanned, and for the correlation of neighbouring bins."
FOR_SCATTER = " It also allows for the estimate's own scatter."
QUESTIONS = {
    "variance": "Do {} have the estimated power in every band?",
    "matrix": "Does the whole matrix whiten {} in every band?",
    "gain": "Is each channel of {} at the estimated level, given the other channels?",
    "nulls": "Does the estimate whiten {} in and beside the nulls?",
    "normality": "Are {} Gaussian once whitened, by decade and inside the nulls?",
    "outliers": "Is every single Fourier bin of {} as quiet as the estimate allows?",
}
CAUSES = {
    "variance": "A wrong scale (one-sided against two-sided, ASD for PSD, the taper's power), too "
    "stiff a model, or a feature that is not in the data.",
    "matrix": "Cross-spectra that are missing or conjugated (scipy.signal.csd conjugates), or "
    "channels in another order.",
    "gain": "One channel that is scaled apart from the others. Where the channels are coherent, a "
    "fraction of a percent spoils their quietest combination.",
    "nulls": "A null that is misplaced, smeared over, or too deep for its drift; or an estimate "
    "from another epoch.",
    "normality": "An estimate that is too high in some bins and too low in others, or data that "
    "are not Gaussian.",
    "outliers": "A line, or a binary left in the data, that is not modelled.",
}


class Worst(NamedTuple):
    """The most significant of `tests` windows."""

    z: float
    tests: int
    band: Band
    detail: str
    measured: Measurement


def whitening_checks(
    name: str, whitened: dict[str | None, Whitened], nulls: Sequence[Null]
) -> list[Check]:
    """The checks on one data set, whose `name` is a key of `DATA`."""

    def check(test: str, channel: str | None, run: Callable[[Whitened], Worst | None]) -> Check:
        return _check(name, test, channel, whitened[channel], run)

    every_window = _every_window(len(whitened[None].f))
    checks = [check("variance", key, partial(_power, spans=every_window)) for key in whitened]
    checks.append(check("matrix", None, lambda w: _either(_matrix(w, every_window), _ripple(w))))
    if nulls and name != "held_out":
        for key in whitened:
            own = [null for null in nulls if null.channel == key] or nulls
            test = partial(_power if key else _matrix, spans=_around(whitened[key], own))
            checks.append(check("nulls", key, test))
    else:
        why = "The nulls move, so other days have theirs elsewhere."
        if not nulls:
            why = "No null is known in this band."
        question = QUESTIONS["nulls"].format(DATA[name])
        checks.append(not_applicable(f"whitening.{name}.nulls", question, why))
    checks += [check("normality", key, _normality) for key in whitened]
    if name == "fitted":
        checks.append(check("outliers", None, _outlier))
    return checks


def _check(
    name: str,
    test: str,
    channel: str | None,
    white: Whitened,
    run: Callable[[Whitened], Worst | None],
) -> Check:
    id = f"whitening.{name}.{test}" + (f".{channel}" if channel else "")
    basis = BASIS + ALLOWANCES + (FOR_SCATTER if white.estimate_bins else "")
    question = QUESTIONS[test].format(DATA[name])
    make = partial(tested, id, question, causes=CAUSES[test], channel=channel, basis=basis)
    if not np.isfinite(white.power).all():
        return make(math.nan, detail="An indefinite matrix cannot whiten anything.")
    worst = run(white) if len(white.f) >= MIN_BINS else None
    if worst is None:
        return make(math.nan, detail="There are too few Fourier bins to judge.")
    return make(worst.z, worst.tests, band=worst.band, detail=worst.detail, measured=worst.measured)


@lru_cache(maxsize=2)
def _every_window(size: int) -> np.ndarray:
    narrow = scan.windows(size, **NARROW_WINDOWS)  # type: ignore[arg-type]
    narrow = narrow[np.ptp(narrow, axis=1) < FINE_WINDOWS["narrowest"]]
    return np.concatenate([narrow, scan.windows(size, **FINE_WINDOWS)])  # type: ignore[arg-type]


def _around(white: Whitened, nulls: Sequence[Null]) -> np.ndarray:
    sides = np.array([(-1, 0), (-0.5, 0.5), (0, 1)]) * white.df
    bands = [null.frequency + sides * width for null in nulls for width in NULL_BINS]
    return white.spans(np.array(bands), MIN_BINS)


def _band(white: Whitened, span: np.ndarray) -> Band:
    return float(white.f[span[0]]), float(white.f[span[1] - 1])


def _either(first: Worst | None, second: Worst | None) -> Worst | None:
    if first is None or second is None:
        return first or second
    worse = first if first.z > second.z else second
    return worse._replace(tests=first.tests + second.tests)


def _worst_window(
    white: Whitened, power: RealImag, spans: np.ndarray, samples: int, least: float
) -> Worst | None:
    """Scan `power` (q, q, frequency), each bin of which is a mean over so many `samples`."""
    q = len(power.re)
    count, n_estimate = white.n_effective(spans, directions=q)
    enough = samples * count >= least
    if not enough.any():
        return None
    spans, count = spans[enough], samples * count[enough]
    n_estimate = None if n_estimate is None else samples * n_estimate[enough]
    mean = RealImag(*(white.means(part, spans) for part in power))
    deviance = scan.deviance(mean, count, n_estimate)
    i = int(np.argmax(deviance))
    first, last = spans[i]
    # Summed again, since a running sum loses a very quiet window to rounding.
    inside = power.at(..., slice(first, last)).joined()
    ratios = np.linalg.eigvalsh(np.average(inside, axis=0, weights=white.kept[first:last]))
    if q == 1:
        seen = f"the data have {ratios[0]:.4g}"
    else:
        seen = f"combinations of the channels have {ratios[0]:.3g} to {ratios[-1]:.3g}"
    return Worst(
        float(significance.chi_squared_sigmas(deviance[i], q**2)),
        len(spans),
        _band(white, spans[i]),
        f"In {last - first:,} Fourier bins, {seen} times the estimated power.",
        significance.power_ratio(ratios, count[i], None if n_estimate is None else n_estimate[i]),
    )


def _power(white: Whitened, spans: np.ndarray) -> Worst | None:
    """Too much or too little power, averaged over the components."""
    power = white.power[None, None]
    return _worst_window(white, RealImag(power, np.zeros_like(power)), spans, white.p, MIN_SAMPLES)


def _matrix(white: Whitened, spans: np.ndarray) -> Worst | None:
    """Too much or too little power in any combination of the components."""
    least = scan.MIN_BINS_PER_CHANNEL * white.p
    return _worst_window(white, scan.outer(white.z.T), spans, 1, least)


def _ripple(white: Whitened) -> Worst | None:
    """The deviance summed over narrow bands, whose errors would cancel in a wide window."""
    white = white.where(white.intact & ~white.core)
    first = np.arange(len(white.f) // RIPPLE_BINS) * RIPPLE_BINS
    if len(first) < 2:
        return None
    # A sum needs only the mean inflation, but needs it unbiased: hence the long blocks.
    inflation = significance.block_inflation(white.z, RIPPLE_BINS)[0].mean()
    white = replace(white, inflation=inflation * white.kept)  # it holds what the gaps do, too
    spans = np.column_stack([first, first + RIPPLE_BINS])
    mean = RealImag(*(white.means(part, spans) for part in scan.outer(white.z.T)))
    total = scan.deviance(mean, *white.n_effective(spans)).sum()
    dof = len(first) * white.p**2
    within = partial(significance.reduced_chi_squared_range, dof=dof)
    return Worst(
        float(significance.chi_squared_sigmas(total, dof)),
        1,
        (white.f[0], white.f[-1]),
        f"Summed over {len(first)} narrow bands, chi-squared is {total:,.0f} for {dof:,} degrees "
        "of freedom.",
        Measurement("reduced chi-squared", float(total / dof), within=within),
    )


def _kolmogorov(white: Whitened, bands: list[Band], where: str = "") -> Worst | None:
    spans = white.spans(np.array(bands), MIN_BINS)
    if not len(spans):
        return None
    distance = np.array([significance.normal_distance(white.z[slice(*span)]) for span in spans])
    count, n_estimate = white.n_effective(spans)
    if n_estimate is not None:
        count = 1 / (1 / count + 1 / n_estimate)
    samples = 2 * white.p * count
    z = significance.kolmogorov_sigmas(distance, samples)
    i = int(np.argmax(z))
    within = partial(significance.kolmogorov_range, samples=samples[i])
    return Worst(
        float(z[i]),
        len(z),
        _band(white, spans[i]),
        f"Kolmogorov's distance from a unit normal{where}.",
        Measurement("distance", float(distance[i]), within=within),
    )


def _normality(white: Whitened) -> Worst | None:
    white, everywhere = white.where(white.intact), (0.0, np.inf)
    if len(white.f) < MIN_BINS:
        return None
    return _either(
        _kolmogorov(white, [*scores.bands(white.f), everywhere]),
        _kolmogorov(white.where(white.core), [everywhere], ", inside the nulls"),
    )


def _outlier(white: Whitened) -> Worst | None:
    white = white.where(white.intact & ~white.core)
    if len(white.f) < MIN_BINS:
        return None
    i, dof = int(np.argmax(white.power)), 2 * white.p
    within = partial(significance.reduced_chi_squared_range, dof=dof)
    return Worst(
        float(significance.chi_squared_sigmas(dof * white.power[i], dof)),
        len(white.f),
        (white.f[i], white.f[i]),
        f"This is the loudest of {len(white.f):,} bins.",
        Measurement("power ratio", float(white.power[i]), within=within),
    )


def gain_checks(spectrum: np.ndarray, white: Whitened, channels: Sequence[str]) -> list[Check]:
    """Whether the fitted data would be more likely with one channel scaled, in some window.

    `white` is jointly whitened by `spectrum`. Where the channels are coherent, this is far more
    sensitive than a channel's own power, and it has one degree of freedom where the matrix has p^2.
    """
    if len(channels) == 1:
        return []
    root = whitening(spectrum)[0]
    d = np.einsum("fij,fj->if", cholesky(spectrum), white.z)
    # The terms of d^H S^-1 d that hold one channel twice, and half of those that hold it once.
    twice = np.sum(np.abs(root) ** 2, axis=1).T * np.abs(d) ** 2
    once = (d.conj() * np.einsum("fji,fj->if", root.conj(), white.z)).real - twice
    return [
        _check("fitted", "gain", channel, white, partial(_gain, twice=twice[i], once=once[i]))
        for i, channel in enumerate(channels)
    ]


def _gain(white: Whitened, twice: np.ndarray, once: np.ndarray) -> Worst:
    """The likelihood ratio for multiplying a channel by g, at its best g."""
    weight = white.kept / (white.taper + white.p * (white.inflation - white.taper))
    spans = _every_window(len(white.f))
    spans = spans[np.ptp(spans, axis=1) >= FINE_WINDOWS["narrowest"]]
    n, a, b = scan.window_sums(weight * np.array([np.ones(len(weight)), twice, once]), spans)
    a = np.maximum(a, 1e-30 * n)  # a running sum may lose a very quiet window to rounding
    g = np.maximum(np.sqrt(b**2 + 4 * a * n) - b, 1e-30 * a) / (2 * a)
    nats = 2 * n * np.log(g) - (g**2 - 1) * a - 2 * (g - 1) * b
    i = int(np.argmax(nats))
    z, ratio = math.sqrt(2 * max(nats[i], 1e-9)), float(g[i] ** -2)
    within = partial(_log_range, per_sigma=abs(math.log(ratio)) / z)
    return Worst(
        z,
        len(spans),
        _band(white, spans[i]),
        f"Scaling the channel gains {nats[i]:,.1f} nats in {np.ptp(spans[i]):,} Fourier bins.",
        Measurement("power ratio", ratio, within=within),
    )


def _log_range(sigmas: float, per_sigma: float) -> Range:
    return math.exp(-sigmas * per_sigma), math.exp(sigmas * per_sigma)


def conjugation_check(spectrum: np.ndarray, white: Whitened) -> Check:
    """Test the sign of the cross-spectra's phases, which nearly equal arms make hard to see.

    For a right estimate, the ln L that its conjugate gains has the mean -K, where K is the
    divergence between the two. For a conjugated one it has +K. The test is against -K/2, which
    leaves room for imaginary parts that are somewhat too large.
    """
    id = "whitening.fitted.conjugation"
    question = "Do the cross-spectra have the right sign of phase?"
    if not spectrum.imag.any():
        return not_applicable(id, question, "The estimate is real.")
    lower = cholesky(spectrum)
    turn = solve_lower(lower.conj(), lower)  # from the estimate's whitened frame to its conjugate's
    excess = np.einsum("fki,fkj->fij", turn.conj(), turn) - np.eye(white.p)
    excess *= white.kept[:, None, None]
    gain = float(-np.einsum("fi,fij,fj->", white.z.conj(), excess, white.z).real)
    variances = np.sum(np.abs(excess) ** 2, axis=(1, 2))
    spread = math.sqrt(
        variances @ (white.inflation / white.kept) + 1e-6
    )  # an all but real estimate passes
    centre = float(-np.einsum("fii->", excess).real / 2)
    within = partial(_at_most, centre=centre, spread=spread)
    return tested(
        id,
        question,
        np.maximum((gain - centre) / spread, 0),
        measured=Measurement("gain in ln L", gain, within=within),
        detail="That is what conjugating the estimate would gain.",
        basis=BASIS,
        causes="S_ij is E[d_i conj(d_j)] here. scipy.signal.csd gives the conjugate, as does "
        "transposing.",
    )


def _at_most(sigmas: float, centre: float, spread: float) -> Range:
    return None, centre + sigmas * spread

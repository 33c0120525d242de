"""Do the data, divided by the estimate, look like white Gaussian noise? This needs no truth.

Each check is the worst of many windows of frequency, since a pooled test misses what is wrong in one band.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lisa_noise.linalg.matrices import cholesky, solve_lower
from lisa_noise.records import Null
from validation.check import Band, Check, not_applicable, tested
from validation.checks import scores, significance
from validation.checks.whitened import Whitened, means

LEAST = 24  # Fourier bins in a window: with fewer, the chi-squared law is not reached
OCTAVES = (0.5, 1, 2)  # widths of the windows, which start every half octave
NULL_BINS = (32, 128, 512)  # widths of the windows below, across and above each null
BLOCK = 512  # Fourier bins per term of the sum that finds small errors spread over the band
DATA = {
    "fitted": "the fitted data",
    "independent": "an independent realisation",
    "held_out": "the held-out data",
    "given": "the given data",
}
BASIS = "this check's share of the run's false-alarm budget (Holm). The value allows for the windows scanned, "
ALLOWANCE = {
    True: "and for the correlation of neighbouring bins.",
    False: "for the correlation of neighbouring bins, and for the estimate's own scatter.",
}


class Worst(NamedTuple):
    """The most significant of `tests` windows."""

    z: float
    tests: int
    band: Band
    detail: str


def _octaves(white: Whitened) -> np.ndarray:
    starts = 1e-3 * 2 ** (
        np.arange(2 * np.log2(white.f[0] / 1e-3) // 1, 2 * np.log2(white.f[-1] / 1e-3)) / 2
    )
    windows = [(start, start * 2**width) for start in starts for width in OCTAVES]
    return white.spans(np.array([*windows, (0, np.inf)]), LEAST)


def _around(white: Whitened, nulls: Sequence[Null]) -> np.ndarray:
    sides = np.array([(-1, 0), (-0.5, 0.5), (0, 1)])
    return white.spans(
        np.array([null.frequency + sides * n * white.df for null in nulls for n in NULL_BINS]),
        LEAST,
    )


def _worst(
    white: Whitened, spans: np.ndarray, z: np.ndarray, detail: Callable[[int], str]
) -> Worst:
    i = int(np.argmax(z))
    return Worst(
        float(z[i]),
        len(z),
        (float(white.f[spans[i, 0]]), float(white.f[spans[i, 1] - 1])),
        detail(i),
    )


def _either(first: Worst | None, second: Worst | None) -> Worst | None:
    if first is None or second is None:
        return first or second
    return max(first, second)._replace(tests=first.tests + second.tests)


def _power(white: Whitened, spans: np.ndarray) -> Worst | None:
    if not len(spans):
        return None
    ratio = means(white.power, spans)
    bins, fitted = white.worth(spans)
    z = np.sqrt(
        significance.deviance(
            ratio[:, None], white.p * bins, None if fitted is None else white.p * fitted
        )
    )
    return _worst(
        white, spans, z, lambda i: f"The data have {ratio[i]:.4g} times the estimated power."
    )


def _deviance(white: Whitened, spans: np.ndarray, directions: int) -> tuple[np.ndarray, np.ndarray]:
    """Of the whole matrix z z^H in each span, and its eigenvalues there."""
    matrices = [
        white.z[first:last].T @ white.z[first:last].conj() / (last - first) for first, last in spans
    ]
    eigenvalues = np.linalg.eigvalsh(np.array(matrices))
    return significance.deviance(eigenvalues, *white.worth(spans, directions)), eigenvalues


def _matrix(white: Whitened, spans: np.ndarray) -> Worst | None:
    spans = spans[spans[:, 1] - spans[:, 0] >= 8 * white.p]
    if not len(spans):
        return None
    deviance, eigenvalues = _deviance(white, spans, white.p)
    z = significance.chi_squared_sigmas(deviance, white.p**2)
    detail = "Combinations of the channels have {:.3g} to {:.3g} times the estimated power."
    return _worst(white, spans, z, lambda i: detail.format(eigenvalues[i, 0], eigenvalues[i, -1]))


def _spread(white: Whitened) -> Worst | None:
    """The deviance summed over narrow blocks, whose errors would cancel in a wide window."""
    white = white.where(~white.core)
    first = np.arange(len(white.f) // BLOCK) * BLOCK
    if len(first) < 2:
        return None
    inflation = significance.local_inflation(
        white.z, BLOCK
    ).mean()  # a sum needs only the mean, but needs it unbiased
    white = replace(white, inflation=np.full(len(white.f), inflation))
    total, dof = (
        _deviance(white, np.column_stack([first, first + BLOCK]), 1)[0].sum(),
        len(first) * white.p**2,
    )
    detail = f"Summed over {len(first)} narrow bands, chi-squared is {total:,.0f} for {dof:,} degrees of freedom."
    return Worst(
        float(significance.chi_squared_sigmas(total, dof)), 1, (white.f[0], white.f[-1]), detail
    )


def _kolmogorov(white: Whitened, spans: np.ndarray, where: str = "") -> Worst | None:
    if not len(spans):
        return None
    distance = np.array(
        [significance.normal_distance(white.z[first:last]) for first, last in spans]
    )
    bins, fitted = white.worth(spans)
    z = significance.kolmogorov_sigmas(
        distance, 2 * white.p * (bins if fitted is None else 1 / (1 / bins + 1 / fitted))
    )
    return _worst(
        white,
        spans,
        z,
        lambda i: f"Kolmogorov's distance from a unit normal is {distance[i]:.2g}{where}.",
    )


def _normality(white: Whitened) -> Worst | None:
    decades = np.array([*scores.bands(white.f), (0, np.inf)])
    cores = white.where(white.core)
    inside = _kolmogorov(cores, cores.spans(np.array([0, np.inf]), LEAST), " inside the nulls")
    return _either(_kolmogorov(white, white.spans(decades, LEAST)), inside)


def _outlier(white: Whitened) -> Worst | None:
    white = white.where(~white.core)
    if len(white.f) < LEAST:
        return None
    i = int(np.argmax(white.power))
    z = significance.chi_squared_sigmas(2 * white.p * white.power[i], 2 * white.p)
    detail = (
        f"The loudest of {len(white.f):,} bins has {white.power[i]:.3g} times the estimated power."
    )
    return Worst(float(z), len(white.f), (white.f[i], white.f[i]), detail)


def conjugation_check(spectrum: np.ndarray, white: Whitened) -> Check:
    """With nearly equal arms the cross-spectra are nearly real, and only a test aimed at their sign can see it.

    For a right estimate, the ln L that its conjugate gains has the mean -K, their divergence; for a conjugated one, +K.
    The test is against -K/2, which leaves room for imaginary parts that are somewhat too large.
    """
    id, question = (
        "whitening.fitted.conjugation",
        "Do the cross-spectra have the right sign of phase?",
    )
    if not spectrum.imag.any():
        return not_applicable(id, question, "The estimate is real.")
    lower = cholesky(spectrum)
    turn = solve_lower(lower.conj(), lower)  # from the estimate's whitened frame to its conjugate's
    excess = np.einsum("fki,fkj->fij", turn.conj(), turn) - np.eye(white.p)
    gain = -np.einsum("fi,fij,fj->", white.z.conj(), excess, white.z).real
    variances = np.sum(np.abs(excess) ** 2, axis=(1, 2))
    spread = math.sqrt(max(variances @ white.inflation, variances.sum() * white.taper, 1e-6))
    z = np.maximum((gain + np.einsum("fii->", excess).real / 2) / spread, 0)
    return tested(
        id,
        question,
        z,
        detail=f"Conjugating the estimate would change ln L by {gain:+,.0f}.",
        basis="this check's share of the run's false-alarm budget (Holm).",
        causes="S_ij is E[d_i conj(d_j)] here. scipy.signal.csd gives the conjugate, as does transposing.",
    )


def whitening_checks(
    name: str, whitened: dict[str | None, Whitened], nulls: Sequence[Null]
) -> list[Check]:
    """The checks on one data set, whose `name` is a key of `DATA`."""
    data, joint = DATA[name], whitened[None]

    def check(
        test: str,
        question: str,
        causes: str,
        channel: str | None,
        run: Callable[[Whitened], Worst | None],
    ) -> Check:
        id, white = (
            f"whitening.{name}.{test}" + (f".{channel}" if channel else ""),
            whitened[channel],
        )
        about: dict = {
            "causes": causes,
            "channel": channel,
            "basis": BASIS + ALLOWANCE[white.fitted is None],
        }
        if not np.isfinite(white.power).all():
            return tested(
                id,
                question,
                math.nan,
                detail="An indefinite matrix cannot whiten anything.",
                **about,
            )
        worst = run(white) if len(white.f) >= LEAST else None
        if worst is None:
            return tested(
                id, question, math.nan, detail="There are too few Fourier bins to judge.", **about
            )
        return tested(
            id, question, worst.z, worst.tests, band=worst.band, detail=worst.detail, **about
        )

    question = f"Do {data} have the estimated power in every band?".replace("Do an", "Does an")
    causes = "A wrong scale (one-sided against two-sided, ASD for PSD, the taper's power), or too stiff a model."
    checks = [
        check("variance", question, causes, key, lambda w: _power(w, _octaves(w)))
        for key in whitened
    ]

    question = f"Does the whole matrix whiten {data} in every band?"
    causes = "Cross-spectra that are missing or conjugated (scipy.signal.csd conjugates), or channels in another order."
    checks.append(
        check(
            "matrix", question, causes, None, lambda w: _either(_matrix(w, _octaves(w)), _spread(w))
        )
    )

    question = f"Does the estimate whiten {data} in and beside the nulls?"
    causes = "A null that is misplaced, smeared over, or too deep for its drift; or an estimate from another epoch."
    if nulls and name != "held_out":
        for key in whitened:
            spans = _around(joint, [null for null in nulls if null.channel == key] or nulls)
            test = _power if key else _matrix
            checks.append(check("nulls", question, causes, key, lambda w: test(w, spans)))  # noqa: B023
    else:
        why = (
            "The nulls move, so other days have theirs elsewhere."
            if nulls
            else "No null is known in this band."
        )
        checks.append(not_applicable(f"whitening.{name}.nulls", question, why))

    question = f"Is the whitened noise of {data} normal, by decade and inside the nulls?"
    causes = "An estimate that is too high in some bins and too low in others, or data that are not Gaussian."
    checks += [check("normality", question, causes, key, _normality) for key in whitened]

    if name == "fitted":
        question = "Is any single Fourier bin too loud for the estimate?"
        checks.append(
            check(
                "outliers",
                question,
                "A line, or a binary left in the data, that is not modelled.",
                None,
                _outlier,
            )
        )
    return checks

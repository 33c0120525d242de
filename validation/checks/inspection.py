"""Ask an estimate for everything that the checks need, once, and turn its misbehaviour into failed checks."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from lisa_noise.basis import rotate_spectrum
from lisa_noise.linalg.matrices import definite, psds
from lisa_noise.records import Diagnostics, Null
from validation.check import Check, bounded, not_applicable
from validation.data.dataset import Dataset
from validation.wording import band_name

DRAWS = 200
GRID = 240  # frequencies for coverage: half evenly spaced, half evenly in ln f
NULL_GRID = (
    np.sinh(np.linspace(-5.5, 5.5, 25)) * 4
)  # further ones around each null, for the plots [Fourier bins]
HERMITIAN = 1e-6  # tolerance on the coherency: the rounding of float32
QUESTION = (
    "Does the estimator give a finite, Hermitian, positive definite matrix at every frequency?"
)
CAUSES = (
    "spectrum(f) must return complex (len(f), p, p) in float64: S is near 1e-40. "
    "PSDs and coherencies that are fitted apart need not make a positive definite matrix."
)


class Estimate(Protocol):
    """It may also have `draws(f, n)`, `nulls`, `lines`, `diagnostics` and `channels`."""

    def spectrum(self, f: np.ndarray) -> np.ndarray: ...


class UnusableError(Exception):
    """The estimator, or its result, cannot be judged. The message names the cause."""


@dataclass(frozen=True, eq=False)
class Inspected:
    """An estimate as arrays, in the data's channels."""

    spectrum: np.ndarray  # (frequency, p, p) on the data's Fourier bins
    unseen: tuple[np.ndarray, ...]  # the same for each of `Dataset.unseen`
    grid: np.ndarray  # indices of the Fourier bins at which there are draws
    even: np.ndarray  # (grid,) bool: those that were not added for a null or a line
    draws: np.ndarray | None  # (draw, grid, p, p)
    nulls: tuple[Null, ...] | None
    lines: tuple[float, ...]  # [Hz]
    diagnostics: Diagnostics | None


def attempt[T](what: str, call: Callable[[], T]) -> T:
    """Run a user's code. Whatever it raises becomes an `UnusableError` that says what and where."""
    try:
        return call()
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise UnusableError(
            f"{what} raised {type(error).__name__}: {str(error)[:500]} ({place})."
        ) from error


def unusable(error: UnusableError) -> Check:
    return Check("properties.estimate", QUESTION, "fail", detail=str(error), causes=CAUSES)


def inspect(estimate: Any, evidence: Dataset) -> Inspected:
    """Raises `UnusableError` for anything worse than an indefinite matrix."""
    f, channels = evidence.data.f, evidence.data.channels
    if not callable(getattr(estimate, "spectrum", None)):
        raise UnusableError(
            f"The estimator returned {type(estimate).__name__}, which has no method spectrum(f)."
        )

    def matrices(name: str, f: np.ndarray, *count: int) -> np.ndarray:
        what = f"{name}(f{', n' * len(count)})"
        values = attempt(
            what, lambda: np.asarray(getattr(estimate, name)(f.copy(), *count)).astype(complex)
        )
        _require_matrices(what, values, f, (*count, len(f), len(channels), len(channels)))
        own = tuple(getattr(estimate, "channels", channels))
        return attempt(
            "Matching its channels to the data's", lambda: rotate_spectrum(values, own, channels)
        )

    def optional(name: str, convert: Callable[[Any], Any]) -> Any:
        value = attempt(f"Reading `{name}`", lambda: getattr(estimate, name, None))
        return None if value is None else attempt(f"Reading `{name}`", lambda: convert(value))

    spectrum = matrices("spectrum", f)
    unseen = [
        spectrum if np.array_equal(other.f, f) else matrices("spectrum", other.f)
        for other in evidence.unseen
    ]
    nulls = optional("nulls", lambda nulls: tuple(map(_null, nulls)))
    lines = optional("lines", lambda lines: tuple(float(line.frequency) for line in lines)) or ()
    even = np.unique(
        np.searchsorted(f, [space(f[0], f[-1], GRID // 2) for space in (np.linspace, np.geomspace)])
    )
    near = [
        np.searchsorted(f, null.frequency) + NULL_GRID.astype(int)
        for null in evidence.nulls or nulls or ()
    ]
    peaks = [np.searchsorted(f, line) + np.array([-8, -1, 0, 8]) for line in lines]
    grid = np.unique(np.clip(np.concatenate([even, *near[:30], *peaks[:60]]), 0, len(f) - 1))
    draws = (
        matrices("draws", f[grid], DRAWS) if getattr(estimate, "draws", None) is not None else None
    )
    diagnostics = optional("diagnostics", _diagnostics)
    return Inspected(
        spectrum, tuple(unseen), grid, np.isin(grid, even), draws, nulls, lines, diagnostics
    )


def _null(null: Any) -> Null:
    return Null(
        str(null.channel),
        float(null.frequency),
        float(getattr(null, "sigma", 0)),
        getattr(null, "order", 2),
    )


def _diagnostics(given: Any) -> Diagnostics:
    numbers = (getattr(given, name, None) for name in ("max_rhat", "min_ess"))
    rhat, ess = (np.nan if number is None else float(number) for number in numbers)
    return Diagnostics(
        rhat,
        ess,
        bool(given.converged),
        getattr(given, "divergences", 0),
        getattr(given, "message", ""),
    )


def _require_matrices(what: str, values: np.ndarray, f: np.ndarray, shape: tuple[int, ...]) -> None:
    if values.shape != shape:
        raise UnusableError(f"{what} returned the shape {values.shape}, but {shape} is needed.")

    def refuse(bad: np.ndarray, fault: str) -> None:
        where = f[bad.any(axis=(-2, -1)).reshape(-1, len(f)).any(axis=0)]
        if len(where):
            span = band_name((where[0], where[-1]))
            raise UnusableError(
                f"{what} {fault} at {len(where):,} of {len(f):,} frequencies ({span})."
            )

    refuse(~np.isfinite(values), "returned NaN or infinity")
    scale = np.sqrt(np.abs(psds(values)))
    skew = np.abs(values - values.conj().swapaxes(-2, -1))
    refuse(skew > HERMITIAN * scale[..., :, None] * scale[..., None, :], "is not Hermitian")


def definiteness_checks(inspected: Inspected, f: np.ndarray) -> list[Check]:
    def check(id: str, question: str, matrices: np.ndarray, f: np.ndarray) -> Check:
        bad = ~definite(matrices)
        where = f[bad.reshape(-1, len(f)).any(axis=0)]
        detail = f"{bad.sum():,} of {bad.size:,} matrices are indefinite (not positive definite)."
        band = (where[0], where[-1]) if len(where) else None
        about: dict = {"basis": "a covariance is positive definite.", "causes": CAUSES}
        return bounded(
            id, question, bad.sum(), 0, unit="indefinite", detail=detail, band=band, **about
        )

    question = "Is every posterior draw positive definite?"
    return [
        check("properties.estimate", QUESTION, inspected.spectrum, f),
        not_applicable("properties.draws", question, "The estimate has no draws.")
        if inspected.draws is None
        else check("properties.draws", question, inspected.draws, f[inspected.grid]),
    ]

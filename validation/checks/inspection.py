"""Ask an estimate once for all that the checks need. Its misbehaviour becomes a failed check."""

import traceback
from collections.abc import Callable, Sequence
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

DRAWS = 200  # the ends of a 90% band then rest on ten each
GRID = 240  # frequencies for coverage: half evenly spaced, half evenly in ln f
# Further ones for the plots, as offsets from each null and line [Fourier bins].
NULL_GRID = (4 * np.sinh(np.linspace(-5.5, 5.5, 25))).astype(int)
LINE_GRID = np.array([-8, -1, 0, 8])
MAX_PLOTTED = 60  # nulls, and lines
MAX_MESSAGE = 500  # characters of a user's error that are quoted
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

    def spectrum(self, f: np.ndarray) -> np.ndarray:
        """The one-sided spectral matrix at `f` [Hz], (len(f), p, p)."""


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
    """Run a user's code. What it raises becomes an `UnusableError` that says what and where."""
    try:
        return call()
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise UnusableError(
            f"{what} raised {type(error).__name__}: {str(error)[:MAX_MESSAGE]} ({place})."
        ) from error


def unusable(error: UnusableError) -> Check:
    """The failed check of an estimate that cannot be judged."""
    return Check("properties.estimate", QUESTION, "fail", detail=str(error), causes=CAUSES)


def inspect(estimate: Any, dataset: Dataset, blind: Sequence[Any] = ()) -> Inspected:
    """Evaluate `estimate` on `dataset`. Anything worse than an indefinite matrix raises.

    `blind` holds, for each held-out piece of the dataset, an estimate that was made without it.
    """
    f, channels = dataset.data.f, dataset.data.channels
    spectrum = _matrices(estimate, "spectrum", channels, f)
    unseen = []
    for piece, other in zip(dataset.unseen, blind or [estimate] * len(dataset.unseen), strict=True):
        same = other is estimate and np.array_equal(piece.periodogram.f, f)
        unseen.append(
            spectrum if same else _matrices(other, "spectrum", channels, piece.periodogram.f)
        )
    nulls = _optional(estimate, "nulls", lambda nulls: tuple(map(_null, nulls)))
    nulls = nulls and tuple(null for null in nulls if f[0] <= null.frequency <= f[-1])
    lines = _optional(estimate, "lines", lambda lines: tuple(float(x.frequency) for x in lines))
    spaced = [space(f[0], f[-1], GRID // 2) for space in (np.linspace, np.geomspace)]
    even = np.unique(np.searchsorted(f, spaced))
    near = [np.searchsorted(f, x.frequency) + NULL_GRID for x in dataset.nulls or nulls or ()]
    peaks = [np.searchsorted(f, line) + LINE_GRID for line in lines or ()]
    grid = np.concatenate([even, *near[:MAX_PLOTTED], *peaks[:MAX_PLOTTED]])
    grid = np.unique(grid.clip(0, len(f) - 1))
    draws = None
    if getattr(estimate, "draws", None) is not None:
        draws = _matrices(estimate, "draws", channels, f[grid], DRAWS)
    diagnostics = _optional(estimate, "diagnostics", _diagnostics)
    return Inspected(
        spectrum, tuple(unseen), grid, np.isin(grid, even), draws, nulls, lines or (), diagnostics
    )


def _matrices(
    estimate: Any, method: str, channels: tuple[str, ...], f: np.ndarray, *count: int
) -> np.ndarray:
    """What `spectrum(f)` or `draws(f, count)` returns, in the data's `channels`."""
    what = f"{method}(f, n)" if count else f"{method}(f)"
    if isinstance(estimate, UnusableError):
        raise estimate
    if not callable(getattr(estimate, method, None)):
        raise UnusableError(
            f"The estimator returned {type(estimate).__name__}, which has no method {what}."
        )
    call = getattr(estimate, method)
    values = attempt(what, lambda: np.asarray(call(f.copy(), *count)).astype(complex))
    _require_matrices(what, values, f, (*count, len(f), len(channels), len(channels)))
    own = tuple(getattr(estimate, "channels", channels))
    return attempt(
        "Matching its channels to the data's", lambda: rotate_spectrum(values, own, channels)
    )


def _optional[T](estimate: Any, name: str, convert: Callable[[Any], T]) -> T | None:
    """An attribute that the estimate need not have."""

    def read() -> T | None:
        value = getattr(estimate, name, None)
        value = value() if callable(value) else value  # a simulation's truth has methods
        return None if value is None else convert(value)

    return attempt(f"Reading `{name}`", read)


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
    """Whether the estimate and its draws are positive definite at the frequencies `f` [Hz]."""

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
    of_draws = not_applicable("properties.draws", question, "The estimate has no draws.")
    if inspected.draws is not None:
        of_draws = check("properties.draws", question, inspected.draws, f[inspected.grid])
    return [check("properties.estimate", QUESTION, inspected.spectrum, f), of_draws]

"""Test-mass and OMS levels, fitted with known arms: the floor for any estimator that does not know the instrument."""

from dataclasses import dataclass

import numpy as np

from lisa_noise.basis import rotate_series, rotate_spectrum
from lisa_noise.bins import edges_around
from lisa_noise.conditioning import condition
from lisa_noise.constants import XYZ
from lisa_noise.linalg.matrices import cholesky, psds, solve_lower
from lisa_noise.periodogram import Periodogram, periodogram
from lisa_noise.records import Diagnostics, Null
from lisa_noise.series import TimeSeries
from simulate.response import Response, Table
from simulate.scenario import Noise

BINS = 600
LINK_SCATTER = (
    1.0  # prior on ln PSD of one link about the mean of its kind: amplitudes within a factor of 2.7
)
LEVEL_SCATTER = (
    10.0  # and on the mean itself, which keeps a level finite if the band does not show it
)
TOLERANCE = 1e-3  # on the gain in ln L that another step promises [nats]
PASSES, STEPS = 8, 50  # whitenings of the data, and steps of Fisher scoring after each
CORE_INFLATION = 5.0  # bins per independent one where a fourth-order null drifts, at most


@dataclass(frozen=True, eq=False)
class Parametric:
    """S = the sum over k of exp(log_levels[k]) times the k-th unit spectrum, with a Gaussian posterior."""

    units: Table
    log_levels: np.ndarray  # (2,) or (12,): ln of the squared amplitudes, test masses first
    covariance: np.ndarray
    diagnostics: Diagnostics
    channels: tuple[str, ...] = XYZ

    @property
    def testmass(self) -> np.ndarray:
        """One amplitude or six [m/s^2/sqrt(Hz)]."""
        return np.split(np.exp(self.log_levels / 2), 2)[0]

    @property
    def oms(self) -> np.ndarray:
        """One amplitude or six [m/sqrt(Hz)]."""
        return np.split(np.exp(self.log_levels / 2), 2)[1]

    def spectrum(self, f: np.ndarray) -> np.ndarray:
        """(len(f), 3, 3)"""
        return rotate_spectrum(self.units.mixed(np.exp(self.log_levels))(f), XYZ, self.channels)

    def draws(self, f: np.ndarray, n: int, seed: int = 0) -> np.ndarray:
        """(n, len(f), 3, 3)"""
        levels = np.exp(
            np.random.default_rng(seed).multivariate_normal(self.log_levels, self.covariance, n)
        )
        return rotate_spectrum(np.tensordot(levels, self.units(f), (1, 1)), XYZ, self.channels)


def parametric(
    series: TimeSeries,
    response: Response,
    fmin: float = 1e-4,
    fmax: float = 0.1,
    per_link: bool = False,
) -> Parametric:
    """Fit two levels, or twelve, to X, Y, Z or A, E, T from the instrument of `response`."""
    tapered = condition(rotate_series(series, XYZ), fmin, fmax)
    data, response = periodogram(tapered, fmin, fmax), response.over(tapered)
    units = response.link_spectra if per_link else response.unit_spectra
    found = fit_levels(data, units, response.nulls(fmin, fmax), worth(data, response))
    return Parametric(units, found.log_levels, found.covariance, found.diagnostics, series.channels)


def worth(data: Periodogram, response: Response) -> np.ndarray:
    """(frequency,): each Fourier bin's share of an independent one.

    At a distance x from a null of order n that drifts by sigma, the power changes through the record by n sigma / x.
    That correlates the bins, and adds its square to their inflation.
    """
    inflation, drift = np.ones(len(data.f)), response.null_drift()
    for null in response.nulls(0, 1.1 * data.f[-1]):
        blur = null.order * np.hypot(drift * null.frequency, data.kernel_width)
        inflation = np.maximum(
            inflation, 1 + (blur / np.maximum(np.abs(data.f - null.frequency), data.df)) ** 2
        )
    return 1 / (data.inflation * np.minimum(inflation, CORE_INFLATION))


def fit_levels(
    data: Periodogram,
    units: Table,
    nulls: tuple[Null, ...],
    weight: np.ndarray,
    start: np.ndarray | None = None,
    loudest: float = np.inf,
) -> Parametric:
    """Maximise Whittle's likelihood, with `weight` (frequency,) on the Fourier bins.

    The data are whitened by the current fit before they are binned, so that at convergence the bins add no bias.
    Fourier bins whose whitened power is above `loudest` count as if they had that power.
    """
    edges = edges_around(data, BINS, [null.frequency for null in nulls], 10 * data.df)
    first = np.unique(np.searchsorted(data.f, edges[:-1]).clip(max=len(data.f) - 1))
    centres = np.add.reduceat(data.f, first) / np.diff(first, append=len(data.f))
    counts, parts = np.add.reduceat(weight, first), units(centres)
    kinds = np.kron(
        np.eye(2), np.full((parts.shape[1] // 2,) * 2, 2 / parts.shape[1])
    )  # averages over each kind
    precision = (np.eye(len(kinds)) - kinds) / LINK_SCATTER**2 + kinds / LEVEL_SCATTER**2
    centre = np.repeat(2 * np.log([Noise().testmass, Noise().oms]), len(kinds) // 2)
    centre += np.log(
        np.median(np.abs(data.d.T) ** 2 / psds(units.mixed(np.exp(centre))(data.f))) / np.log(2)
    )
    x = centre if start is None else start
    for _ in range(PASSES):
        z = solve_lower(cholesky(units.mixed(np.exp(x))(data.f)), data.d.T[..., None])
        z /= np.sqrt(np.maximum(np.sum(np.abs(z) ** 2, axis=1, keepdims=True) / loudest, 1))
        power = np.add.reduceat(weight[:, None, None] * z * z.conj().swapaxes(1, 2), first)
        colour = cholesky(np.tensordot(np.exp(x), parts, (0, 1)))
        power = colour @ power @ colour.conj().swapaxes(1, 2)
        rate, previous = 1.0, np.zeros_like(x)
        for steps in range(STEPS):  # noqa: B007 (read below)
            score, fisher = _score(np.exp(x), parts, power, counts)
            score -= precision @ (x - centre)
            step = np.linalg.solve(fisher + precision, score)
            if score @ step < 2 * TOLERANCE:
                break
            rate /= (
                2 if score @ previous < -0.5 * abs(score @ step) else 1
            )  # far from the model, Fisher overshoots
            previous = rate * step / max(1.0, np.abs(step).max())
            x = x + previous
        if steps == 0:
            break
    message = (
        ""
        if steps == 0
        else "The levels did not settle: the data are far from test-mass and OMS noise."
    )
    diagnostics = Diagnostics(np.nan, np.nan, steps == 0, message=message)
    return Parametric(units, x, np.linalg.inv(fisher + precision), diagnostics)


def _score(
    levels: np.ndarray, parts: np.ndarray, power: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient of ln L in ln `levels`, and Fisher's matrix. `power` (bin, 3, 3) sums d d^H over `counts` bins."""
    white = solve_lower(
        cholesky(np.tensordot(levels, parts, (0, 1))), np.broadcast_to(np.eye(3), power.shape)
    )
    adjoint = white.conj().swapaxes(1, 2)
    shares = (white[:, None] @ parts @ adjoint[:, None] * levels[:, None, None]).swapaxes(0, 1)
    excess = white @ power @ adjoint - counts[:, None, None] * np.eye(3)
    flat = shares.reshape(len(levels), -1)
    return (flat.conj() @ excess.ravel()).real, ((flat.conj() * np.repeat(counts, 9)) @ flat.T).real

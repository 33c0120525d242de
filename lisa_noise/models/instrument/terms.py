"""The physical terms of the budget, which all have one form.

    S(f) = scale exp(gain) curve(f) sum_j weight_j R_j(f)

The responses R_j hold the textbook spectrum, TDI with the moving arms, and the window. The curve's
splines vanish at the term's pivot frequency. Weights and noise curves are linear in their
parameters, so terms that can stand in for each other do so along straight lines.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg
from scipy.interpolate import make_interp_spline

from lisa_noise.instrument import background, foreground, noises
from lisa_noise.instrument.links import Array, namespace
from lisa_noise.linalg.packing import packed
from lisa_noise.models.instrument.arms import DEGREE, Nodes
from lisa_noise.models.instrument.effects import Effect
from lisa_noise.models.spline.basis import b_splines

NOISES = ("testmass", "oms")
TEXTBOOK_PSD = {"testmass": noises.testmass_psd, "oms": noises.oms_psd}
# Where levels are quoted [Hz]. Each noise is well measured there, and waves add little to it.
PIVOTS = {"testmass": 5e-4, "oms": 2e-2, "foreground": 1e-3}
# A noise curve and a level are linear in their parameters down to these shares.
CURVE_FLOOR, LEVEL_FLOOR = 0.3, 0.02
# Knots in a decade of frequency. The first is the prior that limits on a background rest on.
CURVE_KNOTS, DETAIL_KNOTS = 3, 8
SPLINE_RMS = 0.69  # of a sum of cubic B-splines whose coefficients are unit normal

# Prior widths, as shares of a term's power.
WIDE = 10.0  # where the data alone should decide
WIDEST_BEND, WIDEST_DETAIL = 2.0, 0.2  # that the evidence may allow a curve; more is an excess
LINK_SIGMA = 0.5  # of a link about the mean of the six
POLARISATION_SIGMA = 0.5  # the degree of polarisation cannot exceed 1
SEASON_SIGMA = 0.3  # of each yearly harmonic: the power swings by a factor of 3 to 10
SMALL = 0.01  # where the evidence starts from, for what is probably absent

# The foreground's curve is a quadratic spline in f, so it is firm at the lowest frequencies and
# ever freer towards the knee. Four years of subtracting binaries move that from 4 to 2 mHz.
FOREGROUND_KNOTS = 4e-4 * np.arange(10)  # [Hz]
FOREGROUND_TOP = 4.5e-3  # above this the curve is level, and the published knee takes over [Hz]
FOREGROUND_UNIT = 1e-3  # [Hz]
FOREGROUND_SIGMA = 0.15

BACKGROUND_SIGMA = 1e3  # in units of the background that equals the test-mass noise: flat
RESPONSE_STEP = 0.1  # of 2 pi f L, between the frequencies at which the sky is averaged [rad]


class Freedom(NamedTuple):
    """What the terms of a model are free to do."""

    per_link: bool
    curve_sigma: float  # the prior's rms bend of the noise curves, as a share of the PSD
    tuned: bool  # whether the evidence sets the priors of the curves
    evolving: bool  # whether there are several time slices
    drifting: bool  # whether levels drift between them


def positive(x: Array, floor: float) -> Array:
    """Return 1 + x, bent away from zero where that would fall below `floor`."""
    root = namespace(x).sqrt((1 + x) ** 2 + floor**2)
    return (1 + x + root) / (1 + np.hypot(1, floor))


def weights_of(kind: str, x: Array, kinds: Collection[str]) -> Array:
    """Return the weights of a term of this `kind`, from its parameters `x`, in a sum of `kinds`.

    Beside an excess, only the sum of the two is known to be positive, and a link's may not be.
    """
    if kind == "foreground":
        return namespace(x).concat([positive(x[..., :1], LEVEL_FLOOR), x[..., 1:]], axis=-1)
    if kind in NOISES:
        return 1 + x if "excess" in kinds else positive(x, LEVEL_FLOOR)
    return x


def curve_of(kind: str, spline: Array, signed: bool) -> Array:
    """Return the curve of a term of this `kind`, from its `spline`. A `signed` one has no floor."""
    if kind not in NOISES:
        return namespace(spline).exp(spline)
    return 1 + spline if signed else positive(spline, CURVE_FLOOR)


def link_responses(kind: str, nodes: Nodes, transfer: np.ndarray) -> np.ndarray:
    """Return the noise `kind` of each link at unit amplitude, (link, p, p, frequency)."""
    return link_responses_by_time(kind, nodes, transfer).sum(axis=0)


def link_responses_by_time(kind: str, nodes: Nodes, transfer: np.ndarray) -> np.ndarray:
    """Return what each of the `nodes` in time adds to `link_responses`, along a first axis."""
    columns = np.tensordot(np.vstack(noises.coupling(kind)), transfer, (0, 0))
    weighted = columns.conj() * (nodes.weights * TEXTBOOK_PSD[kind](nodes.f))
    # packed(a b*) = Re a (Re b* + Im b*) + Im a (Re b* - Im b*)
    products = np.einsum("litof,ljtof->tlijf", columns.real.copy(), weighted.real + weighted.imag)
    return products + np.einsum(
        "litof,ljtof->tlijf", columns.imag.copy(), weighted.real - weighted.imag
    )


def correlated_responses(
    transfer: np.ndarray, coupling: np.ndarray, weights: np.ndarray, patterns: np.ndarray
) -> np.ndarray:
    """Return the spectra, (pattern, p, p, frequency), of k sources with real correlations.

    Parameters
    ----------
    transfer : ndarray, shape (12, p, time, offset, frequency)
        From the links' inputs to the channels.
    coupling : ndarray, shape (12, k)
        From the sources to those inputs.
    weights : ndarray, shape (time, offset, frequency)
        The quadrature's weights, times the sources' spectrum.
    patterns : ndarray, shape (pattern, k, k)
        Covariances of the sources.
    """
    columns = np.tensordot(coupling, transfer, (0, 0)) * np.sqrt(weights)
    k, p, *_, size = columns.shape
    rows = np.ascontiguousarray(columns.reshape(k * p, -1, size).transpose(2, 0, 1))
    products = packed(rows @ rows.conj().mT).reshape(size, k, p, k, p)
    return np.tensordot(patterns, products, ((1, 2), (1, 3))).transpose(0, 2, 3, 1)


def log_splines(f: np.ndarray, band: tuple[float, float], per_decade: int) -> np.ndarray:
    """Return the B-splines in log f that reach into the `band` [Hz], (spline, frequency)."""
    low, high = np.round(per_decade * np.log10(band), 6)
    centres = np.arange(np.floor(low) - 1, np.ceil(high) + 2)
    return b_splines(per_decade * np.log10(f), centres, np.ones(len(centres))) / SPLINE_RMS


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """One term of the budget."""

    kind: str  # the component of the fit that it belongs to
    scale: float
    pivot: float  # [Hz]

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of its responses."""

    @abstractmethod
    def responses(self, nodes: Nodes, transfer: np.ndarray) -> np.ndarray:
        """Return each R_j, packed: (response, p, p, frequency). `transfer` is that of `nodes`."""

    @abstractmethod
    def effects(self, freedom: Freedom, band: tuple[float, float]) -> dict[str, Effect]:
        """Return its groups of parameters, by name."""

    def shapes(self, f: np.ndarray, band: tuple[float, float]) -> np.ndarray:
        """Return the functions that its curve's spline is made of, (function, frequency)."""
        return np.zeros((0, len(f)))

    def basis(self, f: np.ndarray, band: tuple[float, float]) -> np.ndarray:
        """Return its `shapes`, less their values at the pivot."""
        return self.shapes(f, band) - self.shapes(np.array([self.pivot]), band)

    def rescaled(
        self, values: dict[str, np.ndarray], effects: dict[str, Effect]
    ) -> tuple[Self, dict[str, np.ndarray]]:
        """Move its mean level from the `values` of its `effects` into its scale.

        Its priors are shares of the scale, so they then mean what they say.
        """
        if "level" not in values:
            return self, values
        level = 1 + values["level"]
        factor = max(float(level[0]), LEVEL_FLOOR)
        added_to_level = "curve" if effects["level"].target == "offset" else "weights"
        moved = {
            name: x / factor for name, x in values.items() if effects[name].target == added_to_level
        }
        moved["level"] = level / factor - 1
        return replace(self, scale=self.scale * factor), values | moved


def changes_of_gain(freedom: Freedom) -> dict[str, Effect]:
    """Return the effects by which a term as a whole steps and drifts."""
    effects = {"step": Effect("gain", np.ones((1, 1)), WIDE, "steps")}
    if freedom.drifting:
        effects["drift"] = Effect("gain", np.ones((1, 1)), WIDE, "drifts", SMALL)
    return effects


@dataclass(frozen=True, eq=False)
class Noise(Term):
    """Test-mass or OMS noise. The scale is a squared amplitude, and each link has a weight."""

    @property
    def size(self) -> int:
        """The number of links."""
        return 6

    def responses(self, nodes: Nodes, transfer: np.ndarray) -> np.ndarray:
        """Return the noise of each link at unit amplitude."""
        return link_responses(self.kind, nodes, transfer)

    def shapes(self, f: np.ndarray, band: tuple[float, float]) -> np.ndarray:
        """Return the coarse B-splines, then the fine ones."""
        return np.vstack([log_splines(f, band, knots) for knots in (CURVE_KNOTS, DETAIL_KNOTS)])

    def effects(self, freedom: Freedom, band: tuple[float, float]) -> dict[str, Effect]:
        """Return the mean level, the links' differences, the curve, and their changes in time."""
        effects = {"level": Effect("weights", np.ones((6, 1)), WIDE), **changes_of_gain(freedom)}
        if freedom.per_link:
            contrasts = scipy.linalg.helmert(6).T
            effects["links"] = Effect("weights", contrasts, LINK_SIGMA)
            effects["links step"] = Effect("weights", contrasts, WIDE, "steps", SMALL)
            if freedom.drifting:
                effects["links drift"] = Effect("weights", contrasts, WIDE, "drifts", SMALL)
        if freedom.curve_sigma:
            pivot = np.array([self.pivot])
            functions = np.eye(len(self.shapes(pivot, band)))
            coarse, fine = np.hsplit(functions, [len(log_splines(pivot, band, CURVE_KNOTS))])
            effects["curve"] = Effect("curve", coarse, freedom.curve_sigma)
            if freedom.tuned:
                effects["curve"] = Effect("curve", coarse, WIDEST_BEND, first_sigma=SMALL)
            else:
                # Wide bends are added to the level. As shares of it, they would give a low level
                # more prior volume than a high one, which favours a background.
                effects["level"] = Effect("offset", np.ones((1, 1)), WIDE)
            effects["detail"] = Effect("curve", fine, WIDEST_DETAIL, first_sigma=SMALL / 10)
        return effects


# TDI sees only differences of the arms' strains, which are two polarisations. Their covariance is
# the sum of the three Stokes patterns, of which an isotropic sky has the first alone.
POLARISATIONS = scipy.linalg.helmert(3).T
ISOTROPIC_POWER = (POLARISATIONS.T @ foreground.ISOTROPIC_ARM_COVARIANCE @ POLARISATIONS)[0, 0]
STOKES = ISOTROPIC_POWER * np.array([[[1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]]])


@dataclass(frozen=True, eq=False)
class Foreground(Term):
    """The Galaxy's unresolved binaries. The scale is their power over the published one."""

    @property
    def size(self) -> int:
        """The number of Stokes patterns."""
        return len(STOKES)

    def responses(self, nodes: Nodes, transfer: np.ndarray) -> np.ndarray:
        """Return the published foreground with each Stokes pattern."""
        coupling = np.vstack(foreground.ARM_COUPLING) @ POLARISATIONS
        strain = foreground.foreground_strain(np.abs(nodes.f))
        return correlated_responses(transfer, coupling, nodes.weights * strain, STOKES)

    def shapes(self, f: np.ndarray, band: tuple[float, float]) -> np.ndarray:
        """Return a line, and half a parabola from each knot on."""
        beyond = (np.minimum(f, FOREGROUND_TOP) - FOREGROUND_KNOTS[:, None]) / FOREGROUND_UNIT
        return np.vstack([beyond[0], np.maximum(beyond, 0) ** 2])

    def effects(self, freedom: Freedom, band: tuple[float, float]) -> dict[str, Effect]:
        """Return the power, the polarisation, the curve, and the yearly modulation."""
        power, polarisation = np.hsplit(np.eye(self.size), [1])
        first_sigma = SMALL if freedom.tuned else None
        functions = np.eye(1 + len(FOREGROUND_KNOTS))
        effects = {
            "level": Effect("weights", power, WIDE),
            "polarisation": Effect("weights", polarisation, POLARISATION_SIGMA),
            "curve": Effect("curve", functions, FOREGROUND_SIGMA, first_sigma=first_sigma),
        }
        if freedom.evolving:
            effects["seasons"] = Effect("weights", np.eye(self.size), SEASON_SIGMA, "seasons")
            effects["ageing"] = Effect("weights", np.eye(self.size), SEASON_SIGMA, "ageing", SMALL)
        return effects


@dataclass(frozen=True, eq=False)
class Background(Term):
    """An isotropic power law. Omega at the pivot is the scale times its one weight.

    That weight may be negative, so that its posterior is not cut off where nothing is detected.
    """

    slope: float

    @property
    def size(self) -> int:
        """It has one response."""
        return 1

    def responses(self, nodes: Nodes, transfer: np.ndarray) -> np.ndarray:
        """Return the background of Omega = 1."""
        f = np.abs(nodes.f)
        links = _isotropic_links(f, nodes.light_travel_times.mean(axis=0))
        weights = nodes.weights * background.background_strain(f, 1.0, self.slope)
        tdi = np.ascontiguousarray(transfer[:6].transpose(2, 3, 4, 1, 0))
        spectra = weights[..., None, None] * (tdi @ links @ tdi.conj().mT)
        return packed(spectra.sum(axis=(0, 1))).transpose(1, 2, 0)[None]

    def effects(self, freedom: Freedom, band: tuple[float, float]) -> dict[str, Effect]:
        """Return Omega."""
        return {"omega": Effect("weights", np.ones((1, 1)), BACKGROUND_SIGMA)}


def _isotropic_links(f: np.ndarray, light_travel_times: np.ndarray) -> np.ndarray:
    """Interpolate the links' response to an isotropic sky, (*f.shape, 6, 6), which is smooth."""
    longest = light_travel_times.max()
    step = RESPONSE_STEP / (2 * np.pi * longest)
    grid = step * (np.arange(int(f.max() / step) + DEGREE + 1) + 0.5)
    response = background.isotropic_link_response(grid, light_travel_times, longest)
    spline = make_interp_spline(grid, response / grid[:, None, None] ** 2, DEGREE)
    return spline(f) * f[..., None, None] ** 2

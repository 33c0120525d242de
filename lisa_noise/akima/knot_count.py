"""How many knots does a PSD without nulls need? Reversible jump, as in the paper's first study.

The ghosts and the two knots at the window's ends always exist. Between those, knots are born and
die, uniform in ln f and in ln S, and every count is equally likely beforehand. Eryn's own moves are
biased under reversible jump, or almost never accepted with a prior ten decades wide, so all three
moves are ours.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lisa_noise.akima import spline
from lisa_noise.akima.builder import AkimaBuilder
from lisa_noise.akima.model import akima_of
from lisa_noise.bins import Bins, average, unbinned
from lisa_noise.errors import InputError
from lisa_noise.inference.likelihood import whittle_terms
from lisa_noise.inference.samplers.chains import diagnose
from lisa_noise.inference.samplers.eryn_parts import (
    REFUSED,
    Density,
    EnsembleSampler,
    Jump,
    Random,
    State,
    SymmetricMove,
    seeded,
)
from lisa_noise.linalg.algebra import Array, RealImag
from lisa_noise.linalg.runtime import jax, jit, jnp
from lisa_noise.models.interface import Model
from lisa_noise.periodogram import Periodogram
from lisa_noise.records import Diagnostics
from lisa_noise.settings import FitSettings
from lisa_noise.settings.paper import AkimaSettings

BINS = 64
# A new knot's ln S is the spline's plus a normal of one of these widths, which reach from a
# well-measured knot's error to the prior's width.
BIRTH_WIDTHS = np.array([0.03, 0.2, 1.0, 6.0])
HOTTEST = 25.0  # temperature, at which a needed knot can die
FIRST_BETA = 0.03  # all temperatures start this much hotter, and cool during burn-in


@dataclass(frozen=True, eq=False)
class KnotCount:
    """The posterior of the number of knots."""

    counts: np.ndarray  # (walker, draw): knots in the window, its two ends included
    diagnostics: Diagnostics  # of the count

    @property
    def probabilities(self) -> dict[int, float]:
        """The share of the draws that has each count."""
        found, times = np.unique(self.counts, return_counts=True)
        return dict(zip(found.tolist(), (times / times.sum()).tolist(), strict=True))


@jit
def _log_psd(fixed_x: Array, fixed_y: Array, inner: Array, alive: Array, at: Array) -> Array:
    """(walker, point). Dead knots are parked past the last ghost, where they change nothing."""

    def one(fixed_y: Array, inner: Array, alive: Array, at: Array) -> Array:
        x = jnp.append(
            fixed_x, jnp.where(alive, inner[:, 0], fixed_x[-1] + 1 + jnp.arange(len(alive)))
        )
        order = jnp.argsort(x)
        return spline.coefficients(
            x[order], jnp.append(fixed_y, inner[:, 1])[order]
        ) @ spline.basis(x[order], at)

    return jax.vmap(one)(fixed_y, inner, alive, at)


class _Problem(NamedTuple):
    """Eryn's branch "fixed" is one leaf of amplitudes; "inner" has a leaf (ln f, ln S) a knot."""

    fixed_x: np.ndarray
    low: np.ndarray  # (2,): of ln f and ln S
    high: np.ndarray
    most: int  # inner knots
    bins: Bins

    @classmethod
    def of(cls, model: Model, bins: Bins, outer: int, most: int) -> "_Problem":
        """The `outer` knots at each end of the Akima `model` are fixed."""
        spectral = akima_of(model)
        low = np.array([spectral.knots[outer - 1], spectral.low[0]])
        high = np.array([spectral.knots[-outer], spectral.high[0]])
        return cls(spectral.knots[np.r_[:outer, -outer:0]], low, high, most, bins)

    def start(self, model: Model, size: tuple[int, int], rng: np.random.Generator) -> State:
        """`size` = (temperature, walker) splines with every count, near the start of `model`."""
        spectral = akima_of(model)
        level = partial(np.interp, xp=spectral.knots, fp=spectral.physical(model.start))
        x = rng.uniform(self.low[0], self.high[0], (*size, self.most))
        fixed, inner = np.tile(level(self.fixed_x), (*size, 1, 1)), np.stack([x, level(x)], -1)
        alive = np.arange(self.most) < rng.integers(self.most + 1, size=(*size, 1))
        inds = {"fixed": np.ones((*size, 1), bool), "inner": alive}
        return State({"fixed": fixed, "inner": inner}, inds=inds)

    def log_psd(self, coords: dict, alive: np.ndarray, at: np.ndarray) -> np.ndarray:
        """The splines at the points `at`, as (temperature, walker, point)."""
        at = np.broadcast_to(at, (*alive.shape[:2], at.shape[-1]))
        flat = (
            part.reshape(-1, *part.shape[2:])
            for part in (coords["fixed"][:, :, 0], coords["inner"], alive, at)
        )
        return np.asarray(_log_psd(self.fixed_x, *flat)).reshape(at.shape)

    def log_likelihood(self, coords: dict, inds: dict, **_: Any) -> tuple[np.ndarray, None]:
        psd = np.exp(np.clip(self.log_psd(coords, inds["inner"], np.log(self.bins.f)), -600, 600))
        with np.errstate(over="ignore"):
            terms = whittle_terms(RealImag(psd[None, None], 0 * psd[None, None]), self.bins)
        return np.maximum(terms.sum(axis=-1), REFUSED), None

    def log_prior(self, coords: dict, inds: dict, **_: Any) -> np.ndarray:
        fixed, inner, alive = coords["fixed"], coords["inner"], inds["inner"]
        inside = ((self.low[1] < fixed) & (fixed < self.high[1])).all(axis=(2, 3))
        inside &= (((self.low < inner) & (inner < self.high)).all(axis=3) | ~alive).all(axis=2)
        return np.where(inside, -alive.sum(axis=2) * np.log(np.prod(self.high - self.low)), -np.inf)

    def lift(self, coords: dict, inds: dict, random: Random) -> dict:
        """Change one knot's amplitude, by a step of any size."""
        fixed, inner, alive = coords["fixed"][:, :, 0], coords["inner"].copy(), inds["inner"]
        chosen = _pick(np.concatenate([np.ones(fixed.shape, bool), alive], axis=2), random)
        step = chosen * _steps(0.01, self.high[1] - self.low[1], alive, random)
        inner[..., 1] += step[..., fixed.shape[2] :]
        return {"fixed": (fixed + step[..., : fixed.shape[2]])[:, :, None], "inner": inner}

    def slide(self, coords: dict, inds: dict, random: Random) -> dict:
        """Move one inner knot along the spline of the others."""
        inner, alive = coords["inner"], inds["inner"]
        chosen = _pick(alive, random)
        old, step = (
            np.sum(inner[..., 0] * chosen, axis=2, keepdims=True),
            _steps(0.02, 3.0, alive, random),
        )
        rise = np.diff(
            self.log_psd(coords, alive & ~chosen, np.concatenate([old, old + step], axis=2))
        )
        return {
            "fixed": coords["fixed"].copy(),
            "inner": inner + chosen[..., None] * np.stack([step, rise], axis=-1),
        }

    def jump(self, coords: dict, inds: dict, random: Random) -> tuple[dict, dict, np.ndarray]:
        """The birth of a knot near the spline, or the death of any."""
        inner, alive = coords["inner"], inds["inner"]
        count = alive.sum(axis=2, keepdims=True)
        birth = (count == 0) | (count < self.most) & (random.random(count.shape) < 0.5)
        chosen = _pick(alive ^ birth, random)
        x, y = np.sum(inner * chosen[..., None], axis=2, keepdims=True).transpose(3, 0, 1, 2)
        x = np.where(birth, random.uniform(self.low[0], self.high[0], x.shape), x)
        others = self.log_psd(coords, alive & ~chosen, x)
        y = np.where(
            birth,
            others + random.choice(BIRTH_WIDTHS, x.shape) * random.standard_normal(x.shape),
            y,
        )
        normals = np.exp(-0.5 * ((y - others) / BIRTH_WIDTHS) ** 2) / (
            BIRTH_WIDTHS * np.sqrt(2 * np.pi)
        )
        log_density = np.log(normals.mean(axis=2) / (self.high[0] - self.low[0]) + 1e-300)
        moved = {
            "fixed": coords["fixed"].copy(),
            "inner": np.where(chosen[..., None], np.stack([x, y], -1), inner),
        }
        return (
            moved,
            {"fixed": inds["fixed"], "inner": alive ^ chosen},
            np.where(birth[..., 0], -1, 1) * log_density,
        )


def _pick(allowed: np.ndarray, random: Random) -> np.ndarray:
    """A mask of one of the `allowed` along the last axis, if there is any."""
    lots = random.random(allowed.shape) * allowed
    return allowed & (lots == lots.max(axis=-1, keepdims=True))


def _steps(smallest: float, largest: float, like: np.ndarray, random: Random) -> np.ndarray:
    shape = (*like.shape[:2], 1)
    return random.standard_normal(shape) * smallest * (largest / smallest) ** random.random(shape)


def count_knots(
    data: Periodogram,
    settings: AkimaSettings | None = None,
    most: int = 14,
    steps: int = 4000,
    walkers: int = 8,
    temperatures: int = 7,
    seed: int = 0,
) -> KnotCount:
    """The posterior of the number of knots in one channel's PSD.

    Parameters
    ----------
    data : Periodogram
        One channel without nulls.
    settings : AkimaSettings, optional
        The window, the ghosts and the prior on the amplitudes.
    most : int
        The count runs from 2 to this.
    steps, walkers, temperatures, seed : int
        For Eryn. The second half of the steps is kept.

    Returns
    -------
    KnotCount
        The draws of the count, its `probabilities` and their `diagnostics`.
    """
    if not (
        len(data.channels) == 1
        and 4 <= most <= 64
        and steps >= 40
        and walkers >= 4
        and temperatures >= 1
    ):
        raise InputError(
            f"Got {len(data.channels)} channels, most={most}, steps={steps}, walkers={walkers} "
            f"and temperatures={temperatures}, but need 1 channel, 4 to 64 knots, and at least 40 "
            "steps, 4 walkers and 1 temperature."
        )
    settings = replace(settings or AkimaSettings(), bins=BINS, nulls=())
    builder = AkimaBuilder(data, FitSettings(fmin=data.f[0], fmax=data.f[-1], akima=settings))
    model = builder.first_guess(unbinned(data))
    problem = _Problem.of(model, average(data, model.edges), settings.ghosts + 1, most - 2)
    state = problem.start(model, (temperatures, walkers), np.random.default_rng(seed))
    limits = {"fixed": (1, 1), "inner": (0, problem.most)}
    ladder = np.geomspace(1, 1 / HOTTEST, temperatures)
    with seeded(seed):
        sampler = EnsembleSampler(
            walkers,
            {"fixed": len(problem.fixed_x), "inner": 2},
            None,
            {"all_models_together": Density(problem.log_prior)},
            branch_names=list(limits),
            nleaves_max={name: pair[1] for name, pair in limits.items()},
            tempering_kwargs={"betas": ladder, "adaptive": False, "permute": False},
            moves=[(SymmetricMove(problem.lift), 0.75), (SymmetricMove(problem.slide), 0.25)],
            rj_moves=Jump(problem.jump, limits),
            num_repeats_in_model=2,
            track_moves=False,
        )
        # Eryn's own would hand over ragged lists of leaves.
        sampler.compute_log_like = problem.log_likelihood
        counts = []
        for step, each in enumerate(sampler.sample(state, steps, store=False)):
            # Cool slowly at first: knots that only correct one another would not die singly.
            sampler.temperature_control.betas = ladder * FIRST_BETA ** max(
                1 - 2.5 * step / steps, 0
            )
            counts.append(2 + each.branches["inner"].nleaves[0])
    kept = np.array(counts[steps // 2 :]).T
    return KnotCount(kept, diagnose(kept[..., None].astype(float), 1.05, 100))

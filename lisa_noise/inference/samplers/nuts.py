"""NUTS, in coordinates that make the posterior nearly a unit Gaussian. `trajectories` draws."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.linalg

from lisa_noise.inference.likelihood import Binned, Likelihood
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.posterior import Posterior
from lisa_noise.inference.samplers.chains import Chains, Kept, run_until_converged
from lisa_noise.inference.samplers.coordinates import Coordinates, matching_gaussian
from lisa_noise.inference.samplers.gaussian import one_by_one, starting_points
from lisa_noise.inference.samplers.trajectories import BLOCK, Draws, State, run_block
from lisa_noise.linalg.runtime import in_threads, jax
from lisa_noise.records import Diagnostics
from lisa_noise.settings import FitSettings, NutsSettings

# On a unit Gaussian a quarter turn forgets the start, and a half turn only mirrors it. So a tree
# starts as one step of that length. Deep trees are for posteriors which that does not mix.
QUARTER_TURN = np.pi / 2
SHALLOW, DEEP = 1, 7  # doublings of a tree
FIRST_STEP = QUARTER_TURN / 3  # [rad] for one gradient; a week of LISA needs two or three a turn
REJECTION = 0.12  # the share of rejected moves that the step is tuned for
EASY_STEP = QUARTER_TURN / 5  # warm-up ends early at a step longer than this
HARD_STEP = QUARTER_TURN / 40  # under this, shallow trees are given up
MAX_WARM_UPS = 4
WORTHWHILE = 1.2  # the factor by which a warm-up must lengthen the step to earn another
# ESS for each draw: under the first the chains are tuned again, and under the second their draws
# are dropped too. Deep trees take over if that has happened more often than `SHALLOW_RESTARTS`.
SLOWLY_MIXED, BADLY_MIXED = 0.15, 0.03
SHALLOW_RESTARTS = 1
HOPELESS = 0.25  # deep trees stop if even the cap would give only this share of the target ESS


type Judged = Callable[[np.ndarray, np.ndarray], np.ndarray]


def sample(mode: Mode, bins: Binned, settings: FitSettings, judged: Judged | None = None) -> Chains:
    """Run until R-hat and ESS meet `settings.nuts`, or its cap is reached.

    They are those of the parameters, or else of `judged(theta, ln L)`, (chain, draw, quantity).
    """
    run = NutsRun(mode, bins, settings.nuts, np.random.default_rng(settings.seed), judged)
    run.warm_up()
    run.keep(settings.nuts.draws)
    return run_until_converged(run, settings.nuts.max_rhat, settings.nuts.min_ess)


class NutsRun:
    """The chains, their tuning and their draws. The chains share one tuning."""

    coordinates: Coordinates
    compiled_coordinates: Coordinates
    state: State  # with the leading axis (chain,)
    latest: Draws  # the last that were kept

    def __init__(
        self,
        mode: Mode,
        bins: Binned,
        settings: NutsSettings,
        rng: np.random.Generator,
        judged: Judged | None = None,
    ) -> None:
        self.mode, self.rng, self.judged = mode, rng, judged
        self.posterior = Posterior.of(mode.model, bins)
        self.likelihood = Likelihood(mode.model.spectral, bins)
        self.step, self.depth = FIRST_STEP, SHALLOW
        self.draws_left, self.min_ess, self.restarts = settings.max_draws, settings.min_ess, 0
        self.parts: list[Kept] = []
        root = mode.root()
        theta = starting_points(mode, settings.chains, one_by_one(self.likelihood), rng)
        coordinates, turn = Coordinates.of(mode.model.prior, mode.theta, root)
        z = scipy.linalg.solve_triangular(root, (theta - mode.theta).T).T @ turn
        self._place(coordinates, z)

    def warm_up(self) -> None:
        """Warp what is lopsided. Then tune step and coordinates in turn, while the step grows."""
        self._warp(self._tune_step(1))
        before = 0.0
        for _ in range(MAX_WARM_UPS):
            self._fit_coordinates(self._tune_step(2))
            self._tune_step(1)
            if self.step > EASY_STEP or self.step < WORTHWHILE * before:
                break
            before = self.step
        if self.step < HARD_STEP:
            self.depth = DEEP

    def keep(self, count: int) -> None:
        """Make at least `count` more draws in each chain."""
        self.latest = self._advance(-(-count // BLOCK))
        z, log_density, _ = self.latest.states
        theta, log_prior = self.coordinates.at(z)
        log_likelihood = log_density - log_prior
        judged = theta if self.judged is None else self.judged(theta, log_likelihood)
        self.parts.append(Kept(theta, log_likelihood, judged, int(self.latest.divergent.sum())))
        self.draws_left -= theta.shape[1]

    def kept(self) -> Kept:
        """The draws since the chains last started afresh."""
        theta, log_likelihood, judged = _joined([part[:3] for part in self.parts], axis=1)
        return Kept(theta, log_likelihood, judged, sum(part.divergences for part in self.parts))

    def run_on(self, diagnostics: Diagnostics) -> bool:
        """Add a third to the draws. If they mix slowly, tune again; if badly, also start afresh."""
        count = sum(part.theta.shape[1] for part in self.parts)
        ess_at_cap = diagnostics.min_ess * (1 + self.draws_left / count)
        hopeless = self.depth == DEEP and not ess_at_cap > HOPELESS * self.min_ess
        if self.draws_left <= 0 or hopeless:
            return False
        efficiency = np.nan_to_num(diagnostics.min_ess) / (count * len(self.state.z))
        afresh = efficiency < BADLY_MIXED and self.draws_left > 4 * count
        if afresh or (efficiency < SLOWLY_MIXED and len(self.parts) == 1):
            self._fit_coordinates(self.latest)
            self.restarts += afresh
            if self.restarts > SHALLOW_RESTARTS:
                self.depth = DEEP
            self._tune_step(2)
        if afresh:
            self.parts = []
        self.keep(count * 3 // 2 if afresh else min(count // 3, self.draws_left))
        return True

    def _advance(self, blocks: int) -> Draws:
        """Draws with the leading axes (chain, draw). The chains run in parallel."""
        angle = QUARTER_TURN if self.depth == SHALLOW else self.step
        tuning = np.array(angle), np.array(angle / self.step)
        seeds = self.rng.integers(2**62, size=(len(self.state.z), blocks))
        fixed = self.depth, self.posterior, self.compiled_coordinates

        def run_chain(chain: int) -> Draws:
            state, parts = State(*(field[chain] for field in self.state)), []
            for seed in seeds[chain]:
                draws = run_block(*fixed, state, *tuning, seed)
                state = State(*(field[-1] for field in draws.states))
                parts.append(draws)
            return _joined(parts, axis=0)

        chains = in_threads(run_chain, range(len(seeds)))
        draws = jax.tree.map(lambda *fields: np.stack(fields), *chains)
        self.state = State(*(field[:, -1] for field in draws.states))
        return draws

    def _tune_step(self, blocks: int) -> Draws:
        """Rejections grow as the square of the step, until nearly every move is rejected."""
        parts = []
        for _ in range(blocks):
            parts.append(self._advance(1))
            rejection = 1 - parts[-1].acceptance.mean()
            factor = np.sqrt(REJECTION / max(rejection, REJECTION / 4))
            self.step = min(self.step * (0.3 if rejection > 0.9 else factor), QUARTER_TURN / 2)
            if self.step < HARD_STEP / 2:
                self.depth = DEEP
        return _joined(parts, axis=1)

    def _warp(self, draws: Draws) -> None:
        """Warp the parameters that `draws` show to be lopsided."""
        lopsided = self.coordinates.lopsided(self.mode.precision, *_pooled(draws))
        if len(lopsided):
            self._place(*self.coordinates.warped(lopsided, self.likelihood, self.state.z))

    def _fit_coordinates(self, draws: Draws) -> None:
        """Move to the coordinates of the Gaussian that suits `draws` best."""
        gaussian = matching_gaussian(*_pooled(draws))
        coordinates, turn = self.coordinates.suiting(gaussian, self.mode.model.prior)
        z = gaussian.times_root(self.state.z - gaussian.centre, power=-1) @ turn
        self._place(coordinates, z, gaussian.times_root(self.state.gradient) @ turn)

    def _place(
        self, coordinates: Coordinates, z: np.ndarray, gradient: np.ndarray | None = None
    ) -> None:
        """Put the chains at `z` (chain, parameter), where the log posterior has this `gradient`.

        By default the unit Gaussian's stands in for it until a chain's first move, which spares
        a compilation. Those draws belong to the warm-up.
        """
        theta, log_prior = coordinates.at(z)
        log_density = one_by_one(self.likelihood)(theta) + log_prior
        self.coordinates, self.compiled_coordinates = coordinates, coordinates.for_compiled_code()
        self.state = State(z, log_density, -z if gradient is None else gradient)


def _pooled(draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """z and the gradient there, each (draw, parameter), of all chains."""
    z, _, gradient = draws.states
    return z.reshape(-1, z.shape[-1]), gradient.reshape(-1, z.shape[-1])


def _joined[T](parts: Sequence[T], axis: int) -> T:
    return jax.tree.map(lambda *fields: np.concatenate(fields, axis), *parts)

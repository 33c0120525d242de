"""Eryn with parallel tempering, for any model.

A run is a series of rounds. Each is seeded by its number and starts from a `Progress`, so a run
that resumes from a checkpoint gives the same draws as one that was never stopped.
"""

import logging
import os
import time
from collections.abc import Sequence

import joblib
import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.inference.likelihood import Binned
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.posterior import Posterior
from lisa_noise.inference.samplers import eryn_checkpoints as checkpoints
from lisa_noise.inference.samplers.chains import Chains, Kept, run_until_converged
from lisa_noise.inference.samplers.eryn_checkpoints import Progress
from lisa_noise.inference.samplers.eryn_moves import scaled_moves
from lisa_noise.inference.samplers.eryn_parts import (
    BRANCH,
    REFUSED,
    Density,
    EnsembleSampler,
    Metropolis,
    State,
    StretchMove,
    seeded,
)
from lisa_noise.inference.samplers.gaussian import BatchLikelihood, starting_points
from lisa_noise.linalg.algebra import Array
from lisa_noise.linalg.runtime import jax, jit
from lisa_noise.models.interface import Model
from lisa_noise.records import Diagnostics
from lisa_noise.settings import FitSettings

ROUND = 500  # steps
BATCH = 64  # points per compiled call, so that one compilation serves any number of walkers
KEPT_WALKERS = 32
KEPT_DRAWS = 250  # a long run is thinned to between one and two times as many draws
ARCHIVE = 3000  # recent points per temperature that the proposals are fitted to
# Burn-in starts again if, at the present rate, the run would have to be this many times longer.
STALLED = 2.0
STEP_COST = 7e-4  # CPU time that Eryn and the moves spend on a step [s]
WALKER_COST = 2e-6  # and on each walker in it [s]
LONG_RUN = 600.0  # CPU time that deserves a warning [s]

log = logging.getLogger(__name__)


def sample(mode: Mode, bins: Binned, settings: FitSettings) -> Chains:
    """Run until R-hat and ESS meet `settings.eryn`, or its cap. Each cold walker is a chain."""
    announce([(mode.model, bins)], settings)
    return run(mode, bins, settings)


def announce(jobs: Sequence[tuple[Model, Binned]], settings: FitSettings) -> None:
    """Say what `jobs` will cost until convergence is first judged, from a timing of ln L."""
    plan, seconds = settings.eryn.schedule, 0.0
    for model, bins in jobs:
        log_likelihood, points = vectorised(model, bins), np.tile(model.start, (5 * BATCH, 1))
        log_likelihood(points[:1])  # compiles
        before = time.process_time()
        log_likelihood(points)
        each = (time.process_time() - before) / len(points) + WALKER_COST
        seconds += (STEP_COST + each * plan.walkers * plan.temperatures) * (plan.burn + plan.steps)
    log.log(
        logging.WARNING if settings.eryn.preset == "paper" or seconds > LONG_RUN else logging.INFO,
        "Eryn: %d walkers at %d temperatures for %d + %d steps; expect about %.2g minutes of CPU "
        "time",
        *(plan.walkers, plan.temperatures, plan.burn, plan.steps, seconds / 60),
    )


def run_in_processes(jobs: Sequence[tuple[Mode, Binned, FitSettings]]) -> list[Chains]:
    """`run` each job. Threads would take turns at Eryn's global random state."""
    if len(jobs) < 2 or joblib.cpu_count() < 2:
        return [run(*job) for job in jobs]
    # Three jobs share two cores better than they queue for them.
    workers = min(len(jobs), joblib.cpu_count() + 1)
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        return joblib.Parallel(workers)(joblib.delayed(run)(*job, os.getpid()) for job in jobs)


def run(mode: Mode, bins: Binned, settings: FitSettings, parent: int | None = None) -> Chains:
    """`sample` without the announcement. A worker stops if its `parent` process was killed."""
    plan = settings.eryn.schedule
    if plan.moves == "stretch" and plan.walkers < 2 * len(mode.theta):
        raise InputError(
            f"The stretch move needs twice as many walkers as the {len(mode.theta)} parameters, "
            f"but has {plan.walkers}. Raise eryn.walkers, or use the scaled moves."
        )
    walkers = _ErynRun(mode, bins, settings, parent)
    walkers.reach_first_draws()
    return run_until_converged(walkers, settings.eryn.max_rhat, settings.eryn.min_ess)


def vectorised(model: Model, bins: Binned) -> BatchLikelihood:
    """ln L at any number of points (point, parameter)."""
    posterior = Posterior.of(model, bins)

    def log_likelihood(theta: np.ndarray) -> np.ndarray:
        batches = np.resize(theta, (-(-len(theta) // BATCH), BATCH, theta.shape[1]))
        values = np.concatenate([_batch(posterior, batch) for batch in batches])
        return np.maximum(values[: len(theta)], REFUSED)

    return log_likelihood


@jit
def _batch(posterior: Posterior, theta: Array) -> Array:
    return jax.vmap(posterior.log_likelihood)(theta)


class _ErynRun:
    """The walkers of one posterior."""

    def __init__(self, mode: Mode, bins: Binned, settings: FitSettings, parent: int | None) -> None:
        self.mode, self.settings, self.parent = mode, settings, parent
        self.plan, self.prior_precision = settings.eryn.schedule, mode.model.prior.precision()
        self.log_likelihood = vectorised(mode.model, bins)
        self.path = checkpoints.path_for(mode, bins, settings)
        resumes = self.path is not None and self.path.exists()
        self.progress = checkpoints.load(self.path) if self.path and resumes else self._start()
        self.moves: list = []
        self.moves_fitted_to: np.ndarray | None = None

    def kept(self) -> Kept:
        """The cold walkers' draws. ln L is judged with the parameters."""
        values = self.progress.kept.swapaxes(0, 1)
        return Kept(values[..., :-1], values[..., -1], values)

    def reach_first_draws(self) -> None:
        """Run through burn-in, and on until convergence can be judged."""
        while self.progress.steps - self.progress.burn < self.plan.steps:
            self._run_rounds(1)

    def run_on(self, diagnostics: Diagnostics) -> bool:
        """Add a quarter to the draws. If R-hat falls too slowly, adapt again and start afresh."""
        steps, drawn = self.progress.steps, self.progress.steps - self.progress.burn
        left = self.plan.burn + self.plan.max_steps - steps
        if left <= 0:
            return False
        needed = drawn * (diagnostics.max_rhat - 1) / (self.settings.eryn.max_rhat - 1)
        if needed > STALLED * steps and self.plan.moves == "scaled" and left > 2 * steps:
            nothing = self.progress.kept[:0]
            self.progress = self.progress._replace(
                burn=steps + self.plan.burn, thin=1, kept=nothing
            )
            self.reach_first_draws()
        else:
            self._run_rounds(max(drawn // (4 * ROUND), 1))
        return True

    def _log_prior(self, theta: np.ndarray) -> np.ndarray:
        offset = theta - self.mode.model.prior.mean
        return -np.vecdot(offset @ self.prior_precision, offset) / 2

    def _start(self) -> Progress:
        plan, size = self.plan, len(self.mode.theta)
        rng, count = np.random.default_rng(self.settings.seed), plan.temperatures * plan.walkers
        if plan.start == "prior":
            root = np.linalg.inv(np.linalg.cholesky(self.prior_precision))
            points = self.mode.model.prior.mean + rng.standard_normal((count, size)) @ root
        else:
            points = starting_points(self.mode, count, self.log_likelihood, rng)
        walkers = points.reshape(plan.temperatures, plan.walkers, size)
        kept = np.zeros((0, min(plan.walkers, KEPT_WALKERS), size + 1))
        return Progress(0, plan.burn, 1, walkers, np.zeros(0), walkers[:, :0], kept)

    def _run_rounds(self, count: int) -> None:
        for _ in range(count):
            if self.parent not in (None, os.getpid(), os.getppid()):
                os._exit(1)
            self.progress = self._next_round()
        if self.path:
            checkpoints.save(self.path, self.progress)

    def _sampler(self, burning: bool) -> EnsembleSampler:
        archive, plan = self.progress.archive, self.plan
        if plan.moves == "stretch":
            self.moves = [(StretchMove(), 1.0)]
        elif archive is not self.moves_fitted_to:
            explores = self.progress.steps + ROUND <= plan.burn / 2
            proposals = scaled_moves(self.mode, archive, plan.walkers, self.settings.seed, explores)
            densities = self._log_prior, self.log_likelihood
            self.moves = [(Metropolis(draw, *densities), share) for draw, share in proposals]
            self.moves_fitted_to = archive
        for move, _ in self.moves:
            move.temperature_control = None  # or it would keep the last round's
        return EnsembleSampler(
            plan.walkers,
            len(self.mode.theta),
            self.log_likelihood,
            {BRANCH: Density(self._log_prior)},
            # Unpermuted, a walker swaps only with its own hotter copies, and so stays a chain
            # that R-hat can follow.
            tempering_kwargs={"ntemps": plan.temperatures, "adaptive": burning, "permute": False},
            moves=self.moves,
            vectorize=True,
            track_moves=False,
        )

    def _next_round(self) -> Progress:
        """A round ends early where burn-in or the run does."""
        steps, burn, thin, walkers, betas, archive, kept = self.progress
        plan, burning = self.plan, steps < burn
        ends = (steps + ROUND, burn, burn + plan.steps, plan.burn + plan.max_steps)
        stop = int(min(end for end in ends if end > steps))
        # During burn-in, two rounds fill the archive.
        every = np.clip(2 * ROUND * plan.walkers // ARCHIVE, 1, ROUND // 2) if burning else thin
        seen = []
        with seeded(self.settings.seed, steps):
            sampler = self._sampler(burning)
            sampler.temperature_control.time = steps
            first = State(walkers[:, :, None], betas=betas if len(betas) else None)
            states = sampler.sample(first, stop - steps, store=False)
            for step, state in enumerate(states, steps + 1):
                walkers = state.branches[BRANCH].coords[:, :, 0]
                if (step - burn) % every == 0:
                    cold = np.column_stack([walkers[0], state.log_like[0]])[:KEPT_WALKERS]
                    seen.append(walkers.copy() if burning else cold[None])
        if burning:
            archive = np.concatenate([archive, *seen], axis=1)[:, -ARCHIVE:]
        else:
            kept = np.concatenate([kept, *seen])
            while len(kept) > 2 * KEPT_DRAWS:
                kept, thin = kept[1::2], 2 * thin
        return Progress(stop, burn, thin, walkers, sampler.temperature_control.betas, archive, kept)

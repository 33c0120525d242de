"""Eryn with parallel tempering, for any model.

A run is a series of rounds. Each is seeded by its number and starts from a `Progress`, so a run that resumes from a
checkpoint gives the same draws as one that was never stopped.
"""

import hashlib
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import joblib
import numpy as np

from lisa_noise.errors import InputError
from lisa_noise.files import check_version, check_writable, replacing
from lisa_noise.inference.likelihood import Binned
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.posterior import Posterior
from lisa_noise.inference.samplers.chains import Chains, diagnose
from lisa_noise.inference.samplers.eryn_moves import scaled_moves
from lisa_noise.inference.samplers.eryn_parts import (
    BRANCH,
    REFUSED,
    Density,
    EnsembleSampler,
    State,
    StretchMove,
    seeded,
)
from lisa_noise.linalg.algebra import Array
from lisa_noise.linalg.runtime import jax, jit
from lisa_noise.models.interface import Model
from lisa_noise.models.prior import Prior
from lisa_noise.settings import FitSettings
from lisa_noise.settings.paper import Schedule

FORMAT_VERSION = 1  # of checkpoints
ROUND = 500  # steps
BATCH = 32  # points per compiled call, so that one compilation serves any number of walkers
KEPT_WALKERS, KEPT_DRAWS = (
    32,
    250,
)  # a long run is thinned to between one and two times as many draws
ARCHIVE = 3000  # recent points per temperature that the proposals are fitted to
STEP_COST, WALKER_COST = (
    1.5e-3,
    2e-6,
)  # [s] that Eryn and the moves spend on a step, and on each walker in it

log = logging.getLogger(__name__)


class Progress(NamedTuple):
    """All that the next round needs."""

    steps: int  # made so far
    burn: int  # the step after which draws are kept
    thin: int
    walkers: np.ndarray  # (temperature, walker, parameter)
    betas: np.ndarray  # (temperature,), empty until Eryn has chosen them
    archive: np.ndarray  # (temperature, point, parameter), from burn-in
    kept: np.ndarray  # (draw, walker, parameter + 1): the cold walkers, and their ln L


@jit
def _batch(posterior: Posterior, theta: Array) -> Array:
    return jax.vmap(posterior.log_likelihood)(theta)


def vectorised(model: Model, bins: Binned) -> Callable[[np.ndarray], np.ndarray]:
    """ln L at any number of points (point, parameter)."""
    posterior = Posterior.of(model, bins)

    def log_likelihood(theta: np.ndarray) -> np.ndarray:
        batches = np.resize(theta, (-(-len(theta) // BATCH), BATCH, theta.shape[1]))
        return np.maximum(
            np.concatenate([_batch(posterior, batch) for batch in batches])[: len(theta)], REFUSED
        )

    return log_likelihood


def expected_seconds(model: Model, bins: Binned, plan: Schedule) -> float:
    """The time on one core until convergence is first judged, from a timing of the likelihood."""
    log_likelihood, points = vectorised(model, bins), np.tile(model.start, (10 * BATCH, 1))
    log_likelihood(points[:1])
    before = time.process_time()
    log_likelihood(points)
    each = (time.process_time() - before) / len(points) + WALKER_COST
    return (STEP_COST + each * plan.walkers * plan.temperatures) * (plan.burn + plan.steps)


def announce(seconds: float, settings: FitSettings) -> None:
    """Say what a run will cost: as a warning if it has the paper's settings or takes over ten minutes."""
    plan = settings.eryn.schedule
    log.log(
        logging.WARNING if settings.eryn.preset == "paper" or seconds > 600 else logging.INFO,
        "Eryn: %d walkers at %d temperatures for %d + %d steps; expect about %.2g minutes of CPU time",
        *plan[:4],
        seconds / 60,
    )


def sample(mode: Mode, bins: Binned, settings: FitSettings) -> Chains:
    """Run until R-hat and ESS meet `settings.eryn`, or its cap is reached. Each cold walker is a chain."""
    announce(expected_seconds(mode.model, bins, settings.eryn.schedule), settings)
    return run(mode, bins, settings)


def run_in_processes(jobs: list[tuple[Mode, Binned, FitSettings]]) -> list[Chains]:
    """`run` each job. Threads would take turns at Eryn's global random state."""
    if len(jobs) < 2 or joblib.cpu_count() < 2:
        return [run(*job) for job in jobs]
    workers = min(
        len(jobs), joblib.cpu_count() + 1
    )  # three jobs share two cores better than they queue for them
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        return joblib.Parallel(workers)(joblib.delayed(run)(*job, os.getpid()) for job in jobs)


def run(mode: Mode, bins: Binned, settings: FitSettings, parent: int | None = None) -> Chains:
    """`sample`, for callers that have announced the cost. A worker stops if its `parent` process was killed."""
    eryn, plan = settings.eryn, settings.eryn.schedule
    if plan.moves == "stretch" and plan.walkers < 2 * len(mode.theta):
        raise InputError(
            f"The stretch move needs twice as many walkers as the {len(mode.theta)} parameters, but has "
            f"{plan.walkers}. Raise eryn.walkers, or use the scaled moves."
        )
    log_likelihood, path = vectorised(mode.model, bins), _checkpoint(mode, bins, settings)
    progress = (
        _load(path) if path and path.exists() else _start(mode, log_likelihood, plan, settings.seed)
    )
    fitted = None  # the archive that the moves were made from
    while True:
        if (drawn := progress.steps - progress.burn) >= plan.steps:
            kept = progress.kept.swapaxes(0, 1)
            diagnostics = diagnose(kept, eryn.max_rhat, eryn.min_ess)
            log.info(
                "Eryn: %d steps, R-hat %.3f, ESS %.0f",
                progress.steps,
                diagnostics.max_rhat,
                diagnostics.min_ess,
            )
            left = plan.burn + plan.max_steps - progress.steps
            if diagnostics.converged or left <= 0:
                return Chains(kept[..., :-1], kept[..., -1], diagnostics)
            stalled = (diagnostics.max_rhat - 1) * drawn > 3 * (eryn.max_rhat - 1) * progress.steps
            if (
                stalled and plan.moves == "scaled" and left > 2 * progress.steps
            ):  # adapt for longer, and start afresh
                progress = progress._replace(
                    burn=progress.steps + plan.burn, thin=1, kept=progress.kept[:0]
                )
        for _ in range(max(drawn // (3 * ROUND), 1)):
            if parent not in (None, os.getpid(), os.getppid()):
                os._exit(1)
            if fitted is not progress.archive:
                fitted = progress.archive
                moves = (
                    [(StretchMove(), 1.0)]
                    if plan.moves == "stretch"
                    else scaled_moves(mode, fitted, plan.walkers, settings.seed)
                )
            progress = _advance(
                progress, mode.model.prior, log_likelihood, moves, plan, settings.seed
            )
        if path:
            with replacing(path) as scratch, scratch.open("wb") as file:
                np.savez(file, format_version=FORMAT_VERSION, **progress._asdict())


def _start(mode: Mode, log_likelihood: Callable, plan: Schedule, seed: int) -> Progress:
    """Draws from the prior, or from the Gaussian at the mode, pulled in where the posterior is far below it."""
    size, prior = len(mode.theta), mode.model.prior
    unit = np.random.default_rng(seed).standard_normal((plan.temperatures * plan.walkers, size))
    if plan.start == "prior":
        points = prior.mean + np.linalg.solve(np.linalg.cholesky(prior.precision()).T, unit.T).T
    else:
        offsets = unit @ mode.root().T
        for _ in range(20):
            offsets[log_likelihood(mode.theta + offsets) < mode.log_likelihood - 2 * size - 20] /= 2
        points = mode.theta + offsets
    walkers = points.reshape(plan.temperatures, plan.walkers, size)
    kept = np.zeros((0, min(plan.walkers, KEPT_WALKERS), size + 1))
    return Progress(0, plan.burn, 1, walkers, np.zeros(0), walkers[:, :0], kept)


def _advance(
    progress: Progress,
    prior: Prior,
    log_likelihood: Callable,
    moves: list,
    plan: Schedule,
    seed: int,
) -> Progress:
    """One round, which ends early where burn-in or the run does."""
    steps, burn, thin, walkers, betas, archive, kept = progress
    marks = np.array([steps + ROUND, burn, burn + plan.steps, plan.burn + plan.max_steps])
    stop, burning = int(marks[marks > steps].min(initial=steps + ROUND)), steps < burn
    precision = prior.precision()
    for move, _ in moves:
        move.temperature_control = None  # or it would keep the last round's
    with seeded(seed, steps):
        sampler = EnsembleSampler(
            plan.walkers,
            len(precision),
            log_likelihood,
            {
                BRANCH: Density(
                    lambda x: -0.5 * np.sum((x - prior.mean) @ precision * (x - prior.mean), axis=1)
                )
            },
            # Unpermuted, a walker swaps only with its own hotter copies, and stays a chain that R-hat can follow.
            tempering_kwargs={"ntemps": plan.temperatures, "adaptive": burning, "permute": False},
            moves=moves,
            vectorize=True,
            track_moves=False,
        )
        sampler.temperature_control.time = steps
        first, seen = State(walkers[:, :, None], betas=betas if len(betas) else None), []
        every = min(max(2 * ROUND * plan.walkers // ARCHIVE, 1), ROUND // 2) if burning else thin
        for step, state in enumerate(sampler.sample(first, stop - steps, store=False), steps + 1):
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


def _checkpoint(mode: Mode, bins: Binned, settings: FitSettings) -> Path | None:
    """A file named after everything that decides the draws, so that no other run is ever resumed by mistake."""
    if settings.eryn.checkpoint is None:
        return None
    digest = hashlib.sha256(
        repr((settings.eryn.schedule._replace(max_steps=0), settings.seed)).encode()
    )
    for part in jax.tree.leaves((Posterior.of(mode.model, bins), mode.theta, mode.log_likelihood)):
        digest.update(np.asarray(part).tobytes())
    return check_writable(
        Path(settings.eryn.checkpoint).expanduser() / f"eryn-{digest.hexdigest()[:16]}.npz"
    )


def _load(path: Path) -> Progress:
    try:
        with np.load(path) as stored:
            version = int(stored["format_version"])
            fields = (
                [stored[name][()] for name in Progress._fields] if version <= FORMAT_VERSION else []
            )
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(
            f"The checkpoint {path} is damaged ({error}). Delete it to start again."
        ) from error
    check_version(path, version, FORMAT_VERSION)
    log.info("Eryn: resuming at step %d from %s", fields[0], path)
    return Progress(*fields)

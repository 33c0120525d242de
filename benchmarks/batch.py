"""NUTS on a batch of fits, on whatever device JAX has: `python -m benchmarks.batch [SIZE ...]`.

Each data set's mode is found on its own. The posteriors are pytrees of equal shapes, so they stack,
and `vmap` of the sampler's compiled block then advances four chains of each.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import lisa_noise
import simulate
from benchmarks.measure import table
from lisa_noise.conditioning import condition
from lisa_noise.inference.record import solve_record
from lisa_noise.inference.samplers import nuts
from lisa_noise.inference.samplers.trajectories import BLOCK, run_block
from lisa_noise.linalg.runtime import double_precision, jax
from lisa_noise.models.spline.builder import SplineBuilder

DATA_SETS = 4  # larger batches repeat them, with other seeds for the chains
CHAINS, DRAWS = 4, 600  # about what a fit takes to converge, warm-up included
SUBSTEPS = 3.0  # gradients for each draw, as a week needs


def _always(value: object) -> Callable:
    return lambda _: value


@double_precision()
def main(sizes: list[int]) -> None:
    rng, jobs = np.random.default_rng(0), []
    for seed in range(DATA_SETS):
        scenario = simulate.Scenario(
            fidelity="spectral", orbits="constant", arms=(8.25, 8.33, 8.38), seed=seed
        )
        series = simulate.run(scenario).series
        data = condition(series)
        builder = SplineBuilder(data, lisa_noise.FitSettings())
        solution, _ = solve_record(_always(data), [(0, 0)], _always(builder), True)
        run = nuts.NutsRun(solution.mode, solution.slices, lisa_noise.FitSettings().nuts, rng)
        run.warm_up()
        jobs.append((run.posterior, run.compiled_coordinates, run.state))
    chains = jax.vmap(partial(run_block, nuts.SHALLOW), (None, None, 0, None, None, 0))
    block, rows = jax.jit(jax.vmap(chains, (0, 0, 0, None, None, 0))), []
    for size in sizes:
        batch = jax.tree.map(
            lambda *leaves: jax.numpy.stack(leaves), *(jobs[i % DATA_SETS] for i in range(size))
        )
        for _ in range(2):  # the first call compiles
            began = time.perf_counter()
            seeds = rng.integers(2**62, size=(size, CHAINS))
            draws = jax.block_until_ready(block(*batch, nuts.QUARTER_TURN, SUBSTEPS, seeds))
        seconds = (time.perf_counter() - began) * DRAWS / BLOCK
        rows.append((size, seconds, seconds / size, float(draws.acceptance.mean())))
    title = f"Sampling in batches on {jax.devices()[0].device_kind}"
    print(
        table(
            title,
            ("Fits", f"{CHAINS} x {DRAWS} draws of each [s]", "Per fit [s]", "Acceptance"),
            rows,
        )
    )
    for _ in range(2):
        began = time.perf_counter()
        fit = lisa_noise.fit(series)
    print(
        f"One whole further fit: {time.perf_counter() - began:.2f} s, "
        f"R-hat {fit.diagnostics.max_rhat:.3f}"
    )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1, 16])

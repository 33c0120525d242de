"""What arviz-stats and BlackJAX's adaptation would add to a fit: `python -m benchmarks.libraries`.

The library computes R-hat and ESS and tunes NUTS itself. That is justified only while each of these
would cost more than a tenth of a fit. All times are CPU time.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import lisa_noise
import simulate
from benchmarks.measure import table
from lisa_noise.conditioning import condition
from lisa_noise.inference.record import solve_record
from lisa_noise.inference.samplers.chains import diagnose
from lisa_noise.inference.samplers.nuts import NutsRun
from lisa_noise.linalg.runtime import double_precision, jax, jit
from lisa_noise.models.spline.builder import SplineBuilder

ADAPTATION_STEPS = 150  # the fewest with which BlackJAX keeps Stan's three windows


def cpu_seconds(function: Callable[[], Any]) -> float:
    """Of the second call, so that imports and compilation are left out."""
    function()
    before = time.process_time()
    function()
    return time.process_time() - before


def arviz_diagnostics(theta: np.ndarray) -> None:
    from arviz_stats.base import array_stats

    array_stats.rhat(theta, chain_axis=0, draw_axis=1)
    array_stats.ess(theta, chain_axis=0, draw_axis=1)


@jit
def window_adaptation(posterior: Any, coordinates: Any, z: Any, seed: Any) -> Any:
    """For one chain, in the coordinates that our own warm-up starts from."""
    import blackjax

    def log_density(at: Any) -> Any:
        theta, log_prior = coordinates.at(at)
        return posterior.log_likelihood(theta) + log_prior

    adaptation = blackjax.window_adaptation(blackjax.nuts, log_density)
    return adaptation.run(jax.random.key(seed), z, ADAPTATION_STEPS)[0].parameters["step_size"]


@double_precision()
def main() -> None:
    series = simulate.run(simulate.Scenario(fidelity="spectral", seed=202)).series
    settings, data = lisa_noise.FitSettings(), condition(series)
    builder = SplineBuilder(data, settings)
    solution, _ = solve_record(lambda _: data, [(0, 0)], lambda _: builder, True)
    theta = lisa_noise.fit(series).chains.theta

    def chains() -> NutsRun:
        return NutsRun(solution.mode, solution.slices, settings.nuts, np.random.default_rng(0))

    def adapt_all_chains() -> None:
        run = chains()
        for seed, z in enumerate(run.state.z):
            window_adaptation(run.posterior, run.coordinates, z, seed)

    before = time.process_time()
    import arviz_stats.base  # noqa: F401

    times = {
        "Importing arviz-stats": time.process_time() - before,
        "R-hat and ESS, arviz-stats": cpu_seconds(lambda: arviz_diagnostics(theta)),
        "R-hat and ESS, ours": cpu_seconds(lambda: diagnose(theta, 1.01, 400)),
        "Warm-up, BlackJAX's window adaptation": cpu_seconds(adapt_all_chains),
        "Warm-up, ours": cpu_seconds(lambda: chains().warm_up()),
    }
    whole = cpu_seconds(lambda: lisa_noise.fit(series))
    rows = [(name, seconds, seconds / whole) for name, seconds in times.items()]
    title = f"Libraries against a week's fit of {whole:.2f} s"
    print(table(title, ("Step", "CPU time [s]", "Over the whole fit"), rows))


if __name__ == "__main__":
    main()

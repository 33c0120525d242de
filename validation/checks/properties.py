"""Run the library's laws under Hypothesis, and report each as a check."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryDirectory

import hypothesis
import numpy as np
from hypothesis import configuration, strategies

import lisa_noise
import simulate
from lisa_noise.fitting import Fit
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.settings import MatrixSettings
from validation.check import Check, bounded
from validation.properties import LAWS

CAUSES = "A change to the library, or to a package under it. It is no fault of the data or of the estimator."


@cache
def example_fit() -> Fit:
    """A quick fit with LISA's nulls, for runs that have none of their own."""
    scenario = simulate.Scenario(
        days=3, fidelity="spectral", orbits="constant", arms=(8.2, 8.3, 8.4), dt=4
    )
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)  # its progress would be taken for that of the user's fit
    try:
        return lisa_noise.fit(
            simulate.run(scenario).series, sampler="laplace", matrix=MatrixSettings(adapt=False)
        )
    finally:
        logging.disable(before)


def property_checks(estimate: object = None) -> list[Check]:
    """The laws about the matrix model use `estimate` if it is a fresh fit of that, whose code is compiled already."""
    fit = estimate if isinstance(estimate, Fit) and _suits(estimate) else example_fit()
    with _no_trace():
        return [law_check(name, fit) for name in LAWS]


def _suits(fit: Fit) -> bool:
    return (
        fit.model is not None
        and isinstance(fit.model.spectral, SplineModel)
        and fit.diagnostics.converged
    )


def law_check(name: str, fit: Fit, examples: int | None = None) -> Check:
    """The worst violation of one law, over examples that are the same in every run."""
    law, seen = LAWS[name], {}

    @hypothesis.settings(
        max_examples=examples or law.examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],  # a seed has nothing to shrink to
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.integers(0, 2**32))
    def holds(seed: int) -> None:
        try:
            seen[seed] = law.violation(fit, np.random.default_rng(seed)), ""
        except Exception as error:
            seen[seed] = np.inf, f" It raised {type(error).__name__}: {error}"

    holds()
    seed = max(seen, key=lambda seed: np.nan_to_num(seen[seed][0], nan=np.inf))
    violation, raised = seen[seed]
    detail = f"The worst of {len(seen)} examples has the seed {seed}.{raised}"
    return bounded(
        f"properties.{name}",
        law.question,
        violation,
        law.tolerance,
        basis=law.basis,
        detail=detail,
        causes=CAUSES,
    )


@contextmanager
def _no_trace() -> Iterator[None]:
    """Hypothesis would leave a folder in the user's working directory."""
    with TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(None)

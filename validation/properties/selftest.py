"""Run the library's laws under Hypothesis, and report each as a check."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import Any

import hypothesis
import numpy as np
from hypothesis import configuration, strategies
from platformdirs import user_cache_path

import lisa_noise
import simulate
from lisa_noise.fitting import Fit
from lisa_noise.models.spline.model import SplineModel
from lisa_noise.settings import MatrixSettings
from validation.check import Check, bounded
from validation.checks import blocked
from validation.checks.judge import Judgement
from validation.properties.laws import LAWS

CAUSES = (
    "A change to the library, or to a package under it. It is no fault of the data or of the "
    "estimator."
)


def selftest_checks(judgement: Judgement) -> list[Check]:
    """The laws and the identities of the blocked likelihood.

    The laws about the matrix model use the estimate in `judgement` if it is a fresh fit of that
    model, whose code is compiled already.
    """
    estimate = judgement.estimate
    fit = estimate if isinstance(estimate, Fit) and _suits(estimate) else _example_fit()
    checks = [law_check(name, fit) for name in LAWS] + blocked.theory_checks()
    if judgement.dataset is not None and judgement.inspected is not None:
        checks += blocked.data_checks(judgement.dataset.data, judgement.inspected.spectrum)
    return [replace(check, selftest=True) for check in checks]


def _suits(fit: Fit) -> bool:
    fresh = fit.model is not None and isinstance(fit.model.spectral, SplineModel)
    return fresh and fit.diagnostics.converged


@cache
def _example_fit() -> Fit:
    """A quick fit with LISA's nulls, for runs that have none of their own."""
    scenario = simulate.Scenario(
        days=3, fidelity="spectral", orbits="constant", arms=(8.2, 8.3, 8.4), dt=4
    )
    with _quietly():
        series = simulate.run(scenario).series
        return lisa_noise.fit(series, sampler="laplace", matrix=MatrixSettings(adapt=False))


class _BrokenError(Exception):
    """Tells Hypothesis to look for a simpler input."""


def law_check(name: str, fit: Fit, examples: int | None = None) -> Check:
    """One law, on examples that are the same in every run. A failure names its simplest input."""
    law = LAWS[name]
    held: list[float] = []
    broken: list[tuple[float, str]] = []

    @hypothesis.settings(
        max_examples=examples or law.examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.data())
    def holds(data: strategies.DataObject) -> None:
        drawn: dict[str, Any] = {}

        def draw(label: str, strategy: strategies.SearchStrategy) -> Any:
            drawn[label] = data.draw(strategy)
            return drawn[label]

        try:
            violation, raised = law.violation(fit, draw), ""
        except hypothesis.errors.HypothesisException:
            raise
        except Exception as error:
            violation, raised = np.inf, f" It raised {type(error).__name__}: {error}"
        if violation <= law.tolerance:
            held.append(violation)
            return
        inputs = "; ".join(f"{label} = {value!r}" for label, value in drawn.items())
        broken.append(
            (np.nan_to_num(violation, nan=np.inf), " ".join(inputs.split()) + "." + raised)
        )
        raise _BrokenError

    with _quietly(), _no_trace(), suppress(_BrokenError, hypothesis.errors.Flaky):
        holds()
    violation, detail = max(held, default=0.0), f"The worst of {len(held)} examples."
    if broken:  # Hypothesis ends on the simplest
        violation, detail = broken[-1][0], f"The simplest input that breaks it: {broken[-1][1]}"
    about: dict = {"basis": law.basis, "detail": detail, "causes": CAUSES, "selftest": True}
    return bounded(f"properties.{name}", law.question, violation, law.tolerance, **about)


@contextmanager
def _quietly() -> Iterator[None]:
    """The self-test's progress would be taken for that of the user's fit."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)


@contextmanager
def _no_trace() -> Iterator[None]:
    """Hypothesis would leave a folder in the user's working directory.

    It keeps the constants of an editable installation's source there, which take a second to
    collect. So it gets a folder in our cache.
    """
    configuration.set_hypothesis_home_dir(user_cache_path("lisa-noise-harness") / "hypothesis")
    try:
        yield
    finally:
        configuration.set_hypothesis_home_dir(None)

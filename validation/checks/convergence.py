"""Did inference finish? If not, the run is inconclusive: nothing was learnt about the model."""

import math
from dataclasses import replace

from lisa_noise.records import Diagnostics
from validation.check import Check, bounded, not_applicable
from validation.settings.limits import Limits

CAUSES = (
    "Too few draws (raise the sampler's cap), a posterior with several modes, or a model that "
    "cannot fit the data."
)
FINISHED = "convergence.finished", "Does the fit say that it has converged?"
RHAT = "convergence.rhat", "Do the chains agree on every parameter (R-hat)?"
ESS = "convergence.ess", "Are there enough independent draws of every parameter (ESS)?"
BASIS = "the setting limits.{}, by default the sampler's own target."


def convergence_checks(diagnostics: Diagnostics | None, limits: Limits) -> list[Check]:
    """What the fit says of itself, and its chains against the resolved `limits`."""
    if diagnostics is None:
        return [not_applicable(*FINISHED, "The estimate has no diagnostics.")]
    converged = diagnostics.converged
    detail = diagnostics.message or ("It has converged." if converged else "It has not converged.")
    if diagnostics.divergences:
        detail += f" {diagnostics.divergences} trajectories diverged."
    checks = [Check(*FINISHED, "pass" if converged else "fail", detail=detail)]
    rhat, ess = diagnostics.max_rhat, diagnostics.min_ess
    if math.isnan(rhat) and math.isnan(ess):
        checks += [not_applicable(*which, "The fit has no chains.") for which in (RHAT, ESS)]
    else:
        assert limits.max_rhat and limits.min_ess
        checks += [
            bounded(*RHAT, rhat, limits.max_rhat, basis=BASIS.format("max_rhat")),
            bounded(*ESS, ess, limits.min_ess, at_least=True, basis=BASIS.format("min_ess")),
        ]
    return [
        replace(check, status="inconclusive", causes=CAUSES) if check.troubled else check
        for check in checks
    ]

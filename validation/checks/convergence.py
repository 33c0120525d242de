"""Did inference finish? If not, the run is inconclusive: nothing was learnt about the model."""

import math
from dataclasses import replace

from lisa_noise.records import Diagnostics
from validation.check import Check, bounded, not_applicable
from validation.settings.limits import Limits

CAUSES = "Too few draws (raise the sampler's cap), a posterior with several modes, or a model that cannot fit the data."
QUESTIONS = {
    "finished": "Does the fit say that it has converged?",
    "rhat": "Do the chains agree on every parameter (R-hat)?",
    "ess": "Are there enough independent draws of every parameter (ESS)?",
}


def convergence_checks(diagnostics: Diagnostics | None, limits: Limits) -> list[Check]:
    if diagnostics is None:
        return [
            not_applicable(
                "convergence.finished", QUESTIONS["finished"], "The estimate has no diagnostics."
            )
        ]
    detail = diagnostics.message or (
        "It has converged." if diagnostics.converged else "It has not converged."
    )
    if diagnostics.divergences:
        detail += f" {diagnostics.divergences} trajectories diverged."
    status = "pass" if diagnostics.converged else "fail"
    checks = [
        Check("convergence.finished", QUESTIONS["finished"], status, detail=detail, causes=CAUSES)
    ]  # type: ignore[arg-type]
    if math.isnan(diagnostics.max_rhat) and math.isnan(diagnostics.min_ess):
        checks += [
            not_applicable(f"convergence.{n}", QUESTIONS[n], "The fit has no chains.")
            for n in ("rhat", "ess")
        ]
    else:
        assert limits.max_rhat and limits.min_ess
        for name, value, limit, setting in (
            ("rhat", diagnostics.max_rhat, limits.max_rhat, "max_rhat"),
            ("ess", diagnostics.min_ess, limits.min_ess, "min_ess"),
        ):
            basis = f"the setting limits.{setting}, by default the sampler's own target."
            id = f"convergence.{name}"
            checks.append(
                bounded(
                    id, QUESTIONS[name], value, limit, name == "ess", basis=basis, causes=CAUSES
                )
            )
    return [
        replace(check, status="inconclusive") if check.status == "fail" else check
        for check in checks
    ]

"""The noise budget: a fit of the instrument model in words, tables and figures, and its check."""

from validation.budget.agreement import agreement_check
from validation.budget.fitting import is_physical, physical_fit
from validation.budget.tables import background_detected, describe
from validation.budget.truth import true_parameters
from validation.budget.view import section

__all__ = [
    "agreement_check",
    "background_detected",
    "describe",
    "is_physical",
    "physical_fit",
    "section",
    "true_parameters",
]

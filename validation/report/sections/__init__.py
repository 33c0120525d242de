"""The sections of a validation's report: checks, with the tables and curves that explain them."""

from validation.report.sections.assembling import of_estimate
from validation.report.sections.ranked import ranking

__all__ = ["of_estimate", "ranking"]

"""The sections of a validation's report. They show checks and numbers, and decide nothing."""

from validation.report.sections.assembling import of_estimate, of_library
from validation.report.sections.ranked import ranking
from validation.report.sections.time import null_tracks, time_section

__all__ = ["null_tracks", "of_estimate", "of_library", "ranking", "time_section"]

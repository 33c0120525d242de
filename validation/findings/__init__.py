"""What should not be in the data: departures from test-mass and OMS noise, and changes in time."""

from validation.findings.joining import joined
from validation.findings.records import Departure, Episode, Findings
from validation.findings.search import find
from validation.findings.view import section

__all__ = ["Departure", "Episode", "Findings", "find", "joined", "section"]

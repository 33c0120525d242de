"""From data as they come to the periodogram that a fit may trust: refusals, trends, transients and gaps."""

from lisa_noise.conditioning.conditioned import Conditioned
from lisa_noise.conditioning.preparing import condition, prepare
from lisa_noise.conditioning.refusals import check_band

__all__ = ["Conditioned", "check_band", "condition", "prepare"]

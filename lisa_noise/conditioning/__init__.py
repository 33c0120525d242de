"""From data as they come to data that a fit may trust: refusals, trends, transients and gaps."""

from lisa_noise.conditioning.conditioned import Conditioned
from lisa_noise.conditioning.preparing import condition, prepare
from lisa_noise.conditioning.refusals import TooLittleLeft, check_band

__all__ = ["Conditioned", "TooLittleLeft", "check_band", "condition", "prepare"]

"""Many realisations of a validation: how often it cries wolf, what it catches, and whether the error bars hold."""

from validation.calibration.campaign import run

__all__ = ["run"]

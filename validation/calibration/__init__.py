"""Many validations of one estimator: false alarms, power, and whether its error bars hold."""

from validation.calibration.campaign import run

__all__ = ["run"]

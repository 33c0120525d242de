"""The floor for any estimator: the instrument model with two levels, and with the arms known.

    lisa-noise validate --quick --estimator examples/parametric.py:estimate

An estimator with a parameter `response` is given the instrument's arms. With `fmin` and `fmax`, it
is given the band.
"""

import lisa_noise
import simulate
from validation.parametric import Parametric, parametric


def estimate(
    data: lisa_noise.TimeSeries,
    response: simulate.Response | None = None,
    fmin: float = 1e-4,
    fmax: float = 0.1,
) -> Parametric:
    return parametric(data, response or simulate.response_for(data), fmin, fmax)

"""The smallest estimator: Welch's averaged periodograms, from scipy.

    lisa-noise validate --quick --estimator examples/welch.py:estimate

It fails, as it should: its segments smear the nulls, and it is 5,000 nats from the truth.
"""

from types import SimpleNamespace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.signal import csd

import lisa_noise


def estimate(data: lisa_noise.TimeSeries) -> SimpleNamespace:
    # scipy returns E[conj(first) second] and we need E[d_i conj(d_j)], so channel j goes first.
    f, matrices = csd(
        data.values[None, :], data.values[:, None], fs=1 / data.dt, nperseg=data.size // 30
    )
    line = make_interp_spline(f, np.moveaxis(matrices, -1, 0), k=1)
    return SimpleNamespace(spectrum=line)

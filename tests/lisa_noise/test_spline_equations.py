"""The default model against a slow transcription of the equations in docs/method.md, one frequency at a time."""

import numpy as np
import pytest
from scipy.interpolate import BSpline

from lisa_noise.models.spline import basis
from lisa_noise.models.spline.model import SplineModel

FMIN, FMAX, FIRST_NULL, KNOTS, KERNEL_WIDTH, LINEARITY = 1e-4, 0.1, 0.03, 8, 2e-5, 3.0
SHIFT_UNIT = 1e-3


def smooth_root(parameters, frame, f):
    """G = U T^-1 sqrt(D)."""
    low, at, high = (np.log(x + 1.5 * FMIN) + LINEARITY * x / FMAX for x in (FMIN, f, FMAX))
    knots = np.arange(-3, KNOTS + 1) / (KNOTS - 3)
    curves = BSpline(knots, parameters.coefficients, 3, axis=2)((at - low) / (high - low))
    triangle = np.eye(len(frame)) + np.tril(curves + 1j * curves.T, -1)
    return frame @ np.linalg.inv(triangle) @ np.diag(np.exp(curves.diagonal() / 2))


def with_coupled_null(smooth, coupled, f):
    """M C M^H plus a floor, for the one zero of the comb that lies in the band."""
    zero = 2 * FIRST_NULL
    phase = np.pi * f / zero
    slope = phase * np.cos(phase) * np.cos(np.pi / 2 * min(abs(f / zero - 1), 1)) ** 2
    turn = np.diag(np.exp(1j * np.append(0, coupled.phase[0])))
    mixing = (
        np.sin(phase) * np.eye(len(smooth))
        - slope * SHIFT_UNIT * turn @ coupled.matrix[0] @ turn.conj()
    )
    floor = (slope * np.exp(coupled.log_width[0])) ** 2 * smooth.diagonal()
    return mixing @ smooth @ mixing.conj().T + np.diag(floor)


def with_channel_nulls(spectrum, null, offset, f):
    """S_ij (s_i s_j + the covariance of the drifts + the window's leakage)."""
    size, phase = len(spectrum), np.pi * f / FIRST_NULL
    shifted = phase * (1 - SHIFT_UNIT * (null.shift + offset))
    slope = np.cos(shifted) * phase * (1 - np.exp(-((3 * f / FIRST_NULL) ** 2)))
    root = np.eye(size)
    root[np.tril_indices(size, -1)] = null.drift_correlation
    root *= (np.exp(null.log_width) / np.linalg.norm(root, axis=1))[:, None]
    leakage = (np.pi * KERNEL_WIDTH / FIRST_NULL * np.cos(phase)) ** 2
    sines = np.sin(shifted)
    return spectrum * (np.outer(sines, sines) + root @ root.T * np.outer(slope, slope) + leakage)


def transcription(parameters, frame, f):
    root = smooth_root(parameters, frame, f)
    coupled, null = parameters.coupled_nulls[0], parameters.channel_nulls[0]
    spectrum = with_coupled_null(root @ root.conj().T, coupled, f)
    offset = coupled.offset[0] * np.exp(-(((f / (2 * FIRST_NULL) - 1) / 0.1) ** 2))
    spectrum = with_channel_nulls(spectrum, null, offset, f)
    turn = np.exp(2j * np.arctan(np.append(0, parameters.delay) * f / FMAX / 2))
    return spectrum * np.outer(turn, turn.conj())


@pytest.mark.parametrize("channels", [2, 3])
def test_the_fast_formula_is_the_documented_one(channels):
    rng = np.random.default_rng(channels)
    frame = 1e-20 * (np.eye(channels) + 0.3 * rng.normal(size=(channels, channels)))
    factors = np.array([[FIRST_NULL, True, False], [2 * FIRST_NULL, True, True]])
    model = SplineModel(
        FMIN, FMAX, LINEARITY, KERNEL_WIDTH, frame, KNOTS, *basis.even_knots(KNOTS), factors
    )
    theta = 0.5 * rng.normal(size=model.size)
    parameters = model.unpack(theta)
    parameters.channel_nulls[0].log_width[:] -= 7
    parameters.coupled_nulls[0].log_width[:] -= 7
    cores = FIRST_NULL * np.outer([1, 2, 3], 1 + np.linspace(-2e-3, 2e-3, 9))
    f = np.append(np.geomspace(FMIN, FMAX, 40), cores)

    fast = model.evaluate(theta, f).joined()
    slow = np.array([transcription(parameters, frame, one) for one in f])

    # The fast formula expands sin and cos of a shift of up to 0.01 rad, which leaves a part in 1e7.
    ratio = np.linalg.solve(slow, fast)
    assert np.abs(ratio - np.eye(channels)).max() < 1e-6

"""The default model against a slow transcription of the equations in docs/method.md."""

from dataclasses import replace
from itertools import product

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
    """M C M^H plus the blur, for the one zero of the comb that lies in the band."""
    zero = 2 * FIRST_NULL
    phase = np.pi * f / zero
    slope = phase * np.cos(phase) * np.cos(np.pi / 2 * min(abs(f / zero - 1), 1)) ** 2
    turn = np.diag(np.exp(1j * np.append(0, coupled.phase[0])))
    mixing = (
        np.sin(phase) * np.eye(len(smooth))
        - slope * SHIFT_UNIT * turn @ coupled.matrix[0] @ turn.conj()
    )
    blur = (slope * np.exp(coupled.log_width[0])) ** 2 * smooth.diagonal()
    return mixing @ smooth @ mixing.conj().T + np.diag(blur)


def covariance(log_sigma, correlation):
    root = np.eye(len(log_sigma))
    root[np.tril_indices(len(root), -1)] = correlation
    root *= (np.exp(log_sigma) / np.linalg.norm(root, axis=1))[:, None]
    return root @ root.T


def with_channel_nulls(spectrum, null, offset, f):
    """S_ij (s_i s_j + the covariance of the drifts + the window's leakage)."""
    phase = np.pi * f / FIRST_NULL
    shifted = phase * (1 - SHIFT_UNIT * (null.shift + offset))
    slope = np.cos(shifted) * phase * (1 - np.exp(-((3 * f / FIRST_NULL) ** 2)))
    drift = covariance(null.log_width, null.drift_correlation)
    leakage = (np.pi * KERNEL_WIDTH / FIRST_NULL * np.cos(phase)) ** 2
    sines = np.sin(shifted)
    return spectrum * (np.outer(sines, sines) + drift * np.outer(slope, slope) + leakage)


def transcription(parameters, frame, projection, f):
    root = smooth_root(parameters, frame, f)
    coupled, null = parameters.coupled_nulls[0], parameters.channel_nulls[0]
    spectrum = with_coupled_null(root @ root.conj().T, coupled, f)
    offset = coupled.offset[0] * np.exp(-(((f / (2 * FIRST_NULL) - 1) / 0.1) ** 2))
    spectrum = with_channel_nulls(spectrum, null, offset, f)
    turn = np.exp(2j * np.arctan(np.append(0, parameters.delay) * f / FMAX / 2))
    spectrum = spectrum * np.outer(turn, turn.conj())
    for floor in parameters.floors:
        scale = np.linalg.norm(frame, axis=1)
        matrix = covariance(floor.log_level, floor.correlation) * np.outer(scale, scale)
        spectrum += matrix * np.exp(floor.slope * f / FMAX)
    return spectrum if projection is None else projection @ spectrum @ projection.T


@pytest.mark.parametrize(
    ("channels", "observed", "has_floor"), [(2, 2, False), (3, 3, False), (3, 2, True)]
)
def test_the_fast_formula_is_the_documented_one(channels, observed, has_floor):
    rng = np.random.default_rng(channels)
    frame = 1e-20 * (np.eye(channels) + 0.3 * rng.normal(size=(channels, channels)))
    factors = np.array([[FIRST_NULL, True, False], [2 * FIRST_NULL, True, True]])
    model = SplineModel(
        FMIN, FMAX, LINEARITY, KERNEL_WIDTH, frame, KNOTS, *basis.even_knots(KNOTS), factors
    )
    projection = rng.normal(size=(observed, channels)) if observed < channels else None
    model = replace(model, has_floor=has_floor, projection=projection)
    theta = 0.5 * rng.normal(size=model.size)
    parameters = model.unpack(theta)
    parameters.channel_nulls[0].log_width[:] -= 7
    parameters.coupled_nulls[0].log_width[:] -= 7
    for floor in parameters.floors:
        floor.log_level[:] -= 5
    cores = FIRST_NULL * np.outer([1, 2, 3], 1 + np.linspace(-2e-3, 2e-3, 9))
    f = np.append(np.geomspace(FMIN, FMAX, 40), cores)

    fast = model.evaluate(theta, f).joined()
    slow = np.array([transcription(parameters, frame, projection, one) for one in f])

    # The fast formula expands sin and cos of a shift of up to 0.01 rad, to a part in 1e7.
    ratio = np.linalg.solve(slow, fast)
    assert np.abs(ratio - np.eye(observed)).max() < 1e-6


def with_triangle_null(root, null, f, kurtosis):
    """The mean of x x^H, by Gauss rules over a sphere of drifts and over the kernel."""
    heights, height_weights = np.polynomial.legendre.leggauss(4)
    drift_root = np.linalg.cholesky(covariance(null.log_width, null.drift_correlation))
    kernel = {-1: 0.5 / kurtosis, 0: 1 - 1 / kurtosis, 1: 0.5 / kurtosis}
    spectrum = np.zeros((3, 3), complex)
    for k_height, turn, side in product(range(4), np.arange(8) * np.pi / 4, kernel):
        height = heights[k_height]
        ring = np.sqrt(1 - height**2) * np.array([np.cos(turn), np.sin(turn)])
        shift = SHIFT_UNIT * null.shift + np.sqrt(3) * drift_root @ np.append(ring, height)
        at = f + side * np.sqrt(kurtosis) * KERNEL_WIDTH
        phase, path_phase = np.pi * at / FIRST_NULL, np.pi * at / (2 * FIRST_NULL)
        distance = min(abs(at / (2 * FIRST_NULL) - 1), 1)
        g = path_phase * np.cos(path_phase) * np.cos(np.pi / 2 * distance) ** 2
        x = [
            (np.sin(path_phase) - g * shift[i]) * root[i]
            - g * (shift[k] - shift[j]) * (root[j] - root[k])
            for i, j, k in [(0, 1, 2), (1, 2, 0), (2, 0, 1)]
        ]
        x = (np.sin(phase) - np.cos(phase) * np.tan(shift * phase))[:, None] * x
        spectrum += height_weights[k_height] / 16 * kernel[side] * x @ x.conj().T
    return spectrum


@pytest.mark.parametrize("separation", [0.1, 5.0])  # of the zeros: within their width, or far apart
def test_the_triangle_null_is_the_documented_mean_over_displacements(separation):
    rng, kurtosis = np.random.default_rng(1), 75.0
    frame = np.eye(3) + 0.3 * rng.normal(size=(3, 3))
    factors = np.array([[FIRST_NULL, True, False], [2 * FIRST_NULL, True, True]])
    knots = basis.even_knots(KNOTS)
    model = SplineModel(FMIN, FMAX, LINEARITY, KERNEL_WIDTH, frame, KNOTS, *knots, factors)
    model = replace(model, triangle=True, kernel_kurtosis=kurtosis)
    theta = 0.5 * rng.normal(size=model.size)
    parameters = model.unpack(theta)
    (null,) = parameters.channel_nulls
    null.shift[:] *= separation
    null.log_width[:] -= 7
    parameters.delay[:] = 0
    cores = FIRST_NULL * np.outer([1, 2, 3], 1 + np.linspace(-8e-3, 8e-3, 33))
    f = np.append(np.geomspace(FMIN, FMAX, 20), cores)

    fast = model.evaluate(theta, f).joined()
    roots = [smooth_root(parameters, frame, one) for one in f]
    slow = [with_triangle_null(g, null, one, kurtosis) for g, one in zip(roots, f, strict=True)]

    # The fast formula expands the tangent of a shift of up to 0.05 rad.
    assert np.abs(np.linalg.solve(slow, fast) - np.eye(3)).max() < 1e-4


def test_each_parameter_is_named_for_what_it_does():
    factors = np.array([[FIRST_NULL, True, False], [2 * FIRST_NULL, True, True]])
    knots = basis.even_knots(KNOTS)
    model = SplineModel(FMIN, FMAX, LINEARITY, 0.0, np.eye(3), KNOTS, *knots, factors, True)
    theta = np.random.default_rng(0).normal(size=(4, model.size))
    named, parameters = model.parameters(theta), model.unpack(theta)
    assert len(named) == model.size
    for name, draws in {
        "ln_D[1][5]": parameters.coefficients[:, 1, 1, 5],
        "re_T[2,0][3]": parameters.coefficients[:, 2, 0, 3],
        "im_T[2,0][3]": parameters.coefficients[:, 0, 2, 3],
        "channel_nulls[0].shift[2]": parameters.channel_nulls[0].shift[:, 2],
        "coupled_nulls[0].matrix[0,1,2]": parameters.coupled_nulls[0].matrix[:, 0, 1, 2],
        "floors[0].slope[0]": parameters.floors[0].slope[:, 0],
    }.items():
        assert np.array_equal(named[name], draws)

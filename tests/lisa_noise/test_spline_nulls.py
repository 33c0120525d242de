"""The spline model's nulls, where other noise hides them."""

import warnings

import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise.conditioning import prepare
from lisa_noise.linalg.scan import outer, scan, windows
from lisa_noise.models.nulls import find_nulls
from lisa_noise.models.spline.factors import choose_factors
from validation.checks import scores


def stock_half_day():
    """Every default noise of lisainstrument, through pytdi. Sampling at 1 Hz saves nine tenths."""
    with warnings.catch_warnings(action="ignore"):
        from lisainstrument import Instrument
        from pytdi import Data, intervar, michelson

        instrument = Instrument(size=43_800, dt=1.0, physics_upsampling=1, aafilter=None, seed=2)
        data = Data.from_instrument(instrument.export_numpy_full())
    etas = intervar.compute_etas(data)
    xyz = np.array([michelson.compute_factorized_michelson(data, etas, rot=k) for k in range(3)])
    return lisa_noise.TimeSeries(xyz[:, 300:-300] / instrument.central_freq, dt=1.0)


def smallest_p_value(fit, data):
    """Of a scan over windows of every width, times the number of independent ones at most."""
    white = lisa_noise.whiten(fit, data.f, data.d)
    weight = np.full(len(data.f), 1 / data.inflation)
    found = scan(outer(white), weight, windows(len(data.f), 16, growth=2, steps=2))
    return found.p_values.min() * len(found.p_values)


def test_nulls_that_the_stock_instrument_partly_fills_are_whitened():
    series = stock_half_day()
    data = prepare(series)
    fit = lisa_noise.fit(series, sampler="laplace")
    assert fit.diagnostics.converged and "floors[0].slope[0]" in fit.parameters
    assert smallest_p_value(fit, data) > 1e-3
    without_floor = lisa_noise.fit(series, sampler="laplace", matrix={"adapt": False})
    assert smallest_p_value(without_floor, data) < 1e-6


def test_the_triangle_null_is_kept_only_where_it_holds():
    run = simulate.run(simulate.Scenario(fidelity="spectral", days=3, dt=4, orbits="keplerian"))
    f = prepare(run.series).f
    truth = run.truth.spectrum(f)
    for gains, is_triangle in (np.ones(3), True), (np.array([1, -1, 2]), False):
        series = lisa_noise.TimeSeries(gains[:, None] * run.series.values, run.series.dt)
        fit = lisa_noise.fit(series, sampler="laplace")
        assert fit.model.spectral.triangle == is_triangle
        assert scores.kl(fit.spectrum(f), truth * np.outer(gains, gains)) < 120


def test_a_forest_of_lines_beside_a_null_does_not_move_it():
    run = simulate.run(simulate.Scenario(fidelity="spectral", days=3, dt=4))
    rng, size = np.random.default_rng(0), run.series.size
    fourier = np.fft.rfft(run.series.values)
    f = np.fft.rfftfreq(size, run.series.dt)
    loud = rng.choice(np.flatnonzero((f > 1e-3) & (f < 0.028)), 200)
    fourier[:, loud] *= 10 ** rng.uniform(1, 2.5, len(loud))
    data = prepare(lisa_noise.TimeSeries(np.fft.irfft(fourier, size), run.series.dt))

    (comb, _), (coupled, _) = choose_factors(data, find_nulls(data))
    first = np.mean([null.frequency for null in run.truth.nulls(0.02, 0.04)])
    assert comb.comb and coupled.coupled
    assert comb.centre == pytest.approx(first, rel=1e-3)

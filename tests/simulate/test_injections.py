import numpy as np
import pytest

import simulate
from lisa_noise import TimeSeries
from lisa_noise.periodogram import periodogram
from simulate import Binary, Bump, Gap, Glitch, Injections, Step, Tone, sources, tdi
from simulate.orbits import EMITTER, RECEIVER, C


@pytest.fixture(scope="module")
def run(scenario):
    return lambda **inject: simulate.run(scenario(days=2, inject=Injections(**inject)))


@pytest.fixture(scope="module")
def clean(run):
    return run()


def added(simulation, clean):
    """An injection leaves the noise as it was, so the difference is the injection alone."""
    return TimeSeries(
        simulation.series.values - clean.series.values, clean.series.dt, clean.series.t0
    )


@pytest.mark.parametrize(
    "inject",
    [
        {"lines": [Tone(snr=40)]},
        {"binaries": [Binary(snr=40)]},
        {"glitches": [Glitch(1.0, snr=40)]},
    ],
)
def test_the_snr_is_the_one_asked_for(run, clean, whitened, inject):
    _, z = whitened(added(run(**inject), clean), clean.truth.spectrum)
    assert np.sqrt(2 * np.sum(np.abs(z) ** 2)) == pytest.approx(
        40, rel=0.05
    )  # the taper favours the middle by 3%


@pytest.mark.parametrize(
    "inject", [{"lines": [Tone(0.01234, "Y")]}, {"binaries": [Binary(0.0211)]}]
)
def test_the_truth_holds_a_waves_periodogram_in_any_part(run, clean, inject):
    simulation = run(**inject)
    data, truth = (
        periodogram(added(simulation, clean).between(0.5, 1.7)),
        simulation.truth.between(0.5, 1.7),
    )
    expected = np.einsum("if,jf->fij", data.d, data.d.conj())
    assert (
        np.abs(truth.spectrum(data.f) - truth.continuum(data.f) - expected).max()
        < 3e-3 * np.abs(expected).max()
    )


def test_a_binary_is_the_plane_wave_integrated_along_each_link(scenario):
    binary = Binary(
        0.03, right_ascension=1.0, declination=0.0, inclination=np.pi / 2
    )  # polarised along z
    truth = simulate.check(scenario(days=30, inject=Injections(binaries=[binary]))).truth
    t = truth.response.t0 + np.array([1, 15, 29]) * 86400.0
    x, ltt = truth.orbit.positions(t) / C, truth.orbit.light_travel_times(t)
    k, arm, omega = (
        -np.array([np.cos(1), np.sin(1), 0]),
        x[:, RECEIVER] - x[:, EMITTER],
        2 * np.pi * 0.03,
    )
    n = arm / np.linalg.norm(arm, axis=-1, keepdims=True)
    s = (np.arange(200)[:, None, None] + 0.5) / 200
    along = np.exp(-1j * omega * (s * ltt + (x[:, RECEIVER] - s[..., None] * arm) @ k)).mean(axis=0)
    eta = ltt * along * (1 - (n @ k) ** 2 - 2 * n[..., 2] ** 2)
    ratio = truth.waves[0].envelope(t) / tdi.michelson(eta.T, np.exp(-1j * omega * ltt.T), "2").T
    np.testing.assert_allclose(ratio / ratio[0, 0], 1, atol=3e-3)


def test_a_bump_doubles_one_channel(run, clean, worst_band):
    simulation, f = run(bumps=[Bump(0.01, "Z")]), np.array([0.01, 0.0105, 0.013])
    extra = simulation.truth.spectrum(f) - clean.truth.spectrum(f)
    expected = np.multiply.outer([1, 0.5, 0], np.diag([0, 0, 1]))
    np.testing.assert_allclose(extra / clean.truth.spectrum(0.01)[0, 2, 2], expected, atol=1e-3)
    assert (
        worst_band(simulation.series, simulation.truth.spectrum)
        < 5
        < worst_band(simulation.series, clean.truth.spectrum)
    )


def test_the_foreground_has_a_michelsons_response_and_spares_t(scenario, worst_band):
    with_it, without = (
        simulate.run(
            scenario(
                orbits="constant", arms=8.0, tdi="1.5", days=3, inject=Injections(foreground=level)
            )
        )
        for level in (2, 0)
    )
    f = np.array([5e-4, 1e-3, 2e-3])
    extra, x = (with_it.truth.spectrum(f) - without.truth.spectrum(f)).real, 2 * np.pi * f * 8
    expected = 16 * x**2 * np.sin(x) ** 2 * 3 / 20 * 2 * sources.foreground_strain(f)
    np.testing.assert_allclose(extra[:, 0, 0], expected, rtol=0.01)
    assert np.all(np.abs(extra.sum(axis=(1, 2))) < 1e-6 * expected)
    assert (
        worst_band(with_it.series, with_it.truth.spectrum)
        < 5
        < worst_band(with_it.series, without.truth.spectrum)
    )


def test_a_glitch_is_where_it_was_put(run, clean):
    pulse = np.abs(added(run(glitches=[Glitch(0.7), Glitch(2.0, snr=1e-3)]), clean).values).max(
        axis=0
    )
    assert np.abs(np.flatnonzero(pulse > 1e-3 * pulse.max()) * 2.0 - 0.7 * 86400).max() < 250


def test_a_step_scales_what_follows(run, clean):
    ratio = run(steps=[Step(1.0, 1.5)]).series.values / clean.series.values
    np.testing.assert_allclose(ratio[:, :40000], 1)
    np.testing.assert_allclose(ratio[:, 46400:], 1.5)


def test_gaps_are_nan_and_nothing_else_changes(run, clean):
    expected = clean.series.values.copy()
    expected[:, 4320:4370] = expected[:, 64800:] = np.nan
    np.testing.assert_array_equal(
        run(gaps=[Gap(0.1, 100), Gap(1.5, 86400)]).series.values, expected
    )

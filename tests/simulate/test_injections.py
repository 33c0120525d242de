import numpy as np
import pytest

import simulate
from lisa_noise import TimeSeries
from lisa_noise.instrument import tdi
from lisa_noise.instrument.links import EMITTER, RECEIVER, SPEED_OF_LIGHT
from lisa_noise.periodogram import periodogram
from simulate import Binary, Bump, CommonNoise, Drift, Gap, Glitch, Injections, Kick, Step, Tone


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
    x, ltt = truth.orbit.positions(t) / SPEED_OF_LIGHT, truth.orbit.light_travel_times(t)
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


def test_a_common_noise_is_one_noise_on_two_links(run, clean, worst_band):
    simulation = run(common=[CommonNoise(("12", "13"), "oms", 2.0)])
    truth, f = simulation.truth, np.array([1e-3, 5e-3, 0.02])
    t = truth.response.t0
    to_channels = tdi.tdi_matrix(f, truth.response.light_travel_times(t))
    both = to_channels[..., 0] + to_channels[..., 3]
    psd = (2 * 7.9e-12 * 2 * np.pi * f / SPEED_OF_LIGHT) ** 2 * (1 + (2e-3 / f) ** 4)
    expected = np.einsum("f,fi,fj->fij", psd, both, both.conj())
    np.testing.assert_allclose(truth.components["common 0"].spectrum(f, t)[0], expected, rtol=1e-5)
    assert worst_band(simulation.series, truth.spectrum) < 5
    assert worst_band(simulation.series, clean.truth.spectrum) > 20


@pytest.mark.parametrize(("generation", "decay"), [("2", 20.0), ("1.5", 20.0), ("2", 900.0)])
def test_a_kick_is_its_velocity_sent_through_tdi_in_the_time_domain(scenario, generation, decay):
    kick = Kick(0.1003, -2e-12, "13", decay)
    settings = {"days": 0.5, "orbits": "constant", "arms": 8.0, "tdi": generation}
    with_it, without = (
        simulate.run(scenario(**settings, inject=Injections(kicks=kicks))) for kicks in ([kick], [])
    )

    def velocity(arms_ago):
        x = np.maximum(np.arange(21600) * 2.0 - kick.day * 86400 - 8 * arms_ago, 0) / decay
        return kick.velocity / SPEED_OF_LIGHT * (1 - (1 + x) * np.exp(-x))

    def first_generation(ago):  # (1 - D^2)(1 + D^2) on X's own test mass
        return velocity(ago) - velocity(ago + 4)

    expected = first_generation(0) - (first_generation(4) if generation == "2" else 0)
    found = added(with_it, without).values[0]
    assert np.abs(found - expected).max() < 0.01 * np.abs(expected).max()  # the anti-alias filter


def test_a_kicks_snr_is_its_whitened_power(run, clean, whitened):
    simulation = run(kicks=[Kick(1.0)])
    _, z = whitened(added(simulation, clean), clean.truth.spectrum)
    measured = np.sqrt(2 * np.sum(np.abs(z) ** 2))
    assert measured == pytest.approx(simulation.snr(Kick(1.0)), rel=0.05)  # the taper adds 3%


def test_a_glitch_is_where_it_was_put(run, clean):
    pulse = np.abs(added(run(glitches=[Glitch(0.7), Glitch(2.0, snr=1e-3)]), clean).values).max(
        axis=0
    )
    assert np.abs(np.flatnonzero(pulse > 1e-3 * pulse.max()) * 2.0 - 0.7 * 86400).max() < 250


def test_a_step_scales_what_follows(run, clean):
    stepped = run(steps=[Step(1.0, 1.5)]).series.values
    for samples, factor in [(slice(40000), 1), (slice(46400, None), 1.5)]:
        error = stepped[:, samples] - factor * clean.series.values[:, samples]
        assert error.std() < 0.01 * clean.series.values.std()


def test_the_truth_whitens_steps_and_drifts_in_the_nulls_too(run, clean, whitened, worst_band):
    simulation = run(steps=[Step(0.7, 3.0)], drifts=[Drift(0.3, noise="oms", link="21")])
    series, truth = simulation.series, simulation.truth
    assert worst_band(series, truth.spectrum) < 5 < worst_band(series, clean.truth.spectrum)
    f, z = whitened(series, truth.spectrum)
    cores = np.any([np.abs(f - null.frequency) < 1e-4 for null in truth.nulls()], axis=0)
    assert np.mean(np.abs(z[cores]) ** 2) == pytest.approx(1, abs=0.3)  # four standard errors


def test_gaps_are_nan_and_nothing_else_changes(run, clean):
    expected = clean.series.values.copy()
    expected[:, 4320:4370] = expected[:, 64800:] = np.nan
    np.testing.assert_array_equal(
        run(gaps=[Gap(0.1, 100), Gap(1.5, 86400)]).series.values, expected
    )

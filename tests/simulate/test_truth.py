"""The truth against closed forms and slow sums. `test_chain.py` has lisainstrument's data."""

import pickle

import numpy as np
import pytest

import simulate
from lisa_noise import InputError, TimeSeries
from lisa_noise.instrument.noises import noise_transfer
from lisa_noise.stretch import tukey
from simulate import Bend, Drift, Injections, Noise, Step
from simulate.sources.curves import TEXTBOOK, FilteredCurves


@pytest.mark.filterwarnings("ignore:The following constants differ")
def test_the_curves_of_format_1_are_lisainstruments():
    from lisainstrument.noisy import NoiseDefOMS, NoiseDefTestMass

    for rate in (0.5, 16.0):
        f, ours = np.geomspace(1e-5, rate / 2, 50), FilteredCurves(rate)
        shared = {"f_min_hz": 5e-5, "f_sample": rate, "name": ""}
        oms = NoiseDefOMS(1.0, f_knee_hz=2e-3, **shared)
        mass = NoiseDefTestMass(
            1.0, "original-stationary", f_knee_hz=4e-4, f_break_hz=8e-3, f_relax_hz=0, **shared
        )
        np.testing.assert_allclose(
            ours.displacement(f), 2 * oms.discrete_psd_twosided(f), rtol=1e-8
        )
        np.testing.assert_allclose(
            ours.acceleration(f) * 299792458.0**2, 2 * mass.discrete_psd_twosided(f), rtol=1e-8
        )


def stated(f):
    """The PSDs of test-mass and OMS noise in fractional frequency, as published."""
    mass = (
        2.4e-15**2
        * (1 + (4e-4 / f) ** 2)
        * (1 + (f / 8e-3) ** 4)
        / (2 * np.pi * f * 299792458) ** 2
    )
    return mass, 7.9e-12**2 * (1 + (2e-3 / f) ** 4) * (2 * np.pi * f / 299792458) ** 2


@pytest.mark.parametrize("fidelity", ["spectral", "fast", "full"])
def test_the_noise_is_at_its_stated_level_across_the_band(scenario, fidelity):
    truth = simulate.check(scenario(fidelity=fidelity)).truth
    f, t = np.geomspace(1e-4, truth.scenario.fmax, 40), truth.response.t0
    for name, psd in zip(("testmass", "oms"), stated(f), strict=True):
        transfer = noise_transfer(name, f, truth.response.light_travel_times(t))
        expected = psd * np.sum(np.abs(transfer[:, 0]) ** 2, axis=1)
        found = truth.components[name].spectrum(f, t)[0, :, 0, 0]
        np.testing.assert_allclose(found / expected, 1, atol=2e-3)


def equal_arms(f, arm, tdi):
    """The textbook PSDs of X and of T."""
    x = 2 * np.pi * f * arm
    mass, oms = 2.4e-15**2 * TEXTBOOK.acceleration(f), 7.9e-12**2 * TEXTBOOK.displacement(f)
    common = 16 * np.sin(x) ** 2 * (4 * np.sin(2 * x) ** 2 if tdi == "2" else 1)
    quiet = 2 * np.sin(x / 2) ** 2
    return common * (oms + (3 + np.cos(2 * x)) * mass), common * quiet * (oms + 2 * quiet * mass)


@pytest.mark.parametrize(("tdi", "days"), [("2", 7), ("1.5", 7), ("2", 1)])
def test_equal_arms_give_the_textbook_through_the_kernel(scenario, tdi, days):
    truth = simulate.check(scenario(orbits="constant", arms=8.0, tdi=tdi, days=days)).truth
    size, df = truth.response.size, 1 / truth.response.duration
    kernel = np.abs(np.fft.fft(tukey(size), 2 * size)) ** 2
    offsets = np.fft.fftfreq(2 * size, 2.0)
    f = np.array(
        [1e-4, 2e-4, 1e-3, 0.01, 1 / 32, 1 / 16 - 4 * df, 1 / 16, 1 / 16 + df, 0.08, 1 / 8, 0.2]
    )
    folded = (np.abs((at + offsets + 0.25) % 0.5 - 0.25) for at in f)
    expected = (
        np.array([np.array(equal_arms(shifted, 8.0, tdi)) @ kernel for shifted in folded])
        / kernel.sum()
    )
    spectrum = truth.spectrum(f).real
    ratio = np.array([spectrum[:, 0, 0], spectrum.sum(axis=(1, 2)) / 3]).T / expected
    np.testing.assert_allclose(
        ratio, 1, atol=0.02
    )  # the kernel's quadrature, in the cores of nulls
    np.testing.assert_allclose(ratio[[2, 3, 8, 10]], 1, atol=1e-4)


def test_any_stretch_is_the_slow_average_of_its_instants(scenario):
    inject = Injections(
        steps=[Step(12.3, 2.0, "oms", "23"), Step(15, 0.8)],
        drifts=[Drift(3.0, 5, 14, "testmass")],
        foreground=3,
        background=1e-10,
    )
    whole = simulate.check(scenario(days=30, noise=Noise.unequal(1), inject=inject)).truth
    f = np.array([1e-3, 2.1e-3, 0.0123, 0.0290, 0.0312, 0.0585, 0.0620, 0.0777])
    x = (np.arange(700) + 0.5) / 700  # the steps fall between these
    weights = np.interp(x, np.linspace(0, 1, 9999), tukey(9999)) ** 2
    instants = whole.spectrum(f, whole.response.t0 + (10 + 7 * x) * 86400)
    expected = np.tensordot(weights / weights.sum(), instants, 1)
    found = whole.between(10, 17).spectrum(f)
    np.testing.assert_allclose(np.linalg.eigvals(np.linalg.solve(expected, found)), 1, atol=1e-3)


def test_an_instant_has_no_window_in_it(scenario):
    truth = simulate.check(scenario(orbits="constant", arms=8.0)).truth
    f, t = [1 / 32, 0.02], truth.response.t0 + np.arange(3.0)
    instants, record = truth.spectrum(f, t), truth.spectrum(f)
    assert instants.shape == (3, 2, 3, 3)
    assert np.abs(instants[:, 0] / record[0]).max() < 1e-12  # a null has no floor
    np.testing.assert_allclose(instants[:, 1] / record[1], 1, atol=1e-4)
    with pytest.raises(InputError, match="data's clock"):
        truth.spectrum(f, [3.5])


def test_steps_and_drifts_scale_the_noises_that_they_name(scenario):
    steps, drifts = [Step(2, 1.5, "oms", "31")], [Drift(4.0, 1, 5, "testmass")]
    truth = simulate.check(scenario(inject=Injections(steps=steps, drifts=drifts))).truth
    f = np.geomspace(1e-4, 0.1, 20)
    for day, testmass, oms in [(0.5, 1, 1), (1.9999, 2**0.49995, 1), (3, 2, 1.5), (6.5, 4, 1.5)]:
        levels = Noise(2.4e-15 * testmass, 7.9e-12 * np.array([1, 1, oms, 1, 1, 1]))
        t = truth.response.t0 + day * 86400
        steady = simulate.check(scenario(noise=levels)).truth.spectrum(f, t)
        np.testing.assert_allclose(truth.spectrum(f, t) / steady, 1, atol=1e-8)


def test_a_bend_is_a_factor_on_one_curve(scenario):
    bent, plain = (
        simulate.check(scenario(inject=Injections(bends=bends))).truth.components
        for bends in ([Bend("oms", (1.3, 0.8, 1.0, 1.1))], [])
    )
    f = [1e-4, 1e-3, 1e-2, 0.1, 0.2]
    for name, expected in [("oms", [1.3, 0.8, 1.0, 1.1, 1.1]), ("testmass", 1)]:
        ratio = bent[name].spectrum(f)[:, 0, 0] / plain[name].spectrum(f)[:, 0, 0]
        np.testing.assert_allclose(ratio, expected, rtol=1e-3)


@pytest.mark.parametrize(("tdi", "orders"), [("2", [2, 4, 2]), ("1.5", [2])])
def test_the_nulls_are_the_psds_minima(scenario, tdi, orders):
    truth = simulate.check(scenario(tdi=tdi, orbits="constant", arms=(8.29, 8.31, 8.35))).truth
    assert [null.order for null in truth.nulls()] == orders * 3
    for null in truth.nulls():
        f, i = null.frequency * (1 + np.linspace(-1e-3, 1e-3, 201)), "XYZ".index(null.channel)
        # TDI 1.5's null is no exact zero: it lies off by the square of the arms' inequality.
        assert f[np.argmin(truth.spectrum(f)[:, i, i].real)] == pytest.approx(
            null.frequency, rel=(0.06 / 8.3) ** 2
        )


@pytest.mark.parametrize(
    "settings", [{"start_day": 666}, {"days": 0.1}, {"days": 200}, {"orbits": "constant"}]
)
def test_the_truth_is_hermitian_and_positive_definite_everywhere(scenario, settings):
    spectrum = simulate.check(scenario(**settings)).truth.spectrum(np.linspace(1e-4, 0.2, 120_001))
    np.testing.assert_allclose(spectrum, spectrum.conj().swapaxes(1, 2), rtol=1e-9)
    assert np.linalg.eigvalsh(spectrum).min() > 0


def test_frequencies_past_nyquist_are_refused(scenario):
    with pytest.raises(InputError, match=r"0 to 0\.25 Hz"):
        simulate.check(scenario()).truth.spectrum([0.1, 0.3])


def test_unit_spectra_add_up_to_the_truth(scenario):
    truth, f = simulate.check(scenario(noise=Noise.unequal(2))).truth, np.geomspace(1e-4, 0.1, 30)
    links = truth.response.link_spectra
    np.testing.assert_allclose(
        np.tensordot(np.ravel(Noise.unequal(2).per_link) ** 2, links(f), (0, 1)),
        truth.spectrum(f),
        rtol=1e-8,
    )
    np.testing.assert_allclose(
        links(f).reshape(30, 2, 6, 3, 3).sum(axis=2), truth.response.unit_spectra(f), rtol=1e-8
    )


@pytest.mark.parametrize(
    "settings",
    [{"noise": Noise.unequal(0)}, {"orbits": "keplerian", "arms": 11.3, "tdi": "1.5", "days": 2}],
)
def test_draws_are_white_under_the_truth(scenario, worst_band, settings):
    simulation = simulate.run(scenario(**settings))
    for series in (simulation.series, simulation.truth.draw(0)):
        assert worst_band(series, simulation.truth.spectrum, 0.2) < 5


def test_a_part_across_two_blocks_has_its_own_truth(scenario, worst_band):
    simulation = simulate.run(scenario(days=24, orbits="keplerian", start_day=30))
    series, truth = simulation.series, simulation.truth
    assert worst_band(series.between(3, 9), truth.between(3, 9).spectrum) < 5
    assert (
        worst_band(series.between(3, 9), truth.between(17, 23).spectrum) > 10
    )  # the nulls have moved


def test_another_window_has_its_own_truth(scenario, whitened):
    simulation = simulate.run(scenario(orbits="constant", days=2))
    series, truth = simulation.series, simulation.truth
    window = np.sin(np.linspace(0, 12 * np.pi, series.size)) ** 4
    tapered = TimeSeries(series.values * window, series.dt, series.t0, window=window)
    powers = []
    for spectrum in (truth.over(tapered).spectrum, truth.spectrum):
        f, z = whitened(tapered, spectrum)
        core = np.any([np.abs(f - null.frequency) < 1e-4 for null in truth.nulls()], axis=0)
        powers.append(np.mean(np.abs(z[core]) ** 2))
    assert 0.5 < powers[0] < 2 < powers[1] / 5


def test_the_seed_decides_the_data(scenario):
    first, again, other = (simulate.run(scenario(days=0.5, seed=seed)) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.series.values, again.series.values)
    np.testing.assert_array_equal(
        first.truth.draw(1).values, pickle.loads(pickle.dumps(first.truth)).draw(1).values
    )
    for series in (other.series, first.truth.draw(1)):
        assert abs(np.corrcoef(first.series.values[0], series.values[0])[0, 1]) < 0.06  # 5 sigma


def test_a_series_finds_its_own_arms(scenario):
    simulation = simulate.run(scenario(days=1, start_day=200))
    found = simulate.response_for(simulation.series, scenario())
    assert found.nulls() == simulation.truth.nulls()
    series = simulation.series
    arms = simulate.light_travel_times(scenario().orbits, series.t0, series.duration)
    np.testing.assert_array_equal(arms([series.t0]), series.light_travel_times([series.t0]))
    with pytest.raises(InputError, match="Name the orbits"):
        simulate.response_for(TimeSeries(simulation.series.values, 2.0, t0=-1e6), scenario())

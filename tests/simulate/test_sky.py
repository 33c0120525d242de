"""The foreground and the background, against segwo (see make_references.py) and closed forms."""

import json
from pathlib import Path

import numpy as np
import pytest

import simulate
from lisa_noise.instrument.background import isotropic_response
from simulate import Injections

REFERENCES = json.loads(Path(__file__).with_name("references.json").read_text())


def reference(name):
    """f, t, and the spectra (time, frequency, 3, 3) for S_h = 1, on Keplerian orbits."""
    entry = {key: np.array(value) for key, value in REFERENCES[name].items()}
    return entry["f"], entry["days"] * 86400.0, entry["re"] + 1j * entry["im"]


def component(scenario, name, **inject):
    settings = scenario(orbits="keplerian", days=365, inject=Injections(**inject))
    return simulate.check(settings).truth.components[name]


def foreground_strain(f):
    """Karnesis et al. 2021, for four years."""
    falloff, knee = 10**-2.72 * 4**-0.15, 10**-2.49 * 4**-0.37
    unresolved = np.exp(-((f / falloff) ** 1.56)) * (1 + np.tanh((knee - f) / 6.7e-4))
    return 1.15e-44 / 2 * f ** (-7 / 3) * unresolved


def michelson(f, arm):
    """What TDI 2 makes of long waves, if a Michelson sees 3/20 of S_h."""
    x = 2 * np.pi * f * arm
    return 3 / 20 * 16 * x**2 * np.sin(x) ** 2 * 4 * np.sin(2 * x) ** 2


def test_the_background_is_segwos_response_to_its_power_law(scenario):
    f, t, response = reference("background")
    omega = 2e-11 * (f / 3e-3) ** (2 / 3)
    strain = 3 * (67.4 / 3.0857e19) ** 2 * omega / (2 * np.pi**2 * f**3)
    truth = component(scenario, "background", background=2e-11, background_slope=2 / 3)
    found = truth.spectrum(f, t) / strain[:, None, None]
    # Ours takes each arm at rest, though its two links differ by 2e-4.
    scale = np.abs(response).max(axis=(2, 3), keepdims=True)
    assert np.abs((found - response) / scale).max() < 1e-3
    ratios = np.linalg.eigvalsh(found[:, 1:]) / np.linalg.eigvalsh(response[:, 1:])
    np.testing.assert_allclose(ratios, 1, atol=1e-3)  # at 1 mHz, the reference's digits run out


def test_a_michelson_sees_three_twentieths_of_a_background():
    f = np.array([1e-4, 5e-4])
    found = isotropic_response(f, np.full(6, 8.0))[:, 0, 0]
    np.testing.assert_allclose(found / michelson(f, 8.0), 1, atol=1e-3)


def test_the_foregrounds_modulation_is_segwos_view_of_the_galaxy(scenario):
    f, t, response = reference("foreground")
    found = component(scenario, "foreground", foreground=1).spectrum(f, t)
    found, response = (
        spectra / np.einsum("tfii->f", spectra).real[:, None, None] * 3 * len(t)
        for spectra in (found, response)
    )
    assert np.ptp(response[:, 0, 0, 0].real) > 0.9  # in units of the year's mean PSD
    assert np.abs(found.real - response.real).max() < 1e-3
    # The limit of long waves leaves out an imaginary part that grows with 2 pi f L.
    assert np.all(np.abs(found - response).max(axis=(0, 2, 3)) < 0.1 * 2 * np.pi * f * 8.3)


@pytest.mark.parametrize("modulation", [True, False])
def test_a_michelson_sees_three_twentieths_of_the_foreground_in_a_year(scenario, modulation):
    f, t = np.array([3e-4, 1e-3, 2e-3]), reference("foreground")[1]
    truth = component(scenario, "foreground", foreground=2, modulation=modulation)
    psds = np.einsum("tfii->tfi", truth.spectrum(f, t)).real
    expected = 2 * foreground_strain(f) * michelson(f, truth.orbit.ltt.mean())
    np.testing.assert_allclose(psds.mean(axis=(0, 2)) / expected, 1, atol=0.015)  # rounded knees
    swing = psds.max(axis=0) / psds.min(axis=0)
    assert np.all(swing > 2.5) if modulation else np.all(swing < 1.1)


def test_the_data_follow_the_foregrounds_season(scenario, worst_band):
    run = simulate.run(scenario(days=100, dt=30, inject=Injections(foreground=30)))
    first, last = (0, 10), (90, 100)
    for days, other in [(first, last), (last, first)]:
        series = run.series.between(*days)
        assert worst_band(series, run.truth.between(*days).spectrum, 0.01) < 5
        assert worst_band(series, run.truth.between(*other).spectrum, 0.01) > 10


def test_the_truth_whitens_a_loud_background(scenario, worst_band):
    run = simulate.run(scenario(days=1, inject=Injections(background=1e-8, background_slope=3)))
    assert worst_band(run.series, run.truth.spectrum, 0.2) < 5
    assert worst_band(run.series, run.truth.plain.spectrum, 0.2) > 100

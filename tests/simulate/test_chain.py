"""lisainstrument's and pytdi's own output, whitened by the truth."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import simulate
from lisa_noise import TimeSeries
from lisa_noise.constants import LINKS
from lisa_noise.periodogram import periodogram
from simulate import Bump, Injections, Noise, Step
from simulate.sources.curves import FilteredCurves
from simulate.truth import make_truth

QUIET = Noise(testmass=1e-20, oms=1e-17)


@pytest.fixture(scope="module")
def weeks(scenario):
    return {
        day: simulate.run(scenario(fidelity="fast", start_day=day, seed=day)) for day in (30, 600)
    }


def core_power(series, truth, spectrum):
    """Each channel's power over `spectrum` within 3 bins of its nulls: 54, worth at least 20."""
    data = periodogram(series)
    ratios = []
    for null in truth.nulls():
        near, i = np.abs(data.f - null.frequency) < 3 * data.df, "XYZ".index(null.channel)
        ratios += list(np.abs(data.d[i, near]) ** 2 / spectrum(data.f[near])[:, i, i].real)
    return np.mean(ratios)


@pytest.mark.parametrize("day", [30, 600])
def test_the_truth_whitens_every_band(weeks, worst_band, day):
    assert worst_band(weeks[day].series, weeks[day].truth.spectrum) < 5


@pytest.mark.parametrize("day", [30, 600])
def test_the_truth_whitens_the_nulls(weeks, whitened, day):
    series, truth = weeks[day].series, weeks[day].truth
    assert (
        0.35 < core_power(series, truth, truth.spectrum) < 2.1
    )  # the 1e-4 tails of a gamma law of 20
    f, z = whitened(series, truth.spectrum)
    for null in truth.nulls():  # jointly, 180 values worth at least 60
        assert 0.55 < np.mean(np.abs(z[np.abs(f - null.frequency) < 5e-5]) ** 2) < 1.6


def test_the_power_is_the_truths_within_2_percent(weeks, whitened):
    each = [whitened(week.series, week.truth.spectrum) for week in weeks.values()]
    f, z = map(np.concat, zip(*each, strict=True))
    for low, high in [(1e-4, 0.02), (0.02, 0.05), (0.05, 0.08), (0.08, 0.1)]:  # to 0.4% each
        assert np.mean(np.abs(z[(f >= low) & (f < high)]) ** 2) == pytest.approx(1, abs=0.02)


def test_a_step_of_one_link_goes_through_the_chain(scenario, worst_band):
    inject = Injections(steps=[Step(0.5, 3.0, "oms", "32"), Step(0.5, 0.3, "testmass")])
    simulation = simulate.run(scenario(fidelity="fast", days=1, inject=inject))
    series, truth = simulation.series, simulation.truth
    for days in [(0, 0.5), (0.5, 1), (0.2, 0.9)]:
        assert worst_band(series.between(*days), truth.between(*days).spectrum) < 5
    assert worst_band(series.between(0.5, 1), truth.between(0, 0.5).spectrum) > 20


def test_frozen_arms_do_not_whiten_drifting_nulls(weeks):
    series, truth = weeks[30].series, weeks[30].truth
    if truth.scenario.orbits == "keplerian":
        pytest.skip("The nulls of Keplerian orbits drift by only a few bins in a week.")
    middle = series.t0 + series.duration / 2
    frozen = replace(
        truth.response,
        light_travel_times=lambda t: truth.orbit.light_travel_times(t * 0 + middle),
    )
    assert core_power(series, truth, frozen.tabulate(truth.noises)) > 5


def test_leakage_sets_the_floor_of_nulls_that_stand_still(scenario):
    simulation = simulate.run(
        scenario(fidelity="fast", orbits="constant", arms=(8.2, 8.3, 8.45), days=2)
    )
    series, truth = simulation.series, simulation.truth
    assert 0.35 < core_power(series, truth, truth.spectrum) < 2.1
    assert core_power(series, truth, lambda f: truth.response.covariance(truth.noises, f)) > 2.1


def test_lopsided_links_fix_the_order_of_links_and_the_conjugate(scenario, worst_band):
    noise = Noise(
        testmass=(9e-15, 1e-15, 2e-15, 1e-15, 4e-15, 1e-15),
        oms=(2e-12, 2e-11, 4e-12, 2e-12, 9e-12, 3e-12),
    )
    simulation = simulate.run(
        scenario(fidelity="fast", days=1, noise=noise, tdi="1.5").for_band(0.2)
    )
    assert worst_band(simulation.series, simulation.truth.spectrum, 0.2) < 5
    assert worst_band(simulation.series, lambda f: simulation.truth.spectrum(f).conj(), 0.2) > 20


@pytest.mark.parametrize("extra", ["backlink", "tmi_readout", "ref_readout"])
def test_extra_noises_are_in_the_truth(scenario, worst_band, extra):
    inject = Injections(**{extra: 3e-11}, bumps=[Bump(0.02, height=30, width=0.3)])
    simulation = simulate.run(
        scenario(fidelity="fast", days=0.5, inject=inject, orbits="keplerian", arms=7.0)
    )
    truth = simulation.truth
    assert worst_band(simulation.series, truth.spectrum) < 5
    assert (
        worst_band(
            simulation.series, replace(truth, noises=truth.noises[:2] + truth.noises[3:]).spectrum
        )
        > 20
    )


def test_the_same_seed_gives_the_same_data(scenario):
    first, again, other = (
        simulate.run(scenario(fidelity="fast", days=0.05, seed=s)).series.values for s in (5, 5, 6)
    )
    np.testing.assert_array_equal(first, again)
    assert abs(np.corrcoef(first[0], other[0])[0, 1]) < 0.2


def test_the_truth_whitens_the_full_chain(scenario, worst_band):
    simulation = simulate.run(scenario(fidelity="full", days=0.4))
    assert worst_band(simulation.series, simulation.truth.spectrum, simulation.scenario.fmax) < 5


def test_the_laser_noise_that_tdi_15_leaves_is_in_the_truth(scenario, worst_band):
    simulation = simulate.run(scenario(fidelity="full", days=0.1, tdi="1.5"))
    truth = simulation.truth
    assert worst_band(simulation.series, truth.spectrum) < 5
    assert worst_band(simulation.series, truth.plain.spectrum) > 20


def test_tdi_2_cancels_the_laser_in_either_precision(scenario):
    quiet = scenario(fidelity="full", days=0.02, noise=QUIET)
    double, extended = (
        simulate.run(replace(quiet, extended_precision=wide)).series for wide in (False, True)
    )
    assert not np.array_equal(double.values, extended.values)
    noise = simulate.check(replace(quiet, noise=Noise())).truth
    for series in (double, extended):
        data = periodogram(series, 5e-3, 0.1)
        assert np.mean(np.abs(data.d[0]) ** 2 / noise.spectrum(data.f)[:, 0, 0].real) < 1e-6


def test_undecimated_data_keep_the_laser_residual(scenario):
    series = simulate.run(scenario(fidelity="full", days=0.02, dt=0.25)).series
    assert (
        np.abs(periodogram(series, 1.5, 2).d).mean()
        > 1e3 * np.abs(periodogram(series, 0.01, 0.1).d).mean()
    )


def test_lisainstruments_own_noises_have_our_couplings_and_units(scenario, worst_band, monkeypatch):
    """Its own generators in place of our samples, against their known curves."""
    from lisainstrument.glitches import GlitchSourceZero

    from simulate.chain import michelson

    def stock(truth):
        instrument = configure(truth)
        instrument.glitchsrc = GlitchSourceZero()
        for name, level in [
            ("testmass", 2.4e-15),
            ("oms_sci_carrier", 7.9e-12),
            ("backlink", 1e-11),
        ]:
            setattr(instrument, f"{name}_asds", dict.fromkeys(LINKS, level))
        return instrument

    configure = michelson.configure
    monkeypatch.setattr(michelson, "configure", stock)
    run = simulate.run(scenario(fidelity="fast", days=1, inject=Injections(backlink=1e-11)))
    truth = make_truth(
        run.scenario, run.injected, run.truth.orbit, run.series.t0, FilteredCurves(0.5)
    )
    assert worst_band(run.series, truth.spectrum) < 5 < worst_band(run.series, run.truth.spectrum)


def test_the_benchmarks_reference_makes_the_same_kind_of_data(scenario, worst_band):
    reference = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/simulate_reference.py"))[
        "reference"
    ]
    truth = simulate.check(scenario(fidelity="fast", days=0.2)).truth
    series = TimeSeries(reference(truth.scenario), 2.0, truth.response.t0).between(0.01, 0.19)
    assert worst_band(series, truth.over(series).spectrum) < 5

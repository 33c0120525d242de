from dataclasses import replace

import numpy as np
import pytest

import lisa_noise
import simulate
from lisa_noise import TimeSeries
from lisa_noise.basis import rotate_series
from lisa_noise.constants import AET
from simulate import Binary, Bump, Gap, Glitch, Injections, Noise, Scenario, Step, Tone
from validation.check import verdict
from validation.findings import find, joined, section

WEEK = Scenario(orbits="keplerian", fidelity="spectral", noise=Noise.unequal(5))
GAPS = [Gap(3, 7 * 3600), *(Gap(0.3 + 0.45 * i, 100) for i in range(14))]


def found_with(**inject):
    simulation = simulate.run(replace(WEEK, inject=Injections(**inject)))
    return find(simulation.series, simulation.truth.response)


def white(size=2**16):
    return np.random.default_rng(0).standard_normal((2, size))


@pytest.mark.parametrize(
    "change",
    [
        {"noise": Noise()},
        {"seed": 1, "start_day": 200, "tdi": "1.5"},
        {"seed": 2, "start_day": 90, "inject": Injections(gaps=GAPS)},
        {"seed": 3, "days": 21},
        {"seed": 4, "days": 1, "orbits": "constant", "arms": 8.0},
    ],
)
def test_clean_data_list_nothing(change):
    simulation = simulate.run(replace(WEEK, **change))
    findings = find(rotate_series(simulation.series, AET), simulation.truth.response)
    assert findings.departures == findings.episodes == ()
    assert [check.status for check in section(findings).checks] == ["pass"] * 3


def test_departures_need_no_arms_but_they_need_tdi():
    series = simulate.run(replace(WEEK, days=2, inject=Injections(bumps=[Bump(0.01, "Z")]))).series
    (bump,) = find(replace(series, light_travel_times=None), None).departures
    assert (bump.kind, bump.channels) == ("excess", ("Z",))
    values = np.random.default_rng(0).standard_normal((3, 2**14))
    findings = find(TimeSeries(values, 4.0), None)
    assert findings.departures is None and "lack the nulls" in findings.why_not


@pytest.mark.parametrize(("frequency", "channel"), [(0.01, "X"), (1e-3, "Y")])
def test_a_bump_is_listed_once_with_its_channel(frequency, channel):
    findings = found_with(bumps=[Bump(frequency, channel)])
    (bump,) = findings.departures
    assert (bump.kind, bump.channels, findings.episodes) == ("excess", (channel,), ())
    assert bump.frequency == pytest.approx(frequency, rel=0.05)
    assert 1 < bump.size < 2.5 and bump.joint_size > 2 and bump.p_value < 1e-10


def test_the_foreground_is_not_absorbed_by_the_levels():
    findings = found_with(foreground=1)
    (excess,) = findings.departures
    assert (
        excess.band[0] < 6e-4
        and 1.8e-3 < excess.band[1] < 4e-3
        and excess.channels == ("X", "Y", "Z")
    )
    assert np.sum(np.square(findings.testmass)) / np.sum(
        np.square(WEEK.noise.testmass)
    ) == pytest.approx(1, abs=0.2)


def test_another_instrument_noise_is_listed():
    assert found_with(backlink=6e-12).departures[0].p_value < 1e-10


def test_a_fits_lines_are_listed_once_and_trigger_nothing_else():
    simulation = simulate.run(
        replace(WEEK, inject=Injections(lines=[Tone(0.012, "Z")], binaries=[Binary(0.006)]))
    )
    lines = lisa_noise.fit(simulation.series, sampler="laplace").lines
    findings = find(simulation.series, simulation.truth.response, lines)
    assert [(item.kind, item.channels) for item in findings.departures] == [
        ("line", ("X", "Y", "Z")),
        ("line", ("Z",)),
    ]
    assert [item.frequency for item in findings.departures] == pytest.approx(
        [0.006, 0.012], abs=2e-6
    )
    assert findings.episodes == ()


def test_a_line_that_no_fit_reported_is_still_an_excess():
    (line,) = found_with(lines=[Tone(0.012, "Z")]).departures
    assert line.band[0] < 0.012 < line.band[1] and line.channels == ("Z",)


@pytest.mark.parametrize("snr", [25, 3000])
def test_a_glitch_is_one_burst_at_its_time(snr):
    (burst,) = found_with(glitches=[Glitch(2.2, snr)], gaps=GAPS[:1]).episodes
    assert burst.kind == "burst" and burst.start - 60 / 86400 < 2.2 < burst.stop < burst.start + 0.3
    assert burst.channels[:2] == ("X", "Y")  # the two that hold the arm 12


@pytest.mark.parametrize("factor", [1.08, 3])
def test_a_step_is_one_change_of_level(factor):
    (step,) = found_with(steps=[Step(4.4, factor)]).episodes
    assert (step.kind, step.stop) == ("level", 7)
    assert (step.start, step.size) == (
        pytest.approx(4.4, abs=0.15),
        pytest.approx(factor**2, rel=0.05),
    )


def test_a_loud_start_that_a_fit_would_drop_is_listed():
    values = white()
    values[:, :3000] *= 30
    (start,) = find(TimeSeries(values, 1.0), None, fmin=1e-3, fmax=0.45).episodes
    assert (start.kind, start.start) == ("transient", 0)
    assert 3000 <= start.stop * 86400 < 6000 and start.size < 0.1


def test_a_loud_stretch_in_one_channel_is_timed_without_any_arms():
    values = white()
    values[1, 20000:26000] *= 1.3
    findings = find(TimeSeries(values, 1.0), None, fmin=1e-3, fmax=0.45)
    (stretch,) = findings.episodes
    assert (stretch.kind, stretch.channels, findings.departures) == ("level", ("2",), None)
    assert (stretch.start * 86400, stretch.stop * 86400) == pytest.approx((20000, 26000), abs=800)


def test_heavy_tails_are_found_where_no_sample_stands_out():
    values = white(2**18)
    values[0] *= np.repeat(np.random.default_rng(1).choice([0.85, 1.15], 2**14), 16)
    (tails,) = find(TimeSeries(values, 1.0), None, fmin=1e-3, fmax=0.45).episodes
    assert (tails.kind, tails.channels) == ("tails", ("1",))


def test_findings_are_shown_with_the_records_days_and_leave_the_verdict_alone():
    found = found_with(bumps=[Bump()], glitches=[Glitch(3.0)], steps=[Step(5)])
    shown = section(joined([((14, 21), found)]))
    assert [check.status for check in shown.checks] == ["fail"] * 3
    assert verdict(shown.checks) == "pass"
    assert "on day 17.00" in shown.checks[2].detail
    assert [len(table.rows) for table in shown.tables] == [1, 1, 1]


def test_a_search_that_cannot_run_does_not_pass():
    checks = section(find(TimeSeries(white(400), 1.0), None, fmin=0.05, fmax=0.3)).checks
    assert [check.status for check in checks] == ["not_applicable"] * 3


@pytest.mark.parametrize(
    ("powers", "expected"),
    [
        ([1, 4], (7, 14, 4)),
        ([1, 1.26, 1.59, 2], (14, 28, 1.6)),
        ([1] * 5 + [1.08] + [1.09] * 3, (35, 42, 1.08)),
        ([1, 1.01, 1.02], None),
    ],
    ids=["a step at the cut", "a drift", "a small step", "what the arms can do"],
)
def test_changes_between_stretches_are_listed(powers, expected):
    parts = []
    for week, power in enumerate(powers):
        values = np.sqrt(power) * np.random.default_rng(week).standard_normal((2, 2**16))
        found = find(TimeSeries(values, 7 * 86400 / 2**16), None, fmax=0.05)
        assert found.episodes == ()
        parts.append(((7 * week, 7 * week + 7), found))
    episodes = joined(parts).episodes
    if expected is None:
        assert episodes == ()
    else:
        first = episodes[0]
        assert (first.start, first.stop, first.size) == pytest.approx(expected, rel=0.05)


def test_a_start_up_transient_is_no_finding():
    values = white(2**18)
    values[:, :40] *= 1e4
    assert find(TimeSeries(values, 1.0), None, fmin=1e-3, fmax=0.45).episodes == ()

"""What is drawn at random, against the published figures."""

import numpy as np
import pytest

import simulate
from lisa_noise import InputError
from simulate import CommonNoise, Drift, Injections, Scenario, Step
from simulate.populations import drawn
from simulate.sources.curves import bend_factor
from simulate.transients import missing


def test_the_kicks_follow_pathfinders_catalogue():
    kicks = drawn(Injections(pathfinder_glitches=True), 730, seed=0).kicks
    assert len(kicks) == pytest.approx(4.3 * 730, abs=4 * 56)  # four standard errors, as below
    for values, quantiles in [
        ([abs(kick.velocity) for kick in kicks], (2.8e-14, 3.1e-13, 2.2e-12)),
        ([kick.decay for kick in kicks], (0.1, 0.45, 850)),
    ]:
        below = np.mean(np.less.outer(values, quantiles), axis=0)
        assert np.all(np.abs(below - [0.05, 0.5, 0.95]) < [0.016, 0.036, 0.016])
    assert len({(kick.link, kick.velocity > 0) for kick in kicks}) == 12


def test_a_year_has_the_schedules_gaps():
    lengths = [gap.seconds for gap in drawn(Injections(scheduled_gaps=True), 365.25, 0).gaps]
    assert lengths.count(100) == 1095
    assert lengths.count(3.3 * 3600) in (25, 26)  # the record may begin inside one


@pytest.mark.parametrize(("days", "records"), [(1, 1500), (100, 40)])
def test_records_of_any_length_keep_five_sixths_of_their_time(days, records):
    elapsed = np.linspace(0, days * 86400, 2000)
    lost = [
        missing(drawn(Injections(scheduled_gaps=True), days, seed).gaps, elapsed).mean()
        for seed in range(records)
    ]
    # The gaps add up to 17.3% of a year, and some overlap: 1 - exp(-0.173) = 15.9%.
    assert np.mean(lost) == pytest.approx(0.159, abs=4 * np.std(lost) / np.sqrt(records))


def test_a_day_that_lies_in_a_scheduled_gap_is_announced(scenario):
    for seed in range(20):
        run = simulate.run(
            scenario(days=1, dt=60, seed=seed, inject=Injections(scheduled_gaps=True))
        )
        assert bool(run.notices) == (np.isnan(run.series.values).mean() > 0.5)
        if run.notices:
            return
    pytest.fail("One day in seven should be mostly missing.")


def test_a_random_bend_reaches_its_share_and_no_more():
    bends = drawn(Injections(random_bend=0.3), 7, seed=4).bends
    assert [bend.noise for bend in bends] == ["testmass", "oms"]
    assert bends[0].factors != bends[1].factors
    for bend in bends:
        factor = bend_factor(bend.factors, np.geomspace(1e-5, 1, 3000))
        assert max(factor.max(), 1 / factor.min()) == pytest.approx(1.3, rel=1e-3)


def test_a_mission_year_has_everything(scenario):
    plan = simulate.check(Scenario.mission(orbits=scenario().orbits, seed=2))
    injected = plan.injected
    assert plan.scenario.days == 365 and injected.foreground == 1
    assert len(injected.kicks) > 1000 and len(injected.gaps) > 1000
    assert len({(drift.noise, drift.link) for drift in injected.drifts}) == 12
    steps = [len(drawn(Injections(mission=True), 36.5, seed).steps) for seed in range(60)]
    assert sum(steps) == pytest.approx(18, abs=13)  # three a year, to three standard errors


def test_what_was_drawn_gives_the_same_data_again(scenario):
    first = simulate.run(scenario(days=2, dt=5, inject=Injections(mission=True, random_bend=0.2)))
    again = simulate.run(scenario(days=2, dt=5, inject=first.injected))
    assert first.injected.kicks and np.isnan(first.series.values).any()
    np.testing.assert_array_equal(first.series.values, again.series.values)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Injections(glitches=True), "a list of Glitch"),
        (lambda: Injections(mission="no"), "true or false"),
        (lambda: Injections(steps=[Step(noise="backlink")]), "backlink is 0"),
        (lambda: Drift(start=3, stop=2), "stop is 2"),
        (lambda: CommonNoise(("12", "12")), "two links"),
        (lambda: Scenario(inject=Injections(drifts=[Drift(stop=8)])), "from 0 to 7"),
    ],
)
def test_bad_injections_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()

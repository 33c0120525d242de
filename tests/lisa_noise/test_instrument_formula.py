"""The instrument model's own derivatives, against differences of its likelihood."""

import numpy as np
import pytest

from lisa_noise.bins import Bins, TimeSlice
from lisa_noise.constants import OMS_ASD, TESTMASS_ASD
from lisa_noise.inference.likelihood import Likelihood
from lisa_noise.models.evolving.time_basis import TimeBasis
from lisa_noise.models.instrument.arms import WEEK, Arms, table_times
from lisa_noise.models.instrument.excess import Excess
from lisa_noise.models.instrument.model import InstrumentModel
from lisa_noise.models.instrument.terms import Background, Foreground, Noise
from lisa_noise.stretch import Stretch

BAND = (5e-4, 0.035)  # further down, the quietest combination is so faint that rounding shows
TERMS = (
    Noise("testmass", TESTMASS_ASD**2, 5e-4),
    Noise("oms", OMS_ASD**2, 2e-2),
    Background("background", 1e-11, 3e-3, 0.0),
    Foreground("foreground", 1.0, 1e-3),
    Excess("excess", 0.1 * OMS_ASD**2, 1e-2, "all links alike", "oms", np.inf, 3),
)


def model_on(arm_fit):
    t = table_times(0, WEEK)
    lengths = np.array([8.31, 8.34, 8.39, 8.39, 8.34, 8.31])
    rates = 1e-3 * np.array([2, -1, 3, 3, -1, 2])
    arms = Arms(t, lengths + np.outer(t / WEEK, rates), "2", np.eye(3))
    times = TimeBasis.of(0, WEEK, 1, np.zeros(0))
    return InstrumentModel(BAND, arms, TERMS, times, True, 0.3, arm_fit)


@pytest.mark.parametrize("arm_fit", ["known", "linear", "free"])
def test_the_score_is_the_slope_of_the_likelihood(arm_fit):
    model, stretch, rng = model_on(arm_fit), Stretch(0, WEEK), np.random.default_rng(0)
    widths = [1e-3 if name.startswith("arms") else 0.03 for name in model.effects]
    true, theta, direction = np.repeat(widths, model.sizes) * rng.normal(size=(3, sum(model.sizes)))
    f = np.sort([*np.geomspace(*BAND, 20), *model.cores(true, stretch).frequency])
    bins = Bins(f, np.full(len(f), 10.0), model.evaluate(true, f, stretch))
    likelihood = Likelihood(model, [TimeSlice(stretch, np.array(BAND), bins)])
    score = likelihood.expansion(theta).score
    np.testing.assert_allclose(likelihood.score(theta), score, rtol=1e-8, atol=1e-9)
    for name, part in model.values(direction).items():
        step = 3e-3 * model.theta({name: part})
        difference = (likelihood(theta + step) - likelihood(theta - step)) / 2
        # The slopes by free arms are differences, right to 0.1%. ln L is rounded to 1e-8.
        assert score @ step == pytest.approx(difference, rel=2e-3, abs=1e-7), name

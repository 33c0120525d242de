import numpy as np
import pytest
import scipy.signal
from arviz_stats.base import array_stats

from lisa_noise.inference.samplers.chains import diagnose
from lisa_noise.inference.samplers.diagnostics import rhat_and_ess


def chains(memory, draws=401):
    return scipy.signal.lfilter(
        [1], [1, -memory], np.random.default_rng(0).standard_normal((4, draws, 6)), axis=1
    )


@pytest.mark.parametrize(
    "values",
    [
        chains(0.0),
        chains(0.9),
        chains(-0.5),
        chains(0.999),
        np.round(chains(0.7)),
        np.exp(3 * chains(0.5, 60)),
    ],
    ids=["independent", "slow", "antithetic", "stuck", "ties", "skewed"],
)
def test_rhat_and_ess_are_arvizs(values):
    rhat, ess = rhat_and_ess(values)
    np.testing.assert_allclose(rhat, array_stats.rhat(values, chain_axis=0, draw_axis=1), rtol=1e-9)
    np.testing.assert_allclose(ess, array_stats.ess(values, chain_axis=0, draw_axis=1), rtol=0.01)


@pytest.mark.parametrize(
    "spoil", [lambda x: x + 1, lambda x: 3 * x, lambda x: np.nan * x], ids=["moved", "wide", "nan"]
)
def test_one_bad_chain_of_one_parameter_is_not_convergence(spoil):
    values = chains(0.0, 1000)
    assert diagnose(values, 1.01, 400).converged
    values[0, :, 3] = spoil(values[0, :, 3])
    assert not diagnose(values, 1.01, 400).converged


def test_a_parameter_that_never_moved_is_not_convergence():
    values = chains(0.0, 1000)
    values[..., 0] = 1.0
    assert not diagnose(values, 1.01, 400).converged

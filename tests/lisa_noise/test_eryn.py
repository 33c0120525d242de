"""Eryn against closed forms and against NUTS; its seeds and checkpoints; and reversible jump."""

import logging
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.interpolate import Akima1DInterpolator

from lisa_noise.akima.blocks import psd_blocks
from lisa_noise.akima.builder import AkimaBuilder
from lisa_noise.akima.knot_count import count_knots
from lisa_noise.akima.modes import psd_mode
from lisa_noise.bins import average, unbinned
from lisa_noise.errors import InputError
from lisa_noise.inference.mode import find_mode
from lisa_noise.inference.samplers import eryn, eryn_checkpoints, nuts, sample
from lisa_noise.inference.samplers.mixture import FREEDOM, Mixture
from lisa_noise.linalg.runtime import jnp
from lisa_noise.models.interface import Model
from lisa_noise.periodogram import Periodogram
from lisa_noise.settings import FitSettings, NutsSettings
from lisa_noise.settings.paper import AkimaSettings, ErynSettings

F = np.arange(1, 1001) * 1e-4
SHORT = ErynSettings(walkers=8, burn=100, steps=100, max_steps=100)


def noise(psd, f=F, inflation=1.0):
    d = np.sqrt(psd / 2) * (np.random.default_rng(0).normal(size=(len(f), 2)) @ [1, 1j])
    return Periodogram(f, d[None], ("X",), 1e-4, inflation)


def level(theta, f):
    return jnp.exp(theta[0] + 0 * f)[:, None, None] + 0j


def toy():
    """A white level from five Fourier bins: one parameter, and a skewed posterior."""
    model, data = Model.from_function(level, [0.0], [3.0], [0, 1]), noise(2.0, F[:5])
    bins = average(data, model.edges)
    return find_mode(model, bins), bins


def run(schedule, seed=0):
    return sample(*toy(), FitSettings(sampler="eryn", eryn=schedule, seed=seed))


def standard_errors(values):
    return np.std(values, axis=(0, 1)) / np.sqrt(
        array_stats.ess(values, chain_axis=0, draw_axis=1, method="mean")
    )


@pytest.mark.parametrize("options", [{}, {"moves": "stretch", "start": "prior", "temperatures": 3}])
def test_eryn_samples_a_users_model_rightly(options):
    chains, (_, bins) = run(ErynSettings(burn=200, steps=500, **options)), toy()
    x = np.linspace(-5, 8, 4000)
    density = np.exp(-5 * (x + bins.power.re.item() * np.exp(-x)) - x**2 / 18)
    moments = np.concatenate([chains.theta, chains.theta**2], axis=-1)
    expected = [np.average(x**power, weights=density) for power in (1, 2)]
    assert chains.diagnostics.converged
    assert np.all(np.abs(moments.mean(axis=(0, 1)) - expected) < 4 * standard_errors(moments))


@pytest.mark.parametrize("step", [0.4, 1.0])
def test_the_mixture_proposal_keeps_its_mixture(step):
    random = np.random.RandomState(0)
    mixture = Mixture.of(
        np.array([[1.0, 3.0]]), np.array([[[-1.0], [2.0]]]), np.array([[[[0.3]], [[2.0]]]])
    )
    parts = stats.t(FREEDOM, -1, 0.3), stats.t(FREEDOM, 2, 2)
    x = np.concatenate(
        [part.rvs(size, random) for part, size in zip(parts, (50_000, 150_000), strict=True)]
    )[:, None]
    (moved,), (factors,) = mixture.propose(x[None], np.full((1, len(x)), step), random)
    assert (
        stats.kstest(moved[:, 0], lambda at: (parts[0].cdf(at) + 3 * parts[1].cdf(at)) / 4).pvalue
        > 1e-3
    )
    before, after = (
        np.log(parts[0].pdf(at[:, 0]) + 3 * parts[1].pdf(at[:, 0])) for at in (x, moved)
    )
    np.testing.assert_allclose(factors, before - after, atol=1e-9)


def test_eryn_and_nuts_agree_on_a_block():
    data, akima = noise(1 + (3e-3 / F) ** 2 + (F / 0.02) ** 2), AkimaSettings(knots=5, bins=32)
    model = AkimaBuilder(data, FitSettings(akima=akima)).first_guess(unbinned(data))
    (block,) = psd_blocks(model, average(data, model.edges))
    mode, found = psd_mode(block), []
    for sampler in (eryn, nuts):
        settings = FitSettings(
            eryn=ErynSettings(burn=1000, steps=1000),
            nuts=NutsSettings(max_rhat=1.05),
        )
        chains = sampler.sample(mode, block.bins, settings)
        assert chains.diagnostics.converged
        values = np.dstack([chains.theta - mode.theta, chains.log_likelihood])
        values = np.dstack([values, np.abs(values[..., :-1])])
        found.append((values.mean(axis=(0, 1)), standard_errors(values)))
    (first, first_error), (second, second_error) = found
    assert np.all(
        np.abs(first - second) < 4 * np.hypot(first_error, second_error)
    )  # 23 comparisons: 0.15% by chance


def test_the_seed_decides_the_draws_and_the_global_state_is_left_alone():
    np.random.seed(5)  # noqa: NPY002
    first = run(SHORT)
    assert np.random.random() == np.random.RandomState(5).random()  # noqa: NPY002
    np.testing.assert_array_equal(first.theta, run(SHORT).theta)
    assert not np.array_equal(first.theta, run(SHORT, seed=1).theta)


def test_too_short_a_run_says_so():
    found = run(
        ErynSettings(walkers=4, burn=0, steps=20, max_steps=20, start="prior", moves="stretch")
    ).diagnostics
    assert not found.converged and "R-hat" in found.message


def test_a_killed_run_resumes_to_the_same_draws(tmp_path, caplog):
    schedule = ErynSettings(walkers=4, burn=600, steps=1200, max_steps=1200)
    stored = replace(schedule, checkpoint=str(tmp_path))
    script = f"from test_eryn import *; run({stored!r})"
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent) as child:
        while not list(tmp_path.glob("*.npz")) and child.poll() is None:
            time.sleep(0.01)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    with caplog.at_level(logging.INFO, "lisa_noise"):
        resumed = run(stored)
    assert "resuming at step" in caplog.text
    np.testing.assert_array_equal(resumed.theta, run(schedule).theta)


def test_a_checkpoint_serves_only_its_own_run_and_is_checked(tmp_path):
    stored = replace(SHORT, checkpoint=str(tmp_path))
    run(stored)
    (path,) = tmp_path.iterdir()
    np.testing.assert_array_equal(run(stored, seed=1).theta, run(SHORT, seed=1).theta)
    np.savez(path, format_version=eryn_checkpoints.FORMAT_VERSION + 1)
    with pytest.raises(InputError, match="format version 2"):
        run(stored)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match="damaged"):
        run(stored)


def test_the_papers_preset_states_its_cost_before_it_runs(caplog, monkeypatch):
    assert ErynSettings("paper").schedule == (800, 8, 5000, 2000, 2000, "prior", "stretch")
    monkeypatch.setattr(eryn, "run", lambda *_: caplog.text)
    assert "800 walkers at 8 temperatures for 5000 + 2000 steps; expect about" in run(
        ErynSettings("paper")
    )


def test_reversible_jump_recovers_its_prior_when_the_data_say_nothing():
    counts = count_knots(
        noise(1.0, inflation=1e30), most=6, steps=300, walkers=128, temperatures=1
    ).counts
    shares = np.mean(
        counts[..., None] == np.arange(2, 7), axis=1
    )  # by walker, and the walkers are independent
    assert np.all(np.abs(shares.mean(axis=0) - 0.2) < 4 * shares.std(axis=0) / np.sqrt(len(shares)))


def test_reversible_jump_recovers_a_known_count():
    """The window is the band: a spare knot where there are no data would cost nothing."""
    f, x = (
        F[199:],
        np.log([1e-3, 4e-3, 0.01, 0.02, 0.035, 0.06, 0.1, 0.2, 0.5, 1]),
    )  # four knots in the window
    psd = np.exp(Akima1DInterpolator(x, [0, 0, 0, 0, 2, -1, 1, 0, 0, 0])(np.log(f)))
    settings = AkimaSettings(window=(f[0], f[-1]), amplitude=(1e-12, 1e12))
    shares = count_knots(
        noise(psd, f), settings, most=7, steps=600, walkers=16, temperatures=5
    ).probabilities
    assert max(shares, key=shares.get) == 4

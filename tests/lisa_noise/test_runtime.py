"""The library leaves its caller's process as it was, and its cache never gives the wrong code."""

import subprocess
import sys

import numpy as np
import pytest

from lisa_noise.linalg import code_cache
from lisa_noise.linalg.runtime import jax, jit

CALLER = """
import logging, os, sys, warnings
import jax, jax.numpy as jnp, joblib, matplotlib, numpy as np, scipy.linalg, threadpoolctl

def state():
    threads = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    loggers = logging.root.level, list(logging.root.handlers), logging.getLogger("lisa_noise").level
    return (dict(jax.config.values), np.random.get_state()[1].tolist(), np.geterr(), threads,
            dict.copy(matplotlib.rcParams), loggers, dict(os.environ))

jnp.ones(1)
before = state()
import lisa_noise

def level(theta, f):
    return jnp.exp(theta[0] + 0 * f)[:, None, None] + 0j

def model(data):
    return lisa_noise.Model.from_function(level, [jnp.log(jnp.array(1e-50))], [3], [0.01, 0.2, 0.5])

series = lisa_noise.TimeSeries(1e-25 * np.random.default_rng(0).standard_normal(4096), dt=1.0)
short = {"burn": 20, "steps": 20, "max_steps": 20, "walkers": 4}
fits = [lisa_noise.fit(series, model=model, fmin=0.01, fmax=0.5, sampler=sampler, eryn=short)
        for sampler in ("nuts", "eryn")]
stored = lisa_noise.load(sys.argv[1])
for was, now in zip(before, state()):
    assert was == now, [key for key in now if now[key] != was.get(key)]
assert jnp.ones(1).dtype == np.float32

f = np.geomspace(stored.fmin, stored.fmax, 5)
expected = stored.spectrum(f)
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_enable_x64", False)
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_debug_nans", True)
assert np.array_equal(lisa_noise.load(sys.argv[1]).spectrum(f), expected)
assert np.isfinite(lisa_noise.log_determinant(stored, f)).all()
for fit in fits:
    assert abs(fit.spectrum([0.1])[0, 0, 0].real / 2e-50 - 1) < 0.1
"""


def test_the_callers_process_stays_as_it_was(pytestconfig):
    stored = pytestconfig.rootpath / "tests" / "stored" / "fit-1-matrix.nc"
    subprocess.run([sys.executable, "-c", CALLER, stored], check=True, cwd=pytestconfig.rootpath)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(code_cache, "folder", lambda: tmp_path)
    return tmp_path


def scaled_sum(constant):
    inner = jax.jit(lambda x: x * constant)
    return jit(lambda x: inner(x).sum())


@pytest.mark.parametrize("size", [2, 5000])
def test_functions_that_differ_only_in_a_constant_do_not_share_code(cache, size):
    for value in (1e-50, 2e-50, 1e-50):
        assert scaled_sum(np.full(size, value))(1.0) / (size * value) == pytest.approx(1)
    assert len(list(cache.glob("*.code"))) == 2
    assert not list(cache.glob("*.link"))


def test_a_damaged_cache_is_replaced(cache):
    scaled_sum(np.ones(2))(1.0)
    (path,) = cache.iterdir()
    path.write_bytes(path.read_bytes()[:1000])
    assert scaled_sum(np.ones(2))(1.0) == 2
    assert path.stat().st_size > 1000


def test_our_own_functions_are_traced_once_but_a_users_every_time(cache):
    traced = []

    def trace():
        traced.append(True)
        return jax.jit(lambda x: x + 1).trace(1)

    for function, count in ((code_cache.get, 1), (scaled_sum, 2)):
        traced.clear()
        assert [code_cache.get(function, trace)(1) for _ in range(2)] == [2, 2]
        assert len(traced) == count

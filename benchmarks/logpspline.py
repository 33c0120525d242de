"""LogPSplinePSD as an estimator: `--estimator benchmarks/logpspline.py:estimate`.

It runs in its own environment, whose Python is named by the variable LOGPSPLINE_PYTHON.
"""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lisa_noise import TimeSeries
from lisa_noise.linalg.matrices import interpolated

SCRIPT = Path(__file__).with_name("peer.py")
REFERENCE = {
    "n_knots": 48,
    "coarse_grain_config": {"enabled": True, "Nc": 2014},
    "num_chains": 2,
    "n_warmup": 500,
    "n_samples": 500,
}
VARIATIONAL = REFERENCE | {"method": "vi", "vi_steps": 6000, "vi_posterior_draws": 100}
# The winner among the settings that docs/results.md lists.
BEST = VARIATIONAL | {"n_knots": 384, "knot_kwargs": {"method": "uniform"}, "diffMatrixOrder": 1}


@dataclass(frozen=True, eq=False)
class Posterior:
    """What peer.py wrote, interpolated between its frequencies."""

    found: dict[str, np.ndarray]

    def spectrum(self, f: np.ndarray) -> np.ndarray:
        return interpolated(f, self.found["f"], self.found["mean"])

    def draws(self, f: np.ndarray, n: int) -> np.ndarray:
        kept = self.found["draws"]
        picked = kept[np.arange(n) * len(kept) // n]
        return np.array([interpolated(f, self.found["f"], one) for one in picked])


def command(series: TimeSeries, settings: dict, folder: Path) -> list:
    """Store `series` in `folder`, and return the command that fits it into folder/peer.npz.

    The package takes no gaps, so each is bridged by a straight line.
    """
    samples = np.arange(series.size)
    known = np.isfinite(series.values).all(axis=0)
    values = [np.interp(samples, samples[known], channel[known]) for channel in series.values]
    np.savez(folder / "series.npz", values=values, dt=series.dt)
    python = os.environ.get("LOGPSPLINE_PYTHON", ".tools/peer/bin/python")
    return [python, SCRIPT, folder / "series.npz", folder / "peer.npz", json.dumps(settings)]


def estimate(series: TimeSeries, fmin: float, fmax: float, settings: dict = BEST) -> Posterior:
    with tempfile.TemporaryDirectory() as scratch:
        words = command(series, settings | {"fmin": fmin, "fmax": fmax}, Path(scratch))
        done = subprocess.run(words, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr[-200:])
        return Posterior(dict(np.load(Path(scratch, "peer.npz"))))

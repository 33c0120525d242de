"""Time one kind of call on several inputs, in whichever release is on the path.

    python timed_calls.py CALL WARM_UP.npz INPUT.npz ...

It uses only names that release 0.2.0 has too. The last line printed is JSON: for each input after
the first, the wall time [s] and whether the fit converged.
"""

import json
import sys
import time
from functools import partial

import numpy as np

import lisa_noise

FITS = {
    "nuts": {},
    "wide": {"fmax": 0.2},
    "eryn": {"model": "akima", "likelihood": "blocked", "sampler": "eryn"},
}


def timed(call: str, path: str) -> tuple[float, bool]:
    stored = np.load(path)
    series = lisa_noise.TimeSeries(stored["values"], float(stored["dt"]))
    if call == "update":  # to residuals that differ a little, as in a Gibbs sweep
        fit = lisa_noise.fit(series, sampler="laplace")
        work = partial(fit.update, lisa_noise.TimeSeries(1.01 * series.values, series.dt))
    else:
        work = partial(lisa_noise.fit, series, **FITS[call])
    began = time.perf_counter()
    converged = work().diagnostics.converged
    return time.perf_counter() - began, bool(converged)


if __name__ == "__main__":
    print(json.dumps([timed(sys.argv[1], path) for path in sys.argv[2:]][1:]))

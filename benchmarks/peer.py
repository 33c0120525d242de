"""Fit with LogPSplinePSD. Runs in that package's own environment, so it imports nothing of ours.

python peer.py DATA.npz OUT.npz SETTINGS_JSON
"""

import json
import os
import sys
import time

import numpy as np

DRAWS = 100  # kept for the coverage


def main(source: str, target: str, settings: str) -> None:
    os.environ["JAX_ENABLE_X64"] = "1"
    os.environ["XLA_FLAGS"] = (
        "--xla_force_host_platform_device_count=2"  # its two chains get a core each
    )
    import log_psplines
    from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

    data = np.load(source)
    scale = data["values"].std()
    series = log_psplines.TimeSeries(
        data["values"].T / scale, np.arange(data["values"].shape[1]) * data["dt"]
    )
    shared = {
        "fmin": 1e-4,
        "fmax": 0.1,
        "wishart_window": ("tukey", 0.1),
        "verbose": False,
        "chain_method": "parallel",
    }
    began = time.perf_counter()
    result = log_psplines.fit(
        series, log_psplines.StationaryConfig(**shared | json.loads(settings))
    )
    seconds = time.perf_counter() - began
    spectra = result.spectral_density.reshape(-1, *result.spectral_density.shape[-3:])
    chains = [
        np.asarray(variable)
        for variable in result.posterior.data_vars.values()
        if len(variable) > 1
    ]
    np.savez(
        target,
        seconds=seconds,
        f=result.frequency,
        mean=spectra.mean(axis=0) * scale**2,
        draws=spectra[np.arange(DRAWS) * len(spectra) // DRAWS] * scale**2,
        rhat=max((np.max(split_gelman_rubin(chain)) for chain in chains), default=np.nan),
        ess=min((np.min(effective_sample_size(chain)) for chain in chains), default=np.nan),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])

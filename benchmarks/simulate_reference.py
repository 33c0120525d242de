"""The plain way to simulate: export everything from lisainstrument, then call pytdi.

    python benchmarks/simulate_reference.py --days 7 --fidelity fast [--ours] [--out FILE.npy]

`simulate` is timed against it. Both use the same orbits, noises and interpolation orders, and hold
the result in memory. The last line printed is JSON with the CPU time, imports included, and the
peak memory. Beware: `full` needs about 18 GB a day without --ours.
"""

import argparse
import json
import resource
import time
import warnings

import numpy as np

import simulate


def reference(scenario: simulate.Scenario) -> np.ndarray:
    """X, Y and Z (channel, sample) in fractional frequency, with pytdi's transients left in."""
    with warnings.catch_warnings(action="ignore"):
        from pytdi import Data
        from pytdi.intervar import compute_etas
        from pytdi.michelson import compute_factorized_michelson

        from lisa_noise.conditioning.decimation import decimate
        from simulate.chain.instrument import configure
        from simulate.chain.michelson import DELAY_ORDER, lagrange_order

    instrument = configure(simulate.check(scenario).truth)
    data = Data.from_instrument(instrument.export_numpy_full())
    orders = {"order": lagrange_order(scenario.fmax, instrument.dt), "delay_order": DELAY_ORDER}
    etas = compute_etas(data, **orders)
    xyz = np.array(
        [compute_factorized_michelson(data, etas, rot=rot, **orders) for rot in range(3)]
    )
    kept = range(0, instrument.size, round(scenario.dt / instrument.dt))
    return (
        decimate(lambda first, last: xyz[:, first:last], instrument.size, kept)
        / instrument.central_freq
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--days", type=float, default=7.0)
    parser.add_argument("--fidelity", choices=("fast", "full"), default="fast")
    parser.add_argument("--ours", action="store_true", help="run simulate.run instead")
    parser.add_argument("--out", help="save X, Y and Z in this .npy file")
    options = parser.parse_args()
    scenario = simulate.Scenario(days=options.days, fidelity=options.fidelity)
    values = simulate.run(scenario).series.values if options.ours else reference(scenario)
    if options.out:
        np.save(options.out, values)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB
    print(json.dumps({"cpu_seconds": round(time.process_time(), 2), "peak_bytes": peak}))


if __name__ == "__main__":
    main()

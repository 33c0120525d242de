"""Fit the spectral matrix of a data file."""

import logging
from argparse import ArgumentParser
from typing import Any

from lisa_noise.errors import InputError
from validation.cli import arguments

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="?", metavar="DATA", help="Mojito, HDF5, .npy, .npz or a text table"
    )
    parser.add_argument(
        "--out", metavar="FILE.nc", help="the fit; several segments go to FILE_1.nc, FILE_2.nc, ..."
    )
    arguments.add_config(parser)
    arguments.add_data(parser)
    arguments.add_fit(parser)


def run(typed: dict[str, Any]) -> int:
    import lisa_noise
    from lisa_noise.settings import FitSettings
    from validation.cli import shared
    from validation.data.reading import file_bounds, file_segments
    from validation.settings import DataSettings, config

    options = shared.pipeline_options(typed)
    settings, data = config.build(FitSettings, options), config.build(DataSettings, options)
    if data.data is None:
        raise InputError("DATA is needed: the file to fit.")
    out, bounds = shared.output_file(options, data.data), file_bounds(data)
    refused, converged = [], []
    for number, ((start, stop), series) in enumerate(
        zip(bounds, file_segments(data, settings.fmax), strict=True), 1
    ):
        path = out if len(bounds) == 1 else out.with_stem(f"{out.stem}_{number}")
        log.info("Fitting days %.4g to %.4g", start, stop)
        try:
            fit = lisa_noise.fit(series, settings)
        except InputError as error:  # a week lost to a gap should not cost the rest of a year
            refused.append((start, stop, error))
            continue
        fit.save(path)
        converged.append(fit.diagnostics.converged)
        print(f"Days {start:.4g} to {stop:.4g}: {_described(fit)}\nFit: {path}")
    if not converged:
        raise refused[0][2]
    shared.write_settings(out, data, settings)
    for start, stop, refusal in refused:
        print(f"Days {start:.4g} to {stop:.4g} were not fitted: {refusal}")
    return shared.EXIT["pass" if all(converged) and not refused else "inconclusive"]


def _described(fit: Any) -> str:
    found = fit.diagnostics
    lines = ["converged" if found.converged else f"NOT CONVERGED. {found.message}"]
    if found.max_rhat > 0:  # NaN without chains
        lines[0] += f" (R-hat {found.max_rhat:.3f}, ESS {found.min_ess:,.0f})"
    for channel in dict.fromkeys(null.channel for null in fit.nulls):
        nulls = (f"{1e3 * null.frequency:.4f}" for null in fit.nulls if null.channel == channel)
        lines.append(f"  nulls of {channel}: {', '.join(nulls)} mHz")
    if fit.lines:
        lines.append(f"  lines at: {', '.join(f'{line.frequency:.6g}' for line in fit.lines)} Hz")
    return "\n".join(lines)

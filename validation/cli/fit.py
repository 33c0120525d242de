"""Fit the spectral matrix of a data file."""

from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from lisa_noise.constants import DAY
from lisa_noise.errors import InputError
from validation.cli import arguments

if TYPE_CHECKING:
    from lisa_noise import Fit

MAX_LISTED = 10  # transients in the terminal; the file has all


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "data", nargs="?", metavar="DATA", help="Mojito, HDF5, netCDF, .npy, .npz or a text table"
    )
    parser.add_argument(
        "--out", metavar="FILE.nc", help="the fit; several segments go to FILE_1.nc, FILE_2.nc, ..."
    )
    arguments.add_config(parser)
    arguments.add_orbits(parser, "the arms in DATA, else fitted; for the instrument model")
    arguments.add_data(parser)
    arguments.add_fit(parser)


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    import lisa_noise
    from lisa_noise.files import FIT, move_in, scratch_folder
    from validation import wording
    from validation.cli import outputs, shared
    from validation.data.reading import file_bounds, file_record, pieces
    from validation.settings import DataSettings, config

    options = shared.pipeline_options(typed)
    settings = config.build(lisa_noise.FitSettings, options)
    if settings.model != "instrument" and "orbits" not in typed:
        options.pop("orbits", None)  # those of a settings file may be meant for its simulation
    data = config.build(DataSettings, options)
    if data.data is None:
        raise InputError("DATA is needed: the file to fit.")
    out = outputs.output_file(options.get("out"), data.data, typed.get("config"))
    bounds = file_bounds(data)
    paths = [out.with_stem(f"{out.stem}_{number + 1}") for number in range(len(bounds))]
    if len(bounds) == 1:
        paths = [out]
    outputs.check_outputs(out, paths, FIT, typed)
    earlier = outputs.earlier_outputs(out, FIT)

    record = file_record(data, settings.fmax)
    # Given the record itself, a fit reads it one time slice at a time.
    parts: Iterable[Any] = [record] if len(bounds) == 1 else pieces(record, bounds)
    written, refusals, lines, converged = [], [], [], True
    with scratch_folder(out.parent, out) as scratch:
        for path, span, part in zip(paths, bounds, parts, strict=True):
            days = wording.days_name(span)
            try:
                fit = lisa_noise.fit(part, settings)
            except InputError as error:  # a week lost to a gap should not cost the rest of a year
                refusals.append(error)
                lines.append(f"{days} were not fitted: {error}")
                continue
            fit.save(scratch / path.name)
            written.append(path)
            converged &= fit.diagnostics.converged
            lines += [f"{days}. {fit}", *_transients(fit, record.contents.t0)]
            if settings.model == "instrument":
                from validation.budget import describe

                lines.append(describe(fit))
            lines.append(f"Fit: {path}")
        if not written:
            raise refusals[0]
        beside = outputs.settings_path(out)
        (scratch / beside.name).write_bytes(outputs.settings_text(written, data, settings))
        move_in(scratch, [path.name for path in (*written, beside)])
    for path in set(earlier) - set(written):
        path.unlink()
        lines.append(f"Removed {path}, which the earlier run wrote.")
    print("\n".join(lines))
    return shared.EXIT["pass" if converged and not refusals else "inconclusive"]


def _transients(fit: "Fit", origin: float) -> Iterator[str]:
    """The loudest, as indented lines. Days count from the time `origin` [s]."""
    loudest = sorted(fit.transients, key=lambda one: -one.snr)[:MAX_LISTED]
    for one in sorted(loudest, key=lambda one: one.start):
        yield (
            f"    day {(one.start - origin) / DAY:.5f}, {one.stop - one.start:,.0f} s, "
            f"SNR {one.snr:,.1f} in {', '.join(one.channels)}"
        )
    if len(fit.transients) > MAX_LISTED:
        yield f"    and {len(fit.transients) - MAX_LISTED} weaker ones, listed in `fit.transients`"
    if fit.transients:
        yield "    --no-transients leaves them in the data."

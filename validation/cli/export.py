"""Write a fit in the form that another pipeline reads."""

from argparse import ArgumentParser
from typing import Any

FORMATS = ("mojito", "lisatools", "psd", "asd", "wdm", "stft")  # named here so that --help is quick


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("fit", metavar="FIT", help="what `fit` or `validate` wrote")
    parser.add_argument("--format", choices=FORMATS, required=True, help="what to write")
    parser.add_argument("--out", metavar="FILE", required=True, help="the file to write")
    parser.add_argument("--basis", choices=("xyz", "aet"), help="by default, the fit's channels")
    parser.add_argument(
        "--channel", metavar="NAME", help="for psd and asd: only this one, which may be A, E or T"
    )

    mojito = parser.add_argument_group("mojito").add_argument
    mojito("--step-days", type=float, metavar="DAYS", help="between estimates (about 7)")
    mojito("--frequencies", type=int, metavar="N", help="in each estimate (as the nulls need)")

    tiles = parser.add_argument_group("wdm and stft").add_argument
    tiles(
        "--dt", type=float, metavar="S", help="between the samples that you transform (as fitted)"
    )
    tiles("--package", choices=("wdm-transform", "pywavelet"), help="wdm: whose (wdm-transform)")
    tiles("--layers", type=int, metavar="NF", help="wdm: in frequency (pixels of about 7,680 s)")
    tiles(
        "--steps", type=int, metavar="NT", help="wdm: in time (the largest even number that fits)"
    )
    tiles("--window", choices=("hann", "tukey"), help="stft: of a tile (hann)")
    tiles("--length", type=int, metavar="N", help="stft: samples in a tile (a day's)")
    tiles("--hop", type=int, metavar="N", help="stft: samples from tile to tile (the length)")


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    import lisa_noise
    from lisa_noise.export.exporting import OPTIONS, export
    from validation.cli.outputs import output_file

    out = output_file(typed["out"], typed["fit"])
    names = {name for format in FORMATS for name in OPTIONS[format]}
    options = {name: value for name, value in typed.items() if name in names}
    for path in export(lisa_noise.load(typed["fit"]), typed["format"], out, **options):
        print(f"Written: {path}")
    return 0

"""Write a fit in the form that another pipeline reads."""

from argparse import ArgumentParser
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("fit", metavar="FIT", help="what `fit` or `validate` wrote")
    parser.add_argument("--format", choices=("mojito", "lisatools", "psd", "asd"), required=True)
    parser.add_argument("--out", metavar="FILE", required=True, help="the file to write")
    parser.add_argument(
        "--channel", metavar="NAME", help="for psd and asd: only this one, in two columns"
    )


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    import lisa_noise
    from lisa_noise.export import export
    from validation.cli.outputs import output_file

    out = output_file(typed["out"], typed["fit"])
    for path in export(
        lisa_noise.load(typed["fit"]), typed["format"], out, channel=typed.get("channel")
    ):
        print(f"Written: {path}")
    return 0

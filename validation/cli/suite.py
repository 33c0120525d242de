"""Print the standard suite, to copy and edit for `validate --suite`."""

from argparse import ArgumentParser
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options, of which there are none."""


def run(typed: dict[str, Any]) -> int:
    """Run with the options that were typed, and return the exit status."""
    from validation.suite.file import STANDARD

    print(STANDARD.read_text(encoding="utf-8"), end="")
    return 0

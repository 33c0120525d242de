"""The `lisa-noise` command.

A command imports what it needs when it runs, so that `--help` is instant.
"""

import argparse
import atexit
import gc
import logging
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from lisa_noise.errors import InputError
from validation.cli import (
    baseline,
    calibrate,
    export,
    fit,
    report,
    reproduce,
    simulate,
    suite,
    validate,
)

COMMANDS = (simulate, fit, validate, suite, baseline, calibrate, reproduce, export, report)
BAD_INPUT, CRASHED, INTERRUPTED = 2, 70, 130
# Imports and tracing make a million objects that stay. By default, Python would spend a tenth of a
# short command in looking through them again and again.
COLLECTION_THRESHOLDS = 200_000, 10, 10
STATUSES = "exit status: 0 done or passed, 1 a check failed, 2 bad input, 3 inconclusive"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: error: {message}. See `{self.prog} --help`.\n")


def parser() -> argparse.ArgumentParser:
    """The parser of all commands."""
    main = _Parser(
        prog="lisa-noise",
        description="Simulate, fit and validate LISA's TDI noise.",
        epilog=STATUSES,
    )
    main.add_argument("--version", action="store_true", help="print the version and exit")
    commands = main.add_subparsers(title="commands", metavar="COMMAND")
    for module in COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=module.__doc__,
            description=module.__doc__,
            epilog=STATUSES,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,  # so that only what was typed overrides --config
        )
        module.add_arguments(command)
        command.add_argument("--quiet", action="store_true", help="show no progress")
        command.set_defaults(command=module)
    return main


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if argv is None:  # the process ends with the command, and need not collect JAX's objects first
        atexit.register(gc.freeze)
        gc.set_threshold(*COLLECTION_THRESHOLDS)
    typed = vars(parser().parse_args(argv))
    if typed.pop("version"):
        from importlib.metadata import version

        print(f"lisa-noise {version('lisa-noise-harness')}")
        return 0
    if "command" not in typed:
        parser().error("a command is needed")
    try:
        with _progress(typed.pop("quiet", False)), _terminating_cleanly():
            return typed.pop("command").run(typed)
    except (InputError, OSError, MemoryError) as error:
        print(f"lisa-noise: error: {error or 'out of memory'}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("lisa-noise: interrupted", file=sys.stderr)
        return INTERRUPTED
    except Exception:  # Python would exit with 1, which here means that a check failed
        traceback.print_exc()
        return CRASHED


class _Elapsed(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self.start = time.time()

    def format(self, record: logging.LogRecord) -> str:
        kind = "warning: " if record.levelno >= logging.WARNING else ""
        return f"[{record.created - self.start:5.1f} s] {kind}{record.getMessage()}"


@contextmanager
def _progress(quiet: bool) -> Iterator[None]:
    """Show our own packages' log on standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Elapsed())
    loggers = [logging.getLogger(name) for name in ("lisa_noise", "simulate", "validation")]
    before = [(logger.level, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.WARNING if quiet else logging.INFO)
        logger.propagate = False
    try:
        yield
    finally:
        for logger, (level, propagate) in zip(loggers, before, strict=True):
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagate


@contextmanager
def _terminating_cleanly() -> Iterator[None]:
    """Treat `kill` as Ctrl-C, so that scratch files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)

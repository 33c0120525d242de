"""Time and peak memory of a process, and Markdown tables of the results."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
COMMAND = (sys.executable, "-m", "validation")  # `lisa-noise`, of whichever checkout is measured
VERDICTS = (0, 1, 3)  # the exit statuses of a command that did its work


class Usage(NamedTuple):
    seconds: float  # wall
    gigabytes: float  # peak resident memory of the largest process
    status: int
    output: str


def measure(*command: object, cache: Path | None = None, checkout: Path = ROOT) -> Usage:
    """Run `command` in `checkout`, with its compiled code and orbit tables in the folder `cache`.

    A crash is an error.
    """
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    if cache is not None:
        environment["XDG_CACHE_HOME"] = str(cache)
    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        words = list(map(str, command))
        process = subprocess.Popen(words, stdout=log, stderr=log, env=environment, cwd=checkout)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode not in (VERDICTS if command[:3] == COMMAND else (0,)):
        raise RuntimeError(f"{words} ended with status {process.returncode}:\n{output[-3000:]}")
    gigabytes = usage.ru_maxrss * 1024 / 1e9  # Linux counts in KiB
    return Usage(seconds, gigabytes, process.returncode, output)


def table(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [columns, ["---"] * len(columns), *(map(number, row) for row in rows)]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def number(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

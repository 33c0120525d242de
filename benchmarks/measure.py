"""Time and peak memory of a process, and Markdown tables of the results."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

COMMAND = Path(sys.executable).with_name("lisa-noise")


class Usage(NamedTuple):
    seconds: float  # wall
    gigabytes: float  # peak resident memory of the largest process
    status: int
    output: str


def measure(*command: object, cache: Path | None = None) -> Usage:
    """Run `command`, with its compiled code and orbit tables in the folder `cache`. A crash is an error."""
    environment = os.environ | ({} if cache is None else {"XDG_CACHE_HOME": str(cache)})
    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode not in (
        (0, 1, 3) if command[0] == COMMAND else (0,)
    ):  # 1 and 3 are verdicts
        raise RuntimeError(f"{command} ended with status {process.returncode}:\n{output[-3000:]}")
    return Usage(
        seconds, usage.ru_maxrss * 1024 / 1e9, process.returncode, output
    )  # Linux counts in KiB


def table(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [columns, ["---"] * len(columns), *([_cell(value) for value in row] for row in rows)]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if value != value else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

"""Plant each fault in one right fit, and find the smallest size of it that the checks catch."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from validation.calibration.records import Catch
from validation.checks.judge import judge
from validation.data.dataset import Dataset
from validation.faults import FAULTS, Fault, plant
from validation.settings.limits import Limits


class _Remembered:
    """An estimate that keeps its spectrum and draws, which halves the cost of judging it again."""

    def __init__(self, estimate: Any) -> None:
        self._estimate = estimate
        self._call = lru_cache(maxsize=4)(
            lambda name, f, *more: getattr(estimate, name)(np.frombuffer(f), *more)
        )

    def spectrum(self, f: np.ndarray) -> np.ndarray:
        return self._call("spectrum", f.tobytes())

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._estimate, name)
        if name == "draws" and found is not None:
            return lambda f, n: self._call("draws", f.tobytes(), n)
        return found


def ladder(fault: Fault) -> tuple[list[float], list[float]]:
    """The sizes that are tried below the fault's stated one and above it, both rising."""
    if not fault.sized:
        return [], []
    if fault.size == 1:  # a share of a gross mistake, of which a billionth can show
        return [2.0**-k for k in range(31, 0, -1)], []
    sizes = [fault.size * 2 ** (k / 4) for k in range(-15, 8)]
    is_share = fault.size < 1
    return sizes[:15], [size for size in sizes[16:] if size < 1 or not is_share]


def smallest_caught(fault: Fault, caught: Callable[[float], bool]) -> float | None:
    """By bisection, which takes a larger fault to be caught whenever a smaller one is."""
    below, above = ladder(fault)
    sizes, beyond = (below, fault.size) if caught(fault.size) else (above, None)
    return [*sizes, beyond][bisect_left(sizes, True, key=caught)]


def catches(
    estimate: Any, other: Any, dataset: Dataset, limits: Limits, seed: int
) -> dict[str, Catch]:
    """What becomes of each fault in an `estimate` that passes its checks.

    `other` is the same estimator's fit to another realisation. `seed` places the random faults.
    """
    remembered = _Remembered(estimate)

    @cache
    def failures(name: str, size: float) -> tuple[str, ...]:
        faulty = plant(name, remembered, size, other, seed, dataset.data.f)
        checks = judge(faulty, dataset, limits).checks
        failed = [check for check in checks if check.required and check.status == "fail"]
        return tuple(dict.fromkeys(check.topic for check in failed))

    def caught(name: str, size: float) -> bool:
        return bool(failures(name, size))

    return {
        name: Catch(failures(name, fault.size), smallest_caught(fault, partial(caught, name)))
        for name, fault in FAULTS.items()
        if all(getattr(estimate, need, None) for need in fault.needs)
    }

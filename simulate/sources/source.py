"""One form for every Gaussian noise, from which both its samples and its covariance are made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lisa_noise.instrument import tdi
from simulate.sources.levels import Levels


@dataclass(frozen=True, eq=False)
class Source:
    """k independent noises with one PSD, and their way into X, Y and Z.

    k white noises are multiplied by `levels`, coloured to `psd`, and mixed by `mixing`. The result
    n enters as eta = local n + delay remote n, and `direct` n is added to the channels.
    """

    name: str
    psd: Callable[[np.ndarray], np.ndarray]  # f -> (len(f),), one-sided [1/Hz]
    local: np.ndarray  # (link, k)
    remote: np.ndarray  # (link, k)
    direct: np.ndarray  # (channel, k)
    levels: Levels | None = None  # may change at any pace
    # (f, t) -> (len(f) or 1, k, k) at the time t, which must change as slowly as the arms do
    mixing: Callable[[np.ndarray, float], np.ndarray] | None = None
    feature: tuple[float, float] | None = None  # the centre and scale of a narrow peak [Hz]

    @property
    def count(self) -> int:
        """k, the number of independent noises."""
        return self.local.shape[1]

    @cached_property
    def couplings(self) -> np.ndarray:
        """`local`, `remote` and `direct` as one matrix, (15, k)."""
        return np.vstack([self.local, self.remote, self.direct])

    def transfer(self, f: np.ndarray, t: float, delay: np.ndarray, generation: str) -> np.ndarray:
        """From white noises of unit PSD to X, Y and Z at the time `t` [s]: (len(f), 3, k).

        `delay` (len(f), link) holds the links' delays at that time.
        """
        transfer = tdi.transfer(self.local, self.remote, delay, generation) + self.direct
        if self.mixing is not None:
            transfer = transfer @ self.mixing(f, t)
        if self.levels is not None:
            transfer = transfer * self.levels(np.array([t])).T
        return transfer * np.sqrt(self.psd(f))[:, None, None]

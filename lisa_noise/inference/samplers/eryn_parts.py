"""The one module that imports Eryn: its classes in the forms we need, and a guard for its global random state."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np

with matplotlib.rc_context():  # importing Eryn changes the font size
    from eryn.ensemble import EnsembleSampler
    from eryn.moves import MHMove, ReversibleJumpMove, StretchMove
    from eryn.state import State

__all__ = [
    "Density",
    "EnsembleSampler",
    "Jump",
    "Metropolis",
    "State",
    "StretchMove",
    "Walk",
    "seeded",
]

BRANCH = "model_0"  # Eryn's name for the first set of parameters
REFUSED = -1e300  # Eryn's ln L for an impossible point; it raises on -inf

type Random = np.random.RandomState
_GLOBAL_RANDOM = threading.Lock()


@contextmanager
def seeded(*seed: int) -> Iterator[None]:
    """Construct and run a sampler inside: Eryn draws from numpy's global state, and from a copy of it."""
    with _GLOBAL_RANDOM, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`in1d` is deprecated")
        before = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(before)  # noqa: NPY002


class Density:
    """A prior, from its log density at points (point, parameter)."""

    def __init__(self, logpdf: Callable[..., np.ndarray]) -> None:
        self.logpdf, self.key_order = logpdf, None


class Metropolis(MHMove):
    """From `draw(x, random) -> (x', ln Hastings factor)`, with x (temperature, walker, parameter)."""

    def __init__(self, draw: Callable[[np.ndarray, Random], tuple[np.ndarray, np.ndarray]]) -> None:
        super().__init__()
        self.draw = draw

    def get_proposal(
        self, branches_coords: dict, random: Random, **_: Any
    ) -> tuple[dict, np.ndarray]:
        moved, factors = self.draw(branches_coords[BRANCH][:, :, 0], random)
        return {BRANCH: moved[:, :, None]}, factors


class Walk(MHMove):
    """From `draw(coords, inds, random) -> coords`, symmetric, on all of Eryn's branches."""

    def __init__(self, draw: Callable[[dict, dict, Random], dict]) -> None:
        super().__init__()
        self.draw = draw

    def get_proposal(
        self, branches_coords: dict, random: Random, branches_inds: dict, **_: Any
    ) -> tuple[dict, float]:
        return self.draw(branches_coords, branches_inds, random), 0.0


class Jump(ReversibleJumpMove):
    """From `draw(coords, inds, random) -> (coords, inds, ln Hastings factor)`.

    It must choose birth and death equally often, except at the `limits` of each branch: Eryn allows for those.
    """

    def __init__(
        self, draw: Callable[[dict, dict, Random], tuple], limits: dict[str, tuple[int, int]]
    ) -> None:
        fewest, most = ({name: pair[end] for name, pair in limits.items()} for end in (0, 1))
        super().__init__(nleaves_min=fewest, nleaves_max=most)
        self.draw = draw

    def get_proposal(
        self, coords: dict, inds: dict, _fewest: dict, _most: dict, random: Random, **_: Any
    ) -> tuple:
        return self.draw(coords, inds, random)

"""The one module that imports Eryn: its classes as we need them, and a guard for its seeds."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np

with matplotlib.rc_context():  # importing Eryn changes the font size
    from eryn import ensemble
    from eryn.moves import MHMove, Move, ReversibleJumpMove, StretchMove
    from eryn.state import State

__all__ = [
    "Density",
    "EnsembleSampler",
    "Jump",
    "Metropolis",
    "State",
    "StretchMove",
    "SymmetricMove",
    "seeded",
]

BRANCH = "model_0"  # Eryn's name for the first set of parameters
REFUSED = -1e300  # Eryn's ln L for an impossible point; it raises on -inf

type Random = np.random.RandomState
# From x (temperature, walker, parameter) to the proposed x and the log of the Hastings factor.
type Proposal = Callable[[np.ndarray, Random], tuple[np.ndarray, np.ndarray]]
type LogDensity = Callable[[np.ndarray], np.ndarray]

SWAP_SHARE = 0.25  # of the steps end in swaps between temperatures, which cost as much as a move
_GLOBAL_RANDOM = threading.Lock()


@contextmanager
def seeded(*seed: int) -> Iterator[None]:
    """Make and run a sampler inside: Eryn draws from numpy's global state, and from a copy."""
    with _GLOBAL_RANDOM, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`in1d` is deprecated")
        before = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(before)  # noqa: NPY002


class EnsembleSampler(ensemble.EnsembleSampler):
    """Eryn's, less the copy of the generator's state that it makes after every step."""

    random_state = None


class Density:
    """A prior, from its log density at points (point, parameter)."""

    def __init__(self, logpdf: Callable[..., np.ndarray]) -> None:
        self.logpdf, self.key_order = logpdf, None


class Metropolis(Move):
    """A Metropolis-Hastings step of all walkers, in place.

    Eryn's own spends more time on its books than our likelihood takes.
    """

    def __init__(self, draw: Proposal, log_prior: LogDensity, log_likelihood: LogDensity) -> None:
        super().__init__()
        self.draw, self.log_prior, self.log_likelihood = draw, log_prior, log_likelihood

    def propose(self, model: Any, state: State) -> tuple[State, np.ndarray]:
        """The next state, and which walkers moved."""
        x, random = state.branches[BRANCH].coords[:, :, 0], model.random
        moved, hastings = self.draw(x, random)
        log_prior = self.log_prior(moved)
        log_like = self.log_likelihood(moved.reshape(-1, x.shape[-1])).reshape(log_prior.shape)
        tempered = self.temperature_control.betas[:, None] * (log_like - state.log_like)
        log_ratio = hastings + log_prior - state.log_prior + tempered
        accepted = log_ratio > -random.standard_exponential(log_ratio.shape)
        for old, new in ((x, moved), (state.log_prior, log_prior), (state.log_like, log_like)):
            old[accepted] = new[accepted]
        self.temperature_control.swaps_accepted = None  # Eryn reads this after every step
        if random.random() < SWAP_SHARE:
            state = self.temperature_control.temper_comps(state)
        return state, accepted


class SymmetricMove(MHMove):
    """From `draw(coords, inds, random) -> coords`, symmetric, on all of Eryn's branches."""

    def __init__(self, draw: Callable[[dict, dict, Random], dict]) -> None:
        super().__init__()
        self.draw = draw

    def get_proposal(
        self, branches_coords: dict, random: Random, branches_inds: dict, **_: Any
    ) -> tuple[dict, float]:
        """Eryn calls this."""
        return self.draw(branches_coords, branches_inds, random), 0.0


class Jump(ReversibleJumpMove):
    """From `draw(coords, inds, random) -> (coords, inds, ln Hastings factor)`.

    It must choose birth and death equally often, except at each branch's `limits`, which Eryn
    allows for.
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
        """Eryn calls this."""
        return self.draw(coords, inds, random)

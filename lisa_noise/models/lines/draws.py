"""Draws of the narrow lines, from a Gaussian around each one's best values.

A line's parameters are the four of `_log_slopes`, which scale its profile, and then the turn of its
amplitude a towards each direction at right angles to a. The Fisher matrix follows from what a fit
stores, so it is not stored itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg

from lisa_noise.linalg.algebra import RealImag, definite_or_diagonal, inverse_factor
from lisa_noise.linalg.matrices import cholesky
from lisa_noise.linalg.packing import packed
from lisa_noise.models.fisher import Linearisation
from lisa_noise.models.lines.profiles import Lines

NODES = np.linspace(-1, 1, 401)  # of the sum over Fourier bins, which are spread as their sinh
# For the shift, ln width and the Lorentzian's share of the width. Steps of about the errors of a
# weak line average over the sidelobes of its profile.
DIFFERENCES = np.array([0.1, 0.25, 0.1])
# The prior's sigma for ln power and those three. The data leave a sinusoid's widths free, and
# 0.29 is the spread of the share's flat prior.
PRIOR_SIGMA = np.array([2.0, 1.0, 1.0, 0.29])
MAX_LOG_CHANGE = 3.0  # of a profile: the linear picture holds no further


class _Errors(NamedTuple):
    """Matrices that turn unit normals (parameter,) into the changes of one line."""

    profile: np.ndarray  # (4, parameter)
    amplitude: np.ndarray  # (channel, parameter), complex


@dataclass(frozen=True, eq=False)
class LineErrors:
    """The posterior of `lines`, each taken on its own and given the continuum."""

    lines: Lines
    errors: list[_Errors]

    @classmethod
    def of(
        cls, lines: Lines, continuum: Callable[[np.ndarray], RealImag], band: tuple[float, float]
    ) -> "LineErrors":
        """From the lines' best values, `continuum(f)` and the fitted `band` [Hz]."""
        return cls(lines, [_errors(lines, k, continuum, band) for k in range(len(lines))])

    def added_to(self, draws: RealImag, f: np.ndarray, rng: np.random.Generator | int) -> RealImag:
        """Add a draw of the lines to each of the continuum's `draws` (draw, p, p, frequency).

        `draws` is changed in place. The same state of `rng` gives the same lines at any `f` [Hz].
        """
        rng = np.random.default_rng(rng)
        for k, (near, errors) in enumerate(zip(self.lines.reached(f), self.errors, strict=True)):
            z = rng.standard_normal((len(draws.re), errors.profile.shape[1]))
            if not len(near):
                continue
            profile, slopes = _log_slopes(self.lines, k, f[near])
            change = np.clip(z @ errors.profile.T @ slopes, -MAX_LOG_CHANGE, MAX_LOG_CHANGE)
            a = self.lines.amplitude[k] + z @ errors.amplitude.T
            matrices = a[:, :, None] * a[:, None].conj()
            line = matrices[..., None] * (profile * np.exp(change))[:, None, None]
            draws.re[..., near] += line.real
            draws.im[..., near] += line.imag
        return draws


def _log_slopes(lines: Lines, k: int, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Line `k`'s profile (frequency,), and the slopes of its logarithm (4, frequency).

    They are by ln power, the shift over the line's width, ln width and the Lorentzian's share.
    """
    total = lines.width[k].sum()
    share = lines.width[k, 0] / total

    def profile(shift: float, log_width: float, new_share: float) -> np.ndarray:
        width = total * np.exp(log_width) * np.array([new_share, 1 - new_share])
        return lines.profile(f - lines.frequency[k] - shift * (lines.df + total), width)

    centre, slopes = np.array([0, 0, share]), [np.ones(len(f))]
    for step in np.diag(DIFFERENCES):
        below, above = (np.clip(centre + sign * step, [-1, -1, 0], 1) for sign in (-1, 1))
        low, high = profile(*below), profile(*above)
        slopes.append(2 * (high - low) / (high + low + np.finfo(float).tiny) / sum(above - below))
    return profile(*centre), np.array(slopes)


def _errors(
    lines: Lines, k: int, continuum: Callable[[np.ndarray], RealImag], band: tuple[float, float]
) -> _Errors:
    unit, a = lines.df + lines.width[k].sum(), lines.amplitude[k]
    spread = np.sinh(NODES * np.arcsinh(lines.reach(lines.width[k]) / unit))
    f = np.clip(lines.frequency[k] + unit * spread, *band)
    weight = np.gradient(f) / lines.df / lines.inflation
    smooth = definite_or_diagonal(continuum(f))
    # Turns of a by one radian, in the frame that whitens the continuum under the line.
    colour = cholesky(smooth.joined()[len(f) // 2])
    white_a = np.linalg.solve(colour, a)
    turns = colour @ scipy.linalg.null_space(white_a.conj()[None]) * np.linalg.norm(white_a)
    turns = np.hstack([turns, 1j * turns])
    profile, slopes = _log_slopes(lines, k, f)
    # Each parameter changes S by u a^H + a u^H, with u (parameter, channel, frequency).
    white = inverse_factor(lines.added_to(smooth, f))[0].complex()
    white_line = np.einsum("ijf,j->if", white, a)
    u = np.concatenate([slopes[:, None] * white_line / 2, np.einsum("ijf,jk->kif", white, turns)])
    half = u[:, :, None] * (profile * white_line.conj())
    changes = packed(half + half.conj().swapaxes(1, 2)).reshape(len(u), -1, len(f))
    _, fisher = Linearisation(changes, np.zeros_like(changes[0]), weight, None).score_and_fisher()
    prior_sigma = np.concatenate([PRIOR_SIGMA, np.ones(turns.shape[1])])
    root = np.linalg.inv(np.linalg.cholesky(fisher + np.diag(prior_sigma**-2))).T
    return _Errors(root[:4], turns @ root[4:])

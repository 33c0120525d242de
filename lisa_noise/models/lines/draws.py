"""Draws of the narrow lines, from a Gaussian around each one's best values.

A line's parameters are its shift and the logarithms of its two widths, then the change of its amplitude in the frame
that whitens the continuum there. The Fisher matrix follows from what a fit stores, so it is not stored itself.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lisa_noise.linalg.algebra import RealImag
from lisa_noise.linalg.matrices import cholesky, whitening
from lisa_noise.models.lines.profiles import Lines

NODES = np.linspace(-1, 1, 401)  # of the sum over Fourier bins, which are spread as their sinh
STEPS = np.array([0.1, 0.25, 0.25])  # of the shape's finite differences
SHAPE_PRIOR = np.array([1.0, 0.7, 0.7])  # sigma: the data may leave one width, or both, free
STREAM = 2  # keeps these draws apart from the samplers'


@dataclass(frozen=True, eq=False)
class LineErrors:
    lines: Lines
    shapes: list[np.ndarray]  # (3, parameter) each: from unit normals to the change of shape
    amplitudes: list[np.ndarray]  # (channel, parameter), complex: the same for the amplitude

    @classmethod
    def of(
        cls, lines: Lines, continuum: Callable[[np.ndarray], RealImag], band: tuple[float, float]
    ) -> "LineErrors":
        roots = [_roots(lines, k, continuum, band) for k in range(len(lines))]
        return cls(lines, [shape for shape, _ in roots], [amplitude for _, amplitude in roots])

    def added_to(self, draws: RealImag, f: np.ndarray, seed: int) -> RealImag:
        """`draws` (draw, p, p, frequency) of the continuum, each with its own draw of the lines."""
        for k, (shape, amplitude) in enumerate(zip(self.shapes, self.amplitudes, strict=True)):
            near = self.lines.near(k, f)
            if not len(near):
                continue
            z = np.random.default_rng([seed, STREAM, k]).standard_normal(
                (len(draws.re), shape.shape[1])
            )
            profile, slopes = _profile(self.lines, k, f[near])
            a = self.lines.amplitude[k] + z @ amplitude.T
            power = profile * np.exp(np.clip(z @ shape.T @ slopes, -3, 3))
            line = (a[:, :, None] * a[:, None].conj())[..., None] * power[:, None, None]
            draws.re[..., near] += line.real
            draws.im[..., near] += line.imag
        return draws


def _profile(lines: Lines, k: int, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Line `k`'s profile (frequency,), and the slopes of its logarithm by the shape, (3, frequency)."""

    def moved(x: np.ndarray) -> np.ndarray:
        offset = f - lines.frequency[k] - x[0] * (lines.df + lines.width[k].sum())
        return lines.profile(offset, lines.width[k] * np.exp(x[1:]))

    up, down = (np.array([moved(sign * step) for step in np.diag(STEPS)]) for sign in (1, -1))
    return moved(np.zeros(3)), (up - down) / (up + down + np.finfo(float).tiny) / STEPS[:, None]


def _roots(
    lines: Lines, k: int, continuum: Callable[[np.ndarray], RealImag], band: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    unit, a = lines.df + lines.width[k].sum(), lines.amplitude[k]
    f = np.clip(
        lines.frequency[k] + unit * np.sinh(NODES * np.arcsinh(lines.reach(lines.width[k]) / unit)),
        *band,
    )
    weight = np.gradient(f) / lines.df / lines.inflation
    under = continuum(f)
    colour = cholesky(under.joined()[len(f) // 2]) * np.sqrt(unit)
    directions = np.hstack([colour, 1j * colour])  # (channel, 2 channel)
    white = whitening(lines.added_to(under, f).joined())[0]
    profile, slopes = _profile(lines, k, f)
    # Every parameter changes the whitened S by u v^H + v u^H, with one v for all.
    v = white @ a
    u = (
        np.concatenate([v[..., None] * slopes.T[:, None] / 2, white @ directions], axis=-1)
        * profile[:, None, None]
    )
    along = np.einsum("fi,fik->fk", v.conj(), u)
    fisher = np.einsum("f,fik,fil->kl", weight * np.sum(np.abs(v) ** 2, axis=1), u.conj(), u)
    fisher = 2 * (fisher + (weight * along.T) @ along).real
    # The amplitude's overall phase means nothing, and is held.
    own = np.linalg.solve(colour, a)
    phase = np.concatenate([np.zeros(3), -own.imag, own.real]) / np.linalg.norm(own)
    prior = np.concatenate([SHAPE_PRIOR, np.full(2 * len(a), np.linalg.norm(own))]) ** -2
    root = np.linalg.inv(
        np.linalg.cholesky(fisher + np.diag(prior) + np.outer(phase, phase) * np.trace(fisher))
    ).T
    return root[:3], directions @ root[3:]

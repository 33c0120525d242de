"""Gaussian noise made in the frequency domain, with arms that move.

White noise is coloured and sent through TDI with the arms frozen at a few times. The results are
interpolated in time, so that the nulls drift inside the record as they do in lisainstrument's data.
A long record is made in blocks that share their white noise where they overlap, and that fade into
each other there. Steps and drifts act on the white noise: on coloured noise, a step would spill the
loud frequencies over the quiet ones, as a glitch does.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from zlib import crc32

import numpy as np
import scipy.fft

from lisa_noise.constants import DAY
from lisa_noise.instrument import tdi
from simulate.response import Response
from simulate.sources.source import Source

NODES = np.cos(np.pi * (np.arange(4) + 0.5) / 4)  # Chebyshev's; a cubic follows a week to 1e-7
LONGEST_BLOCK = 7.5 * DAY  # [s]
LARGEST_BLOCK = 2**19  # [samples]
FADE = 4 * 3600.0  # [s], and as much again of padding: longer than a period at 0.1 mHz
PIECE = 2048  # frequencies taken at once, to stay in the processor's cache

# From each noise's coloured Fourier data (k, frequency), and the times of a block, to its samples.
type Render = Callable[[list[np.ndarray], np.ndarray], np.ndarray]


def blocks(
    response: Response, noises: Sequence[Source], seed: Sequence[int]
) -> Iterator[np.ndarray]:
    """Consecutive pieces (channel, n) of one realisation of X, Y and Z."""
    return _overlapping(response, noises, seed, partial(_through_tdi, response, noises))


def bench_blocks(response: Response, noise: Source, seed: Sequence[int]) -> Iterator[np.ndarray]:
    """Consecutive pieces (k, n) of one source's own noises, before they enter the links."""
    return _overlapping(response, [noise], seed, lambda d, t: scipy.fft.irfft(d[0], len(t)))


def _overlapping(
    response: Response, noises: Sequence[Source], seed: Sequence[int], render: Render
) -> Iterator[np.ndarray]:
    """Each noise has its own random stream, keyed by its name, so adding one moves no other."""
    size, dt = response.size, response.dt
    count = int(np.ceil(size / min(LONGEST_BLOCK / dt, LARGEST_BLOCK)))
    hop = int(np.ceil(size / count))
    fade = min(round(FADE / dt), size // 8)
    length = scipy.fft.next_fast_len(hop + 3 * fade, real=True)
    rise = np.sin(np.pi / 2 * (np.arange(fade) + 0.5) / fade) ** 2
    f = scipy.fft.rfftfreq(length, dt)
    filters = [np.sqrt(noise.psd(f) / (2 * dt)) for noise in noises]
    rngs = [np.random.default_rng([*seed, crc32(noise.name.encode())]) for noise in noises]
    whites = [np.empty((noise.count, 0)) for noise in noises]
    tail = None
    for first in range(0, size, hop):
        t = response.t0 + (first - fade + np.arange(length)) * dt
        coloured = []
        for i, noise in enumerate(noises):
            shared = whites[i][:, hop:]
            fresh = rngs[i].standard_normal((noise.count, length - shared.shape[1]))
            if noise.levels is not None:
                fresh *= noise.levels(t[shared.shape[1] :])
            whites[i] = np.hstack([shared, fresh])
            coloured.append(scipy.fft.rfft(whites[i]) * filters[i])
        values = render(coloured, t)[:, fade:]
        if tail is not None:
            values[:, :fade] = rise * values[:, :fade] + (1 - rise) * tail
        tail = values[:, hop : hop + fade]
        yield values[:, : min(hop, size - first)]


def _through_tdi(
    response: Response, noises: Sequence[Source], coloured: list[np.ndarray], t: np.ndarray
) -> np.ndarray:
    """X, Y and Z (channel, len(t)): a cubic in time through four records with frozen arms."""
    values = np.zeros((3, len(t)))
    if not noises:
        return values
    f = scipy.fft.rfftfreq(len(t), response.dt)
    times = t[0] + (NODES + 1) / 2 * (t[-1] - t[0])
    frozen = _frozen(response, noises, coloured, f, times)
    lagrange_polynomials = np.linalg.inv(np.vander(NODES)).T
    x = np.linspace(-1, 1, len(t))
    for polynomial, channels in zip(lagrange_polynomials, frozen, strict=True):
        values += np.polyval(polynomial, x) * scipy.fft.irfft(channels, len(t))
    return values


def _frozen(
    response: Response,
    noises: Sequence[Source],
    coloured: list[np.ndarray],
    f: np.ndarray,
    times: np.ndarray,
) -> np.ndarray:
    """The Fourier data (time, channel, frequency) of X, Y and Z, as if each time lasted."""
    pairs = list(zip(noises, coloured, strict=True))
    steady = [(noise, d) for noise, d in pairs if noise.mixing is None]
    mixed = [
        [(noise, _product(noise.mixing(f, time), d)) for noise, d in pairs if noise.mixing]
        for time in times
    ]
    ltt = response.light_travel_times(times)
    first_delays = np.ascontiguousarray(tdi.delays(f[:PIECE], ltt).mT)
    channels = np.empty((len(times), 3, len(f)), complex)
    for low in range(0, len(f), PIECE):
        piece = slice(low, low + PIECE)
        # On an even grid, each piece's delays are the first piece's times one phase.
        delays = first_delays[..., : len(f[piece])] * tdi.delays(f[[low]], ltt).mT
        shared = _entries(steady, piece) if steady else np.zeros(())
        for i, delay in enumerate(delays):
            entries = shared + _entries(mixed[i], piece) if mixed[i] else shared
            local, remote, direct = np.split(entries, [6, 12])
            eta = local + delay * remote
            channels[i, :, piece] = tdi.michelson(eta, delay, response.tdi) + direct
    return channels


def _product(mixing: np.ndarray, d: np.ndarray) -> np.ndarray:
    """The Fourier data `d` (k, frequency) after `mixing` (frequency or 1, k, k)."""
    if len(mixing) == 1:
        return mixing[0] @ d
    return np.einsum("fij,jf->if", mixing, d, order="C")


def _entries(pairs: list[tuple[Source, np.ndarray]], piece: slice) -> np.ndarray:
    """What the noises add to the six local and six remote terms of eta, and to the channels."""
    couplings = np.hstack([noise.couplings for noise, _ in pairs])
    data = np.vstack([d[:, piece] for _, d in pairs])
    return (couplings @ data.view(float)).view(complex)

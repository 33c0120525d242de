"""Gaussian noise made in the frequency domain, with arms that move.

White noise is coloured and sent through TDI with the arms frozen at a few times, and the results are interpolated in
time, so that the nulls drift inside the record as they do in lisainstrument's data. A long record is made in blocks
that share their white noise where they overlap, and that fade into each other there.
"""

from collections.abc import Iterator, Sequence
from zlib import crc32

import numpy as np
import scipy.fft

from lisa_noise.constants import DAY
from simulate import tdi
from simulate.response import Response
from simulate.sources import Source

NODES = np.cos(
    np.pi * (np.arange(4) + 0.5) / 4
)  # Chebyshev's; a cubic follows a week of drift to 1e-7
LONGEST_BLOCK = 7.5 * DAY  # [s]
LARGEST_BLOCK = 2**19  # [samples]
FADE = 4 * 3600.0  # [s], and as much again of padding: several times the noises' memory of 3,200 s
PIECE = 2048  # frequencies taken at once, to stay in the processor's cache


def blocks(
    response: Response, noises: Sequence[Source], seed: Sequence[int]
) -> Iterator[np.ndarray]:
    """Consecutive pieces (channel, n) of one realisation. Each noise has its own random stream, keyed by its name."""
    count = int(np.ceil(response.size / min(LONGEST_BLOCK / response.dt, LARGEST_BLOCK)))
    hop, fade = -(-response.size // count), min(round(FADE / response.dt), response.size // 8)
    length = scipy.fft.next_fast_len(hop + 3 * fade, real=True)
    rngs = [np.random.default_rng([*seed, crc32(noise.name.encode())]) for noise in noises]
    whites = [np.empty((noise.local.shape[1], 0)) for noise in noises]
    rise = np.sin(np.pi / 2 * (np.arange(fade) + 0.5) / fade) ** 2
    tail = None
    for first in range(0, response.size, hop):
        for i, rng in enumerate(rngs):
            kept = whites[i][:, hop:]
            whites[i] = np.hstack([kept, rng.standard_normal((len(kept), length - kept.shape[1]))])
        start = response.t0 + (first - fade) * response.dt
        values = _colour(response, noises, whites, start, length)[:, fade:]
        if tail is not None:
            values[:, :fade] = rise * values[:, :fade] + (1 - rise) * tail
        tail = values[:, hop : hop + fade]
        yield values[:, : min(hop, response.size - first)]


def _colour(
    response: Response,
    noises: Sequence[Source],
    whites: list[np.ndarray],
    start: float,
    length: int,
) -> np.ndarray:
    """X, Y and Z (channel, length) from the time `start`, for white noises of unit variance."""
    if not noises:
        return np.zeros((3, length))
    f = scipy.fft.rfftfreq(length, response.dt)
    coloured = np.vstack(
        [
            scipy.fft.rfft(w) * np.sqrt(noise.psd(f) / (2 * response.dt))
            for noise, w in zip(noises, whites, strict=True)
        ]
    )
    mixing = np.hstack([np.vstack([noise.local, noise.remote, noise.direct]) for noise in noises])
    ltt = response.light_travel_times(start + (NODES + 1) / 2 * (length - 1) * response.dt)
    ramp = np.exp(-2j * np.pi * ltt[..., None] * f[:PIECE])
    frozen = np.empty((len(NODES), 3, len(f)), complex)
    for low in range(0, len(f), PIECE):
        piece = slice(low, low + PIECE)
        local, remote, direct = np.split(
            (mixing @ coloured[:, piece].view(float)).view(complex), [6, 12]
        )
        delays = ramp[..., : local.shape[1]] * np.exp(-2j * np.pi * ltt[..., None] * f[low])
        for node, delay in enumerate(delays):
            frozen[node, :, piece] = (
                tdi.michelson(local + delay * remote, delay, response.tdi) + direct
            )
    x, values = np.linspace(-1, 1, length), np.zeros((3, length))
    for coefficients, spectra in zip(np.linalg.inv(np.vander(NODES)).T, frozen, strict=True):
        values += np.polyval(coefficients, x) * scipy.fft.irfft(spectra, length)
    return values

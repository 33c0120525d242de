"""How far the paper's blocked likelihood is from the full one: in theory, and on a run's data."""

from itertools import combinations

import numpy as np

from lisa_noise.basis import BASES, is_tdi, rotate_spectrum, rotation
from lisa_noise.bins import Bins
from lisa_noise.inference import blocked, likelihood
from lisa_noise.linalg.matrices import split
from lisa_noise.periodogram import Periodogram
from validation.check import Check, bounded

TOLERANCE = 1e-6  # [nats per bin]: rounding, at LISA's condition number of 1e7
BASIS = "rounding in float64, at a condition number of 1e7."
CAUSES = "A change to the library's likelihoods: a pair left out, or a channel counted twice."
SPOT_CHECKS = 500  # Fourier bins of a run's data that are worked out again
COHERENCES = np.linspace(-0.499, 0.9, 141)  # LISA's X, Y and Z approach -1/2 at low frequency


def gap(spectrum: np.ndarray, power: np.ndarray) -> np.ndarray:
    """(frequency,): the full ln L less the blocked one, for S and d d^H, both (frequency, p, p)."""
    bins = Bins(np.zeros(len(power)), np.ones(len(power)), split(power))
    model = split(spectrum)
    with np.errstate(all="ignore"):
        return likelihood.whittle_terms(model, bins) - blocked.blocked_terms(model, bins)


def dense_gap(spectrum: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The same from LAPACK."""

    def term(*channels: int) -> np.ndarray:
        block, seen = (
            matrices.take(channels, 1).take(channels, 2) for matrices in (spectrum, power)
        )
        return (
            -np.linalg.slogdet(block)[1]
            - np.trace(np.linalg.solve(block, seen), axis1=1, axis2=2).real
        )

    p = spectrum.shape[-1]
    return (
        term(*range(p))
        - sum(term(*pair) for pair in combinations(range(p), 2))
        + (p - 2) * sum(map(term, range(p)))
    )


def closed_form(coherence: np.ndarray) -> np.ndarray:
    """The expected gap per bin when all three pairs have the same real coherency."""
    return 3 * np.log(1 - coherence**2) - np.log(1 - 3 * coherence**2 + 2 * coherence**3)


def equal_coherence_gap(coherence: np.ndarray) -> np.ndarray:
    """The library's value of `closed_form`, with unequal PSDs and with phases that add to zero."""
    gains = np.array([1.0, 3.0, 0.2]) * np.exp(1j * np.array([0.0, 0.7, -1.9])) * 1e-20
    spectrum = (coherence[:, None, None] * (1 - np.eye(3)) + np.eye(3)) * np.outer(
        gains, gains.conj()
    )
    return gap(spectrum, spectrum)


def theory_checks() -> list[Check]:
    """The two cases in which the gap is known exactly."""
    rng = np.random.default_rng(0)
    count = 300
    spectrum = np.tile(np.eye(3, dtype=complex), (count, 1, 1))
    rows, columns = np.array([(0, 1), (0, 2), (1, 2)])[np.arange(count) % 3].T
    coherency = rng.uniform(0, 0.999, count) * np.exp(2j * np.pi * rng.random(count))
    spectrum[np.arange(count), rows, columns] = coherency
    spectrum[np.arange(count), columns, rows] = coherency.conj()
    gains = 1e-20 * rng.lognormal(size=(count, 3, 1))
    d = gains * (rng.normal(size=(count, 3, 1)) + 1j * rng.normal(size=(count, 3, 1)))
    one_pair = gap(spectrum * gains * gains.swapaxes(1, 2), d * d.conj().swapaxes(1, 2))
    about: dict = {"unit": "nats", "basis": BASIS, "causes": CAUSES}
    return [
        bounded(
            "blocked.one_pair",
            "Does the blocked likelihood equal the full one when at most one pair is coherent?",
            np.abs(one_pair).max(),
            TOLERANCE,
            detail=f"The largest difference over {count} random matrices.",
            **about,
        ),
        bounded(
            "blocked.closed_form",
            "Does the gap between them follow its closed form as the coherence grows?",
            np.abs(equal_coherence_gap(COHERENCES) - closed_form(COHERENCES)).max(),
            TOLERANCE,
            detail="With a coherency c between all pairs, it is 3 ln(1 - c²) - ln(1 - 3c² + 2c³) "
            "a bin.",
            **about,
        ),
    ]


def in_each_basis(
    data: Periodogram, spectrum: np.ndarray, bins: slice = slice(None)
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The arguments of `gap` in X/Y/Z and A/E/T, or in the data's own three or more channels."""
    bases = BASES if is_tdi(data.channels) else {"channels": data.channels}
    found = {}
    for basis, channels in bases.items() if len(data.channels) > 2 else ():
        d = (rotation(data.channels, channels) @ data.d[:, bins]).T[..., None]
        matrices = rotate_spectrum(spectrum[bins], data.channels, channels)
        found[basis] = matrices, d * d.conj().swapaxes(1, 2)
    return found


def data_checks(data: Periodogram, spectrum: np.ndarray) -> list[Check]:
    """That the gaps reported for a run are what a dense calculation gives."""
    some = slice(None, None, max(len(data.f) // SPOT_CHECKS, 1))
    checks = []
    for basis, (matrices, power) in in_each_basis(data, spectrum, some).items():
        ours = gap(matrices, power)
        known = np.isfinite(ours)  # an indefinite estimate has no likelihood
        dense = dense_gap(matrices[known], power[known])
        checks.append(
            bounded(
                f"blocked.gap_{basis}",
                f"Is the gap on these data, in {basis.upper()}, what a dense calculation gives?",
                np.max(np.abs(ours[known] - dense) / np.maximum(np.abs(dense), 1), initial=0),
                100 * TOLERANCE,
                detail=f"The largest relative difference in {known.sum()} Fourier bins.",
                basis=BASIS,
                causes=CAUSES,
            )
        )
    return checks

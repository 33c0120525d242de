"""A global fit in miniature: infer a sinusoid and the noise together, by taking turns.

Given the noise, the sinusoid's frequency is drawn from a grid and its amplitudes from a Gaussian.
Given the sinusoid, the noise is fitted again to the residual, starting from the fit before, and one
spectrum is drawn from its posterior.
"""

from dataclasses import replace

import numpy as np

import lisa_noise
import simulate
from lisa_noise.globalfit import whiten
from lisa_noise.periodogram import periodogram

FREQUENCY, AMPLITUDE, PHASE = 4.0037e-3, 2e-22, 0.8  # what is hidden in the data
RESPONSE = np.array([[1.0], [-0.6], [-0.4]])  # of X, Y and Z to the source: known
SEARCHED = 3.9e-3, 4.1e-3  # [Hz]


def waves(data, frequency):
    """The cosine and the sine that the source is a sum of, (2, channel, sample)."""
    phase = 2 * np.pi * frequency * data.dt * np.arange(data.size)
    return RESPONSE * np.array([np.cos(phase), np.sin(phase)])[:, None]


def draw_source(bins, templates, spectrum, rng):
    """Draw a template's index and its two amplitudes, given the noise. The priors are flat."""
    white = whiten(spectrum, bins.f, bins.d).ravel()
    designs = np.array([[whiten(spectrum, bins.f, d).ravel() for d in pair] for pair in templates])
    fisher = 2 * (designs.conj() @ designs.mT).real / bins.inflation
    overlap = 2 * (designs.conj() @ white).real[..., None] / bins.inflation
    best = np.linalg.solve(fisher, overlap)
    log_weight = (best.mT @ fisher @ best)[:, 0, 0] / 2 - np.linalg.slogdet(fisher)[1] / 2
    index = np.argmax(log_weight + rng.gumbel(size=len(log_weight)))  # a draw with these weights
    scatter = np.linalg.solve(np.linalg.cholesky(fisher[index]).T, rng.standard_normal(2))
    return index, best[index, :, 0] + scatter


def infer(data, rounds=20, seed=0):
    """Draws of (frequency, amplitude, phase), and the noise fit to the last residual."""
    rng = np.random.default_rng(seed)
    bins = periodogram(data, *SEARCHED)

    def transformed(grid):
        return [
            [periodogram(replace(data, values=wave), *SEARCHED).d for wave in waves(data, f)]
            for f in grid
        ]

    # Without lines, or the noise would claim the source before the first turn.
    noise = lisa_noise.fit(data, sampler="laplace", lines=False)
    loudest = bins.f[np.argmax(np.sum(np.abs(whiten(noise, bins.f, bins.d)) ** 2, axis=0))]
    grid = loudest + bins.df * np.linspace(-0.6, 0.6, 121)
    templates, draws = transformed(grid), []
    for _ in range(rounds):
        index, (cosine, sine) = draw_source(bins, templates, noise.draws(bins.f, 1)[0], rng)
        source = np.tensordot([cosine, sine], waves(data, grid[index]), 1)
        noise = noise.update(replace(data, values=data.values - source))
        draws.append((grid[index], np.hypot(cosine, sine), np.arctan2(-sine, cosine)))
    return np.array(draws[2:]), noise  # the first turns still saw the source in the noise


def main():
    simulation = simulate.run(simulate.Scenario(days=2, fidelity="spectral", orbits="keplerian"))
    quiet = simulation.series
    amplitudes = AMPLITUDE * np.array([np.cos(PHASE), -np.sin(PHASE)])
    source = np.tensordot(amplitudes, waves(quiet, FREQUENCY), 1)
    draws, noise = infer(replace(quiet, values=quiet.values + source))
    true_values = {"frequency": FREQUENCY, "amplitude": AMPLITUDE, "phase": PHASE}
    for (name, true), drawn in zip(true_values.items(), draws.T, strict=True):
        print(f"{name:9} {drawn.mean():.6g} +- {drawn.std():.1g} (true: {true:.6g})")
    ratio = noise.spectrum([FREQUENCY])[0, 0, 0] / simulation.truth.spectrum([FREQUENCY])[0, 0, 0]
    print(f"PSD of X under the source: {ratio.real:.2f} of the truth")
    return draws, noise, simulation.truth


if __name__ == "__main__":
    main()

"""The true values of the instrument model's parameters in a simulation."""

import numpy as np

import lisa_noise
from lisa_noise.constants import LINKS
from lisa_noise.models.instrument import terms
from lisa_noise.models.instrument.model import ARMS, named_levels
from simulate.sources.source import Source
from simulate.truth import Truth
from validation.budget.fitting import instrument_of

TIMES_PER_SLICE = 24  # at which what changes is averaged over the record


def true_parameters(fit: lisa_noise.Fit, truth: Truth) -> dict[str, float]:
    """Return the true value of each of the named parameters of a fit of the instrument model.

    Parameters
    ----------
    fit : Fit
        One that was made with ``model="instrument"``.
    truth : Truth
        That of the simulation which was fitted.
    """
    count = TIMES_PER_SLICE * len(fit.slices)
    t = fit.span[0] + (np.arange(count) + 0.5) / count * (fit.span[1] - fit.span[0])
    sources = {source.name: source for source in truth.noises}
    arms = truth.response.light_travel_times(t).mean(axis=0)
    true = {f"arm_{arm}": (arms + arms[::-1])[k] / 2 for k, arm in enumerate(ARMS)}
    for term in instrument_of(fit).terms:
        pivot = np.array([term.pivot])
        if term.kind in terms.NOISES:
            source = sources[term.kind]
            bend = source.psd(pivot) / terms.TEXTBOOK_PSD[term.kind](pivot)
            changes = np.ones((len(LINKS), 1)) if source.levels is None else source.levels(t)
            power = np.square(truth.amplitudes[term.kind]) * bend * np.mean(changes**2, axis=1)
            true |= {name: x[0] for name, x in named_levels(term.kind, power[None]).items()}
        elif term.kind == "foreground" and term.kind in sources:
            seen = _over_isotropic(sources[term.kind], pivot, t)
            true[term.kind] = truth.injected.foreground * sources[term.kind].psd(pivot)[0] * seen
        elif term.kind == "background":
            true[term.kind] = truth.injected.background
    return {name: float(true[name]) for name in fit.parameters if name in true}


def _over_isotropic(foreground: Source, f: np.ndarray, t: np.ndarray) -> float:
    """The mean power that X, Y and Z get at the times `t`, over that from an isotropic sky."""
    assert foreground.mixing is not None
    polarisations = [terms.POLARISATIONS.T @ foreground.mixing(f, one)[0] for one in t]
    return float(np.sum(np.square(polarisations)) / len(t) / np.trace(terms.STOKES[0]))

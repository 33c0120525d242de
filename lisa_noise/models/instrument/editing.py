"""Changing an instrument model between rounds of the optimiser, without losing what is fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.bins import TimeSlice
from lisa_noise.linalg.algebra import inverse_factor
from lisa_noise.models.instrument import start
from lisa_noise.models.instrument.effects import penalty_weights, prior_of
from lisa_noise.models.instrument.excess import Excess
from lisa_noise.models.instrument.model import InstrumentModel
from lisa_noise.models.instrument.terms import NOISES, Term
from lisa_noise.models.interface import Model

NEAR_GUESS = 0.3  # as a share of the power: the priors' widths are no better known than that


def instrument_of(model: Model) -> InstrumentModel:
    """Return the spectra of `model`, which are the instrument's."""
    assert isinstance(model.spectral, InstrumentModel)
    return model.spectral


def rebuilt(
    model: Model, spectral: InstrumentModel, changes: Mapping[str, np.ndarray] | None = None
) -> Model:
    """Return `spectral` with the values and penalties of `model`, apart from the `changes`."""
    before = instrument_of(model)
    values = before.values(model.start) | dict(changes or {})
    weights = penalty_weights(before.effects, model.prior)
    prior = prior_of(spectral.effects, spectral.sizes, weights)
    theta = spectral.theta(spectral.values(prior.mean) | values)
    return Model(spectral, prior, theta, model.edges)


def with_term(model: Model, term: Term) -> Model:
    """Return `model` with one more `term`."""
    return with_terms(model, (*instrument_of(model).terms, term))


def with_terms(model: Model, terms: Sequence[Term]) -> Model:
    """Return `model` with these `terms`. New ones start at their priors' means."""
    return rebuilt(model, replace(instrument_of(model), terms=tuple(terms)))


def with_free_excess(model: Model) -> Model:
    """Return `model` with a free curve for each excess."""
    terms = instrument_of(model).terms
    freed = [replace(one, rigid=False) if isinstance(one, Excess) else one for one in terms]
    return with_terms(model, freed)


def stiffened(model: Model) -> Model:
    """Return `model` with its first penalties, under which the curves are nearly the textbook's.

    The evidence loosens a penalty in a few steps, but takes many to tighten one again.
    """
    spectral = instrument_of(model)
    return replace(model, prior=prior_of(spectral.effects, spectral.sizes, {}))


def guessed_again(model: Model, fine: TimeSlice) -> Model:
    """Return `model` with the two noises as the first guess from the slice `fine` has them."""
    spectral = instrument_of(model)
    powers, _ = start.levels(spectral.arms, fine)
    noises = [replace(one, scale=x) for one, x in zip(spectral.terms, powers, strict=False)]
    guessed = replace(spectral, terms=(*noises, *spectral.terms[len(NOISES) :]))
    values = spectral.values(model.start)
    kept = {name: values[name] for name in values if not name.startswith(NOISES)}
    return replace(model, spectral=guessed, start=guessed.theta(kept))


def is_centred(model: Model) -> bool:
    """Whether `model` is so near the first guess of the two noises that its priors stand."""
    spectral = instrument_of(model)
    if spectral.kinds != NOISES or spectral.arm_fit != "known":
        return False
    values = spectral.values(model.start)
    return all(np.abs(values[name]).max() < NEAR_GUESS for name in values if "links" not in name)


def is_definite(model: Model, fine: Sequence[TimeSlice]) -> bool:
    """Whether the spectrum is positive definite. Only an excess can make it otherwise."""
    if "excess" not in instrument_of(model).kinds:
        return True
    with np.errstate(invalid="ignore"):
        spectra = (model.spectral.evaluate(model.start, one.bins.f, one.stretch) for one in fine)
        return all(np.isfinite(inverse_factor(spectrum)[1]).all() for spectrum in spectra)


def centred(model: Model, arms_too: bool = True) -> Model:
    """Return the same spectrum, with the fitted levels in the scales and the arms in the table."""
    spectral = instrument_of(model)
    values, terms = spectral.values(model.start), []
    changes: dict[str, np.ndarray] = {}
    for term, label in zip(spectral.terms, spectral.labels, strict=True):
        names = {name.partition(": ")[2]: name for name in values if name.startswith(label)}
        rescaled, own = term.rescaled(
            {short: values[name] for short, name in names.items()},
            {short: spectral.effects[name] for short, name in names.items()},
        )
        terms.append(rescaled)
        changes |= {f"{label}: {name}": value for name, value in own.items()}
    moved = replace(spectral, terms=tuple(terms))
    if arms_too and spectral.arm_fit != "known":
        arms = spectral.arms.lengthened(spectral.arm_changes(model.start))
        moved = replace(moved, arms=arms, arm_fit="linear")
        changes |= {name: 0 * value for name, value in values.items() if name.startswith("arms")}
    return rebuilt(model, moved, changes)

"""How the instrument model starts, and how it comes to hold the terms that the data ask for.

A bent noise curve can imitate the foreground, and some kinds of excess. So each further term is
tried with the curves pulled back to the textbook's, and the evidence chooses the simpler account.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.basis import XYZ_TO_AET
from lisa_noise.bins import TimeSlice, fine_edges
from lisa_noise.conditioning import Conditioned
from lisa_noise.constants import AET, TDI_GENERATIONS, TESTMASS_ASD, XYZ
from lisa_noise.errors import InputError
from lisa_noise.instrument import background
from lisa_noise.linalg.algebra import inverse_factor
from lisa_noise.models.builder import Contest, ModelBuilder, Refinement
from lisa_noise.models.evolving.time_basis import TimeBasis
from lisa_noise.models.instrument import start
from lisa_noise.models.instrument.arms import Arms, table_times
from lisa_noise.models.instrument.effects import penalty_weights, prior_of
from lisa_noise.models.instrument.excess import (
    LOW_FREQUENCIES,
    Excess,
    Misfit,
    proposals,
    worst_misfit,
)
from lisa_noise.models.instrument.model import InstrumentModel
from lisa_noise.models.instrument.terms import NOISES, PIVOTS, Background, Foreground, Noise, Term
from lisa_noise.models.interface import Model
from lisa_noise.models.nulls import find_nulls
from lisa_noise.models.spline.basis import differences
from lisa_noise.periodogram import Periodogram
from lisa_noise.series import light_travel_times_at
from lisa_noise.settings import FitSettings

# The log evidence that a term must add [nats]. Kass and Raftery (1995) call 5 "very strong", and 1
# "positive", which is enough for the one term that is known to exist.
MIN_EVIDENCE, FOREGROUND_EVIDENCE = 5.0, 1.0
MAX_EXCESS_TERMS = 4
NEAR_GUESS = 0.3  # as a share of the power: the priors' widths are no better known than that
FOREGROUND_BAND = (2e-4, 4e-3)  # a fit that reaches into this looks for the foreground [Hz]
OMEGA_OF_TESTMASS = 1e-11  # this background is about as loud at 3 mHz as the test masses are
SIZING_FREQUENCIES = 8  # across a misfit, at which a new excess is compared with the model
GAP_SMOOTHING = 1e-3  # on the third differences of fitted arms: it only bridges missing slices

log = logging.getLogger(__name__)


class InstrumentBuilder(ModelBuilder):
    """Builds the instrument model of a record.

    Parameters
    ----------
    data : Conditioned
        The first time slice.
    settings : FitSettings
        The fit's settings.
    span : tuple of float
        The start and stop of the whole record [s].
    """

    rigid = True

    def __init__(self, data: Conditioned, settings: FitSettings, span: tuple[float, float]) -> None:
        self.settings, self.span = settings, span
        self.band = settings.fmin, settings.fmax
        channels = _in_terms_of_xyz(data.channels)
        self.known = data.light_travel_times is not None
        generations = [settings.instrument.tdi] if settings.instrument.tdi else TDI_GENERATIONS
        if data.light_travel_times is not None:
            t = table_times(*span)
            table = np.array(light_travel_times_at(data.light_travel_times, t))
            self.candidates = [Arms(t, table, one, channels) for one in generations]
        else:
            log.info("The data have no light travel times, so the arms are fitted")
            self.dips = find_nulls(data.periodogram)
            self.candidates = start.possible_arms(
                data.periodogram, self.dips, channels, generations
            )
        self.centred = False  # whether the scales and the table of arms are those of the last fit

    def fine_edges(self, data: Periodogram) -> np.ndarray:
        """Return fine edges that narrow towards the nulls."""
        if not self.known:
            return fine_edges(data, [dip.centre for dip in self.dips])
        return fine_edges(data, self.candidates[0].cores(*self.band, data.stretch).frequency)

    def start(self, fine: TimeSlice) -> Model:
        """Return the two noises, through the TDI that matches the data best."""
        arms = min(self.candidates, key=lambda arms: start.levels(arms, fine)[1])
        return self._guess(arms, fine)

    def restart(self, model: Model, fine: TimeSlice) -> Model:
        """Return `model`, whose curves will start afresh: they may have bent around a line."""
        self.centred = False
        return model

    def following(self, model: Model, data: Periodogram) -> Model:
        """Return the model of the slice before, with arms for this one."""
        model = _centred(model)
        spectral = _instrument(model)
        changed = replace(spectral, times=_one_slice(data.stretch.t0, data.stretch.stop))
        if not self.known:
            arms = start.following_arms(spectral.arms, data)
            changed = replace(changed, arms=arms, arm_fit="free")
        return _rebuilt(model, changed)

    def in_time(
        self, models: Sequence[Model], fine: Sequence[TimeSlice], steps: Sequence[float]
    ) -> Model:
        """Return the model of a typical slice, with steps as large as the slices show."""
        self.centred = False
        models = [_centred(model) for model in models]
        slices = [_instrument(model) for model in models]
        scales = np.log([[term.scale for term in one.terms[: len(NOISES)]] for one in slices])
        typical = int(np.argsort(scales.sum(axis=1))[len(slices) // 2])
        times = TimeBasis.of(*self.span, len(fine), np.array(steps, float))
        middles = np.array([one.stretch.t0 + one.stretch.duration / 2 for one in fine])
        joint = replace(slices[typical], times=times)
        if not self.known:
            joint = replace(joint, arms=_joined_arms(slices, times), arm_fit="free")

        jumps = times.at(middles)[[0, *times.change_indices[times.drift_count :]]]
        means, *sizes = np.linalg.lstsq(jumps.T, scales)[0]
        terms, values = list(joint.terms), {}
        for k, label in enumerate(joint.labels[: len(NOISES)]):
            terms[k] = replace(terms[k], scale=float(np.exp(means[k])))
            values[f"{label}: step"] = np.array([size[k] for size in sizes])
        return _rebuilt(models[typical], replace(joint, terms=tuple(terms)), values)

    def refinements(
        self, model: Model, fine: Sequence[TimeSlice], coarse: Sequence[TimeSlice]
    ) -> Iterator[Refinement | Contest]:
        """Let other terms compete for a place, until none earns one."""
        spectral = _instrument(model)
        if not (self.centred or _is_centred(model)):
            self.centred = True
            centred = _centred(model)
            if not _is_definite(centred, fine):  # a loud excess has followed the arms into a null
                centred = _centred(model, arms_too=False)
            yield Refinement(_stiffened(centred))
        self.centred = False  # this step ends if a rival wins
        rivals = list(self._rivals(model, fine))
        if rivals:
            yield Contest(rivals)
        self.centred = True
        log.info("The budget holds: %s", ", ".join(spectral.kinds))

    def _rivals(self, model: Model, fine: Sequence[TimeSlice]) -> Iterator[tuple[Model, float]]:
        """Yield the models that differ from `model` in one thing that the data may want."""
        spectral, settings = _instrument(model), self.settings.instrument
        excess_terms = spectral.kinds.count("excess")
        if len(fine) > 1 and not spectral.drifting:
            yield _rebuilt(model, replace(spectral, drifting=True)), MIN_EVIDENCE
        if excess_terms and "foreground" in spectral.kinds:  # it may have stood in for the excess
            others = tuple(term for term in spectral.terms if term.kind != "foreground")
            yield _rebuilt(model, replace(spectral, terms=others)), 0.0

        misfit = left_over = worst_misfit(model, fine)
        if left_over is None:  # a bend may hide another term
            misfit = worst_misfit(replace(model, start=spectral.straightened(model.start)), fine)
        if misfit is None:
            return
        base = _stiffened(model)
        overlaps = self.band[0] < FOREGROUND_BAND[1] and self.band[1] > FOREGROUND_BAND[0]
        may_be_foreground = overlaps and misfit.low < LOW_FREQUENCIES
        if settings.foreground and may_be_foreground and "foreground" not in spectral.kinds:
            term = Foreground("foreground", _unit(spectral), self._pivot("foreground"))
            yield _with_term(base, term), FOREGROUND_EVIDENCE

        if not settings.excess or excess_terms == MAX_EXCESS_TERMS:
            return
        middle = fine[len(fine) // 2]
        if left_over is not None and not excess_terms:
            # A loud excess drags the fit far from most of the data, but not the first guess.
            guess = _guessed_again(base, middle)
            if start.mismatch(guess, middle) < start.mismatch(model, middle):
                base, misfit = guess, worst_misfit(guess, fine) or left_over
        for excess in proposals(misfit, len(spectral.arms.channels), left_over is None):
            yield _with_term(base, _sized_for(excess, misfit, base, middle)), MIN_EVIDENCE

    def _guess(self, arms: Arms, fine: TimeSlice) -> Model:
        powers, _ = start.levels(arms, fine)
        spectral = InstrumentModel(
            self.band,
            arms,
            tuple(
                Noise(kind, power, self._pivot(kind))
                for kind, power in zip(NOISES, powers, strict=True)
            ),
            _one_slice(fine.stretch.t0, fine.stretch.stop),
            self.settings.instrument.per_link,
            self.settings.instrument.curve_sigma,
            arm_fit="known" if self.known else "free",
            signed_curves=self.settings.background,
        )
        if self.settings.background:
            scale, slope = OMEGA_OF_TESTMASS * _unit(spectral), self.settings.instrument.slope
            term = Background("background", scale, background.PIVOT, slope)
            spectral = replace(spectral, terms=(*spectral.terms, term))
        prior = prior_of(spectral.effects, spectral.sizes, {})
        return Model(spectral, prior, prior.mean, fine.edges)

    def _pivot(self, kind: str) -> float:
        return float(np.clip(PIVOTS[kind], *self.band))


def _in_terms_of_xyz(channels: tuple[str, ...]) -> np.ndarray:
    rows = dict(zip(XYZ + AET, np.vstack([np.eye(3), XYZ_TO_AET]), strict=True))
    if not set(channels) <= set(rows):
        raise InputError(
            f"The channels are {', '.join(channels)}, but the instrument model needs some or all "
            "of X, Y and Z, or of A, E and T. Name them so, or use the matrix model."
        )
    return np.array([rows[name] for name in channels])


def _instrument(model: Model) -> InstrumentModel:
    assert isinstance(model.spectral, InstrumentModel)
    return model.spectral


def _one_slice(first: float, last: float) -> TimeBasis:
    return TimeBasis.of(first, last, 1, np.zeros(0))


def _unit(spectral: InstrumentModel) -> float:
    """Return the test masses' power over the textbook's, which also carries the data's unit."""
    return spectral.terms[0].scale / TESTMASS_ASD**2


def _rebuilt(
    model: Model, spectral: InstrumentModel, changes: Mapping[str, np.ndarray] | None = None
) -> Model:
    """Return `spectral` with the values and penalties of `model`, apart from the `changes`."""
    before = _instrument(model)
    values = before.values(model.start) | dict(changes or {})
    weights = penalty_weights(before.effects, model.prior)
    prior = prior_of(spectral.effects, spectral.sizes, weights)
    theta = spectral.theta(spectral.values(prior.mean) | values)
    return Model(spectral, prior, theta, model.edges)


def _with_term(model: Model, term: Term) -> Model:
    spectral = _instrument(model)
    return _rebuilt(model, replace(spectral, terms=(*spectral.terms, term)))


def _stiffened(model: Model) -> Model:
    """Return `model` with its first penalties, under which the curves are nearly the textbook's.

    The evidence loosens a penalty in a few steps, but takes many to tighten one again.
    """
    spectral = _instrument(model)
    return replace(model, prior=prior_of(spectral.effects, spectral.sizes, {}))


def _guessed_again(model: Model, fine: TimeSlice) -> Model:
    """Return `model` with the two noises as the first guess from the slice `fine` has them."""
    spectral = _instrument(model)
    powers, _ = start.levels(spectral.arms, fine)
    noises = [replace(one, scale=x) for one, x in zip(spectral.terms, powers, strict=False)]
    guessed = replace(spectral, terms=(*noises, *spectral.terms[len(NOISES) :]))
    values = spectral.values(model.start)
    kept = {name: values[name] for name in values if not name.startswith(NOISES)}
    return replace(model, spectral=guessed, start=guessed.theta(kept))


def _is_centred(model: Model) -> bool:
    """Whether `model` is so near the first guess of the two noises that its priors stand."""
    spectral = _instrument(model)
    if spectral.kinds != NOISES or spectral.arm_fit != "known":
        return False
    values = spectral.values(model.start)
    return all(np.abs(values[name]).max() < NEAR_GUESS for name in values if "links" not in name)


def _is_definite(model: Model, fine: Sequence[TimeSlice]) -> bool:
    """Whether the spectrum is positive definite. Only an excess can make it otherwise."""
    if "excess" not in _instrument(model).kinds:
        return True
    with np.errstate(invalid="ignore"):
        spectra = (model.spectral.evaluate(model.start, one.bins.f, one.stretch) for one in fine)
        return all(np.isfinite(inverse_factor(spectrum)[1]).all() for spectrum in spectra)


def _centred(model: Model, arms_too: bool = True) -> Model:
    """Return the same spectrum, with the fitted levels in the scales and the arms in the table."""
    spectral = _instrument(model)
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
    centred = replace(spectral, terms=tuple(terms))
    if arms_too and spectral.arm_fit != "known":
        arms = spectral.arms.lengthened(spectral.arm_changes(model.start))
        centred = replace(centred, arms=arms, arm_fit="linear")
        changes |= {name: 0 * value for name, value in values.items() if name.startswith("arms")}
    return _rebuilt(model, centred, changes)


def _sized_for(excess: Excess, misfit: Misfit, model: Model, fine: TimeSlice) -> Excess:
    """Return `excess` at the scale where one typical response is as large as the `misfit`."""
    spectral = _instrument(model)
    f = np.geomspace(misfit.low, misfit.high, SIZING_FREQUENCIES + 2)[1:-1]
    nodes = spectral.arms.nodes(f, fine.stretch)
    responses = excess.responses(nodes, nodes.transfer(spectral.arms.generation))
    whitener = inverse_factor(spectral.evaluate(model.start, f, fine.stretch))[0].joined()
    white = whitener @ responses.transpose(0, 3, 1, 2) @ whitener.conj().mT
    return replace(excess, scale=misfit.size / np.median(np.linalg.norm(white, axis=(2, 3))))


def _joined_arms(slices: Sequence[InstrumentModel], times: TimeBasis) -> Arms:
    """Return smooth arms through the lengths that were fitted in the middle of each slice."""
    middles = np.array([one.arms.t.mean() for one in slices])
    lengths = np.vstack([one.arms.at(one.arms.t.mean(keepdims=True)) for one in slices])
    roughness = GAP_SMOOTHING * differences(times.spline_count, min(3, len(slices)))
    design = np.vstack([times.splines(middles).T, roughness])
    coefficients = np.linalg.lstsq(design, np.pad(lengths, ((0, len(roughness)), (0, 0))))[0]
    t = table_times(times.start, times.stop)
    return replace(slices[0].arms, t=t, light_travel_times=times.splines(t).T @ coefficients)

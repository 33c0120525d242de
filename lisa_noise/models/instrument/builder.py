"""How the instrument model starts, and how it comes to hold the terms that the data ask for.

A bent noise curve can imitate the foreground, and some kinds of excess. So each further term is
tried with the curves pulled back to the textbook's, and the evidence chooses the simpler account.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.basis import XYZ_TO_AET
from lisa_noise.bins import TimeSlice, fine_edges
from lisa_noise.conditioning import Conditioned
from lisa_noise.constants import AET, TDI_GENERATIONS, TESTMASS_ASD, XYZ
from lisa_noise.errors import InputError
from lisa_noise.instrument import background
from lisa_noise.models.builder import Contest, ModelBuilder, Refinement
from lisa_noise.models.evolving.time_basis import TimeBasis
from lisa_noise.models.instrument import start
from lisa_noise.models.instrument.arms import Arms, table_times
from lisa_noise.models.instrument.editing import (
    centred,
    guessed_again,
    instrument_of,
    is_centred,
    is_definite,
    rebuilt,
    stiffened,
    with_free_excess,
    with_term,
    with_terms,
)
from lisa_noise.models.instrument.effects import prior_of
from lisa_noise.models.instrument.excess import Excess
from lisa_noise.models.instrument.model import InstrumentModel
from lisa_noise.models.instrument.search import (
    bumps,
    peak_of_excess,
    proposals,
    sized_for,
    worst_misfit,
)
from lisa_noise.models.instrument.terms import NOISES, PIVOTS, Background, Foreground, Noise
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
MAX_RESHAPINGS = 2  # the first finds a misplaced bump, and the second its width
FOREGROUND_BAND = (2e-4, 4e-3)  # a fit that reaches into this looks for the foreground [Hz]
OMEGA_OF_TESTMASS = 1e-11  # this background is about as loud at 3 mHz as the test masses are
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
            periodogram = data.periodogram
            self.dips = find_nulls(periodogram)
            self.candidates = start.possible_arms(periodogram, self.dips, channels, generations)
        self.centred = False  # whether the scales and the table of arms are those of the last fit
        self.reshapings = 0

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
        model = centred(model)
        spectral = instrument_of(model)
        changed = replace(spectral, times=_one_slice(data.stretch.t0, data.stretch.stop))
        if not self.known:
            arms = start.following_arms(spectral.arms, data)
            changed = replace(changed, arms=arms, arm_fit="free")
        return rebuilt(model, changed)

    def in_time(
        self, models: Sequence[Model], fine: Sequence[TimeSlice], steps: Sequence[float]
    ) -> Model:
        """Return the model of a typical slice, with steps as large as the slices show."""
        self.centred = False
        models = [centred(model) for model in models]
        slices = [instrument_of(model) for model in models]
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
        return rebuilt(models[typical], replace(joint, terms=tuple(terms)), values)

    def refinements(
        self, model: Model, fine: Sequence[TimeSlice], coarse: Sequence[TimeSlice]
    ) -> Iterator[Refinement | Contest]:
        """Let other terms compete for a place, until none earns one."""
        spectral = instrument_of(model)
        if not (self.centred or is_centred(model)):
            self.centred = True
            moved = centred(model)
            if not is_definite(moved, fine):  # a loud excess has followed the arms into a null
                moved = centred(model, arms_too=False)
            yield Refinement(stiffened(moved))
        self.centred = False  # this step ends if a rival wins
        for propose in (self._reshaped, self._rivals):
            rivals = list(propose(model, fine))
            if rivals:
                yield Contest(rivals)
        self.centred = True
        log.info("The budget holds: %s", ", ".join(spectral.kinds))

    def _reshaped(self, model: Model, fine: Sequence[TimeSlice]) -> Iterator[tuple[Model, float]]:
        """Yield bumps in place of the newest excess, if that has grown a peak of its own."""
        spectral, middle = instrument_of(model), fine[len(fine) // 2]
        if spectral.kinds[-1] != "excess" or self.reshapings == MAX_RESHAPINGS:
            return
        without = stiffened(with_terms(model, spectral.terms[:-1]))
        peak = peak_of_excess(model, without, middle)
        if peak is not None:
            self.reshapings += 1
            for bump in bumps(peak, len(spectral.arms.channels)):  # kept unless clearly worse
                yield with_term(without, sized_for(bump, peak, without, middle)), -MIN_EVIDENCE

    def _rivals(self, model: Model, fine: Sequence[TimeSlice]) -> Iterator[tuple[Model, float]]:
        """Yield the models that differ from `model` in one thing that the data may want."""
        spectral, settings = instrument_of(model), self.settings.instrument
        excess_terms = spectral.kinds.count("excess")
        if len(fine) > 1 and not spectral.drifting:
            yield rebuilt(model, replace(spectral, drifting=True)), MIN_EVIDENCE
        if excess_terms and "foreground" in spectral.kinds:  # it may have stood in for the excess
            others = [term for term in spectral.terms if term.kind != "foreground"]
            yield with_terms(model, others), 0.0

        misfit = left_over = worst_misfit(model, fine)
        if left_over is None:  # a bend may hide another term
            misfit = worst_misfit(replace(model, start=spectral.straightened(model.start)), fine)
        if misfit is None:
            return
        base = stiffened(model)
        if any(isinstance(one, Excess) and one.rigid for one in spectral.terms):
            yield with_free_excess(base), MIN_EVIDENCE
        overlaps = self.band[0] < FOREGROUND_BAND[1] and self.band[1] > FOREGROUND_BAND[0]
        with_foreground = None
        if settings.foreground and overlaps and "foreground" not in spectral.kinds:
            term = Foreground("foreground", _unit(spectral), self._pivot("foreground"))
            with_foreground = with_term(base, term)
            yield with_foreground, FOREGROUND_EVIDENCE

        if not settings.excess or excess_terms == MAX_EXCESS_TERMS:
            return
        middle = fine[len(fine) // 2]
        if left_over is not None and not excess_terms:
            # A loud excess drags the fit far from most of the data, but not the first guess.
            guess = guessed_again(base, middle)
            if start.mismatch(guess, middle) < start.mismatch(model, middle):
                base, misfit = guess, worst_misfit(guess, fine) or left_over
        for excess in proposals(misfit, len(spectral.arms.channels), left_over is None):
            sized = sized_for(excess, misfit, base, middle)
            # Bends that hide two terms are still needed beside either one, so try them together.
            if left_over is None and with_foreground is not None and excess.template == "oms":
                yield with_term(with_foreground, sized), FOREGROUND_EVIDENCE + MIN_EVIDENCE
            yield with_term(base, sized), MIN_EVIDENCE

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


def _one_slice(first: float, last: float) -> TimeBasis:
    return TimeBasis.of(first, last, 1, np.zeros(0))


def _unit(spectral: InstrumentModel) -> float:
    """Return the test masses' power over the textbook's, which also carries the data's unit."""
    return spectral.terms[0].scale / TESTMASS_ASD**2


def _joined_arms(slices: Sequence[InstrumentModel], times: TimeBasis) -> Arms:
    """Return smooth arms through the lengths that were fitted in the middle of each slice."""
    middles = np.array([one.arms.t.mean() for one in slices])
    lengths = np.vstack([one.arms.at(one.arms.t.mean(keepdims=True)) for one in slices])
    roughness = GAP_SMOOTHING * differences(times.spline_count, min(3, len(slices)))
    design = np.vstack([times.splines(middles).T, roughness])
    coefficients = np.linalg.lstsq(design, np.pad(lengths, ((0, len(roughness)), (0, 0))))[0]
    t = table_times(times.start, times.stop)
    return replace(slices[0].arms, t=t, light_travel_times=times.splines(t).T @ coefficients)

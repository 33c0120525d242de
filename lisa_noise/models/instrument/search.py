"""Finding where the model fails, and proposing an excess that might mend it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from lisa_noise.bins import Bins, TimeSlice, rebin
from lisa_noise.linalg import scan
from lisa_noise.linalg.algebra import RealImag, inverse_factor, whitened
from lisa_noise.models.instrument.editing import instrument_of
from lisa_noise.models.instrument.excess import Excess
from lisa_noise.models.interface import Model

FALSE_ALARM = 1e-7  # per window. Clean data then cost a search in about one fit in a thousand.
FINE_BINS_PER_CELL = 4  # the search's cells are this much wider than the fine bins
LOUDEST_CELL = 20.0  # whitened power is clipped here, so that the quietest place does not decide
NULL_REACH = 0.03  # relative: nearer to a null, the noise is under a hundredth of that beside it
TESTMASS_TOP = 1e-2  # a noise like the test masses' shows most below this [Hz]
WINDOW_OVER_SIGMA = 2.8  # the flat window that best matches a Gaussian
WIDEST_BUMP = 1.0  # its standard deviation in ln f
SIZING_FREQUENCIES = 8  # across a misfit, at which a new excess is compared with the model
PEAK_POINTS = 2048  # across the band: three in the narrowest bump that the search finds
HALF_WIDTHS = 2 * np.sqrt(2 * np.log(2))  # a Gaussian's width at half its height, over its sigma
SAME_SHAPE = 0.3  # a peak is its template's if place and width agree to this share of the width


class Misfit(NamedTuple):
    """A band in which the data, whitened by the model, are not white."""

    low: float  # [Hz]
    high: float  # [Hz]
    width: float  # in ln f, of a bump that would explain it
    size: float  # the norm of their mean covariance less the identity


def worst_misfit(model: Model, fine: Sequence[TimeSlice]) -> Misfit | None:
    """Return the band in which `model` fails most clearly on the slices `fine`, if there is one."""
    edges = fine[0].edges[::FINE_BINS_PER_CELL]
    slices = [rebin(_white(model, one), edges) for one in fine]
    weight = np.sum([bins.weight for bins in slices], axis=0)
    total = np.sum([np.array(bins.power) * bins.weight for bins in slices], axis=0)
    power = RealImag(*total / np.where(weight > 0, weight, 1))
    power = power.scaled(1 / np.maximum(np.trace(power.re) / LOUDEST_CELL, 1))
    if not np.isfinite(power.re).all():  # `model` is indefinite somewhere
        return None
    nulls = model.spectral.cores(model.start, fine[len(fine) // 2].stretch).frequency
    clear = np.all(np.abs(slices[0].f / nulls[:, None] - 1) > NULL_REACH, axis=0)
    # Any noise that is not TDI's is loudest at the nulls, so its shape is first sought elsewhere.
    misfit = _worst_window(power, weight * clear, edges)
    if misfit is not None:
        return misfit
    at_null = _worst_window(power, weight, edges)
    return at_null and at_null._replace(width=max(at_null.width, NULL_REACH))


def _worst_window(power: RealImag, weight: np.ndarray, edges: np.ndarray) -> Misfit | None:
    found = scan.scan(power, weight, scan.windows(len(weight)))
    significant = found.p_values < FALSE_ALARM
    if not significant.any():
        return None
    # A loud bump has the same deviance in every window around it, but this score finds its width.
    identity = np.eye(len(power.re))[..., None]
    size = np.sqrt(np.sum((found.power.re - identity) ** 2 + found.power.im**2, axis=(0, 1)))
    best = np.argmax(significant * found.count * size**2)
    low, high = edges[found.spans[best]]
    return Misfit(low, high, float(np.log(high / low)) / WINDOW_OVER_SIGMA, size[best])


def _white(model: Model, fine: TimeSlice) -> Bins:
    bins = model.spectral.cores(model.start, fine.stretch).reweighted(fine.bins)
    with np.errstate(invalid="ignore"):
        spectrum = model.spectral.evaluate(model.start, bins.f, fine.stretch)
        return Bins(bins.f, bins.weight, whitened(spectrum, bins.power))


def proposals(misfit: Misfit, channels: int, only_alike: bool) -> Iterator[Excess]:
    """Yield the kinds of excess that might explain `misfit`, each with a scale of one.

    With `only_alike`, yield those that a bend of a noise curve can hide.
    """
    pivot = float(np.sqrt(misfit.low * misfit.high))
    excess = partial(Excess, "excess", 1.0, pivot, channels=channels)
    templates: list[Literal["oms", "testmass"]] = ["oms"]
    if only_alike or misfit.low < TESTMASS_TOP:
        templates.append("testmass")
    yield from (excess("all links alike", template, np.inf, rigid=True) for template in templates)
    if only_alike:
        return
    yield from (excess("links", template, np.inf, rigid=True) for template in templates)
    yield from (excess("links", "flat", np.inf), excess("channels", "flat", np.inf))
    if misfit.width < WIDEST_BUMP:
        yield from bumps(misfit, channels)
    else:
        yield from (excess("channels", "flat", np.inf, only=one) for one in range(channels))


def bumps(misfit: Misfit, channels: int) -> Iterator[Excess]:
    """Yield the kinds of bump that have the place and the width of `misfit`."""
    pivot = float(np.sqrt(misfit.low * misfit.high))
    bump = partial(Excess, "excess", 1.0, pivot, width=misfit.width, channels=channels)
    yield from (bump("channels", "flat", only=one) for one in range(channels))
    yield from (bump("links", "oms"), bump("channels", "flat"))


def peak_of_excess(model: Model, without: Model, fine: TimeSlice) -> Misfit | None:
    """Return the peak that the last term of `model` has grown, unless its template has that one.

    `without` lacks that term. The first search whitens the data by a fit that a loud bump has
    dragged, so it may misplace the bump or take it for broad. The fitted curve shows it better.
    """
    spectral = instrument_of(model)
    excess, f = spectral.terms[-1], np.geomspace(*spectral.band, PEAK_POINTS)
    assert isinstance(excess, Excess)
    log_curve = excess.log_envelope(f) + spectral.splines(model.start, f)[-1]
    top = np.argmax(log_curve)
    below_half = np.flatnonzero(log_curve < log_curve[top] - np.log(2))
    after = np.searchsorted(below_half, top)
    if after in (0, len(below_half)):
        return None
    low, high = f[below_half[[after - 1, after]]]
    width, shift = np.log(high / low) / HALF_WIDTHS, np.log(np.sqrt(low * high) / excess.pivot)
    if width > WIDEST_BUMP or max(abs(shift), abs(width - excess.width)) < SAME_SHAPE * width:
        return None
    inside = _inside(low, high)
    with np.errstate(invalid="ignore"):  # if the rest is indefinite, the bumps will fail to start
        whole = spectral.evaluate(model.start, inside, fine.stretch)
        rest = without.spectral.evaluate(without.start, inside, fine.stretch)
        size = np.linalg.norm(whitened(rest, whole.minus(rest)).joined(), axis=(1, 2))
    return Misfit(low, high, float(width), float(np.median(size)))


@np.errstate(invalid="ignore")  # beside an indefinite model it gets no scale, and fails to start
def sized_for(excess: Excess, misfit: Misfit, model: Model, fine: TimeSlice) -> Excess:
    """Return `excess` at the scale where one typical response is as large as the `misfit`."""
    spectral = instrument_of(model)
    f = _inside(misfit.low, misfit.high)
    nodes = spectral.arms.nodes(f, fine.stretch)
    responses = excess.responses(nodes, nodes.transfer(spectral.arms.generation))
    whitener = inverse_factor(spectral.evaluate(model.start, f, fine.stretch))[0].joined()
    white = whitener @ responses.transpose(0, 3, 1, 2) @ whitener.conj().mT
    return replace(excess, scale=misfit.size / np.median(np.linalg.norm(white, axis=(2, 3))))


def _inside(low: float, high: float) -> np.ndarray:
    return np.geomspace(low, high, SIZING_FREQUENCIES + 2)[1:-1]

"""The levels of a budget with their errors, and any limit on a background with its prior."""

from collections.abc import Iterator

import numpy as np
from scipy import special

import lisa_noise
from lisa_noise.constants import LINKS
from lisa_noise.models.instrument.excess import Excess
from lisa_noise.models.instrument.model import ARMS
from lisa_noise.models.instrument.terms import LINK_SIGMA, NOISES, Term
from validation.budget.fitting import instrument_of
from validation.content import Table
from validation.wording import band_name

NAMES = {
    "testmass": "Test mass",
    "oms": "OMS",
    "foreground": "Foreground",
    "background": "Background",
    "excess": "Excess",
}
UNITS = {"testmass": "m/s²/√Hz", "oms": "m/√Hz"}
DETECTION_SIGMAS = 3.0  # pure chance gives this much in 0.13% of fits
CREDIBILITY = 0.95  # of an upper limit
# An arm's two links are told apart if the data leave their difference less than this share of its
# prior width. Their powers are then known to better than about 10%.
RESOLVED = 0.3
DOMINANT = 0.5  # of the PSDs: an excess above this is louder than the known noises
SHARE_POINTS = 64

type Row = tuple[str, str, str, str]


def background_detected(fit: lisa_noise.Fit) -> bool:
    """Whether the fit has a background whose Omega lies three standard errors above zero."""
    draws = fit.parameters.get("background")
    return draws is not None and bool(draws.mean() > DETECTION_SIGMAS * draws.std())


def upper_limit(draws: np.ndarray) -> float:
    """The 95% upper limit on a quantity with normal `draws`, under a flat prior above zero."""
    mean, sigma = draws.mean(), draws.std()
    log_tail = np.log1p(-CREDIBILITY) + special.log_ndtr(mean / sigma)
    return float(mean - sigma * special.ndtri_exp(log_tail))


def describe(fit: lisa_noise.Fit) -> str:
    """Return the budget of a fit of the instrument model, as text for a terminal.

    Parameters
    ----------
    fit : Fit
        One that was made with ``model="instrument"``.
    """
    rows = [(name, f"{value} {unit}".strip(), remark) for name, value, unit, remark in _rows(fit)]
    widths = [max(len(row[k]) for row in rows) for k in range(2)]
    lines = [f"  {a:{widths[0]}}  {b:{widths[1]}}  {remark}".rstrip() for a, b, remark in rows]
    return "\n".join(["Noise budget", *lines, *(f"  {note}" for note in _notes(fit))])


def levels_table(fit: lisa_noise.Fit) -> Table:
    """Every level with its error."""
    columns = ("Term", "Value", "Unit", "Remark")
    return Table("The levels", columns, tuple(_rows(fit)), " ".join(_notes(fit)))


def _rows(fit: lisa_noise.Fit) -> Iterator[Row]:
    spectral, named = instrument_of(fit), fit.parameters
    for term in spectral.terms:
        name, pivot = NAMES[term.kind], f"at {_frequency(term.pivot)}"
        if term.kind in NOISES and np.quantile(named[term.kind], 1 - CREDIBILITY) == 0:
            yield name, "not measured", "", "the excess hides it"
        elif term.kind in NOISES:
            yield name, _estimate(named[term.kind]), UNITS[term.kind], f"rms of the links, {pivot}"
            if spectral.per_link:
                yield from _link_rows(term.kind, named)
        elif term.kind == "foreground":
            yield name, _estimate(named[term.kind]), "1/Hz", f"strain PSD {pivot}"
        elif term.kind == "background":
            limit = f"{CREDIBILITY:.0%} upper limit {upper_limit(named[term.kind]):.2g}"
            outcome = "detected" if background_detected(fit) else limit
            yield name, _estimate(named[term.kind]), "", f"Omega {pivot}: {outcome}"
        else:
            yield name, "present", "", _excess_in_words(term, fit.model_channels)
    for kind in ("foreground", "excess"):
        if kind not in spectral.kinds and getattr(fit.settings.instrument, kind):
            yield NAMES[kind], "none", "", "the data do not ask for one"
    if fit.lines:
        yield "Lines", f"{len(fit.lines):,}", "", "counted in the excess"
    if spectral.arm_fit != "known":
        for arm in ARMS:
            draws = named[f"arm_{arm}"]
            yield f"Arm {arm}", f"{draws.mean():.5f} ± {draws.std():.5f}", "s", "fitted"


def _link_rows(noise: str, named: dict[str, np.ndarray]) -> Iterator[Row]:
    """Each link's amplitude, or the rms of an arm's two where only that is measured."""
    for link, reverse in zip(LINKS[: len(ARMS)], LINKS[::-1], strict=False):
        one, other = named[f"{noise}_{link}"], named[f"{noise}_{reverse}"]
        difference = (one**2 - other**2) / np.mean(named[noise] ** 2)
        if difference.std() < RESOLVED * np.sqrt(2) * LINK_SIGMA:
            yield f"  link {link}", _estimate(one), UNITS[noise], ""
            yield f"  link {reverse}", _estimate(other), UNITS[noise], ""
        else:
            both, remark = (
                named[f"{noise}_arm_{link}"],
                "their rms: the data cannot tell them apart",
            )
            yield f"  links {link}, {reverse}", _estimate(both), UNITS[noise], remark


def _notes(fit: lisa_noise.Fit) -> Iterator[str]:
    spectral = instrument_of(fit)
    if "background" in spectral.kinds:
        yield spectral.background_prior
    if "excess" in spectral.kinds and _typical_share_of_excess(fit) > DOMINANT:
        yield (
            "The excess dominates most of the band. The levels may hold a part of it that is far "
            "larger than their errors."
        )
    if spectral.drifting or len(spectral.times.steps):
        yield "Levels change with time. These are their averages over the record."


def _typical_share_of_excess(fit: lisa_noise.Fit) -> float:
    """The median over the band of the excess's share of the PSDs, in the first time slice."""
    spectral, f = instrument_of(fit), np.geomspace(fit.fmin, fit.fmax, SHARE_POINTS)
    excess, total = (
        np.trace(one.evaluate(fit.theta.mean(axis=0), f, fit.fitted_slices[0].stretch).re)
        for one in (spectral.components()["excess"], spectral)
    )
    return float(np.median(excess / total))


def _excess_in_words(term: Term, channels: tuple[str, ...]) -> str:
    assert isinstance(term, Excess)
    place = {"links": "the links", "channels": "the channels"}.get(term.enters, term.enters)
    if term.only is not None:
        place = channels[term.only]
    shape = "broad" if np.isinf(term.width) else f"a bump near {_frequency(term.pivot)}"
    return f"{shape}, in {place}"


def _frequency(hertz: float) -> str:
    return band_name((float(f"{hertz:.3g}"),) * 2)


def _estimate(draws: np.ndarray) -> str:
    return f"{draws.mean():.4g} ± {draws.std():.2g}"

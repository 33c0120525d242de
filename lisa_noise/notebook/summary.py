"""A fit in a few lines, as text and as HTML."""

from html import escape

import numpy as np

from lisa_noise.constants import DAY
from lisa_noise.result.result import Result

MOST_LISTED = 8  # of the lines or the parameters; the rest are counted


def as_text(fit: Result) -> str:
    """The summary, for a terminal."""
    rows = _rows(fit)
    width = max(len(name) for name in rows)
    return "\n".join([_title(fit), *(f"  {name:{width}}  {text}" for name, text in rows.items())])


def as_html(fit: Result) -> str:
    """The summary, for a notebook."""
    left = 'style="text-align: left"'
    rows = "".join(
        f"<tr><th {left}>{escape(name)}</th><td {left}>{escape(text)}</td></tr>"
        for name, text in _rows(fit).items()
    )
    return f"<p><strong>{escape(_title(fit))}</strong></p><table>{rows}</table>"


def _title(fit: Result) -> str:
    return f"Fit of {', '.join(fit.channels)} from {_frequency(fit.fmin)} to {_frequency(fit.fmax)}"


def _rows(fit: Result) -> dict[str, str]:
    changes = "changes with time" if fit.continuum.time_dependent else "stationary"
    rows = {
        "record": f"{_duration(fit.stop - fit.start)} from t = {fit.start:.12g} s",
        "model": f"{fit.theta.shape[1]:,} parameters, {changes}",
        "sampler": _sampler(fit),
    }
    for channel in dict.fromkeys(null.channel for null in fit.nulls):
        nulls = [_frequency(null.frequency, 6) for null in fit.nulls if null.channel == channel]
        rows[f"nulls of {channel}"] = _listed(nulls)
    lines = dict.fromkeys(_frequency(line.frequency, 5) for line in fit.lines)
    rows["lines"] = _listed(list(lines))
    missing = sum(min(gap.stop, fit.stop) - max(gap.start, fit.start) for gap in fit.gaps)
    rows["gaps"] = f"{len(fit.gaps):,}, of {_duration(missing)} in all" if fit.gaps else "none"
    rows["transients"] = f"{len(fit.transients):,} cut out" if fit.transients else "none"
    named = [
        f"{name} = {draws.mean():.4g} ± {draws.std():.2g}"
        for name, draws in fit.parameters.items()
        if "[" not in name  # one coefficient of a spline tells a reader nothing
    ]
    if named:
        rows["parameters"] = _listed(named)
    if fit.settings.background and fit.model is not None:
        rows["prior"] = fit.model.spectral.background_prior  # type: ignore[attr-defined]
    return rows


def _sampler(fit: Result) -> str:
    found = fit.diagnostics
    text = f"{fit.settings.sampler}, {len(fit.theta):,} draws"
    if np.isfinite(found.max_rhat):
        text += f", R-hat {found.max_rhat:.3f}, effective sample size {found.min_ess:,.0f}"
    return f"{text}: converged" if found.converged else f"{text}: NOT CONVERGED. {found.message}"


def _listed(items: list[str]) -> str:
    rest = f" and {len(items) - MOST_LISTED:,} more" if len(items) > MOST_LISTED else ""
    return ", ".join(items[:MOST_LISTED]) + rest if items else "none"


def _frequency(hertz: float, digits: int = 4) -> str:
    return f"{1e3 * hertz:.{digits}g} mHz" if hertz < 1 else f"{hertz:.{digits}g} Hz"


def _duration(seconds: float) -> str:
    return f"{seconds / DAY:.4g} days" if seconds > 1.5 * DAY else f"{seconds:,.0f} s"

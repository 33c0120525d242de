"""Run every search on one stretch of data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lisa_noise.basis import find_convention, is_tdi, rotate_series, rotation
from lisa_noise.conditioning import Conditioned, condition
from lisa_noise.constants import DAY, LINKS, XYZ
from lisa_noise.models.nulls import find_nulls
from lisa_noise.records import Line
from lisa_noise.series import TimeSeries
from simulate.response import Response
from validation.budget.fitting import physical_fit
from validation.checks.inspection import UnusableError, attempt
from validation.findings.departures import CELL_BINS, departures
from validation.findings.envelopes import envelopes
from validation.findings.episodes import episodes
from validation.findings.joining import band_levels, most_significant_first
from validation.findings.records import Episode, Findings, p_value

# TDI and its filters settle within minutes. A loud end that is shorter than either of these is the
# usual start-up transient, and only the log mentions it.
START_UP = 1000.0  # [s]
START_UP_SHARE = 0.01  # of the record
AROUND_A_NULL = (0.03, 0.09)  # TDI 1.5 and 2 both vanish at 60 mHz, over LISA's arms [Hz]


def find(
    series: TimeSeries,
    response: Response | None,
    lines: Sequence[Line] = (),
    fmin: float = 1e-4,
    fmax: float = 0.1,
) -> Findings:
    """List what departs from the known noise, and when the data are not stationary or Gaussian.

    Parameters
    ----------
    series : TimeSeries
        The data. If they are conditioned already, that is not done again. A, E and T are rotated
        to X, Y and Z, in which moving arms change nothing but the nulls.
    response : Response or None
        The instrument's arms. Without them, those of `series` are used, or else they are fitted.
    lines : sequence of Line
        A fit's lines, to be listed and then left out of the searches.
    fmin, fmax : float
        The band [Hz].

    Returns
    -------
    Findings
    """
    conditioned = condition(series, fmin, fmax)
    data = conditioned.periodogram
    if is_tdi(data.channels):
        to_xyz = rotation(data.channels, XYZ, find_convention(conditioned))
        data = replace(data, d=to_xyz @ data.d, channels=XYZ)
    window = conditioned.window.copy()
    window[conditioned.holes] = 0.0
    bands, in_time = envelopes(data, window), None
    if bands:
        timed = episodes(bands, data.channels, conditioned.duration / DAY)
        in_time = most_significant_first(timed + _cut_out(conditioned))
    found = Findings(None, in_time, levels=band_levels(data, conditioned.band))

    if data.channels != XYZ:
        return replace(found, why_not="The known model needs X, Y and Z, or A, E and T.")
    has_arms = response is not None or conditioned.light_travel_times is not None
    should_have_a_null = data.f[0] < AROUND_A_NULL[0] and data.f[-1] > AROUND_A_NULL[1]
    if not has_arms and should_have_a_null and not find_nulls(data):
        why = "The data lack the nulls of TDI. If they are LISA's, give their arms with --orbits."
        return replace(found, why_not=why)
    if len(data.f) < 4 * CELL_BINS:
        return replace(found, why_not="The band holds too few Fourier bins to fit the known model.")
    michelsons = rotate_series(conditioned, XYZ)
    assert isinstance(michelsons, Conditioned)
    try:
        fit = attempt("The instrument model", lambda: physical_fit(michelsons, response))
    except UnusableError as error:  # data far from any LISA must not cost the rest of a run
        return replace(found, why_not=str(error))
    lines = [line for line in lines if data.f[0] <= line.frequency <= data.f[-1]]
    testmass, oms = (
        tuple(float(fit.parameters[f"{noise}_{link}"].mean()) for link in LINKS)
        for noise in ("testmass", "oms")
    )
    listed = most_significant_first(departures(michelsons, fit, lines))
    return replace(found, departures=listed, testmass=testmass, oms=oms, fit=fit)


def _cut_out(data: Conditioned) -> list[Episode]:
    """What conditioning took out, which the searches no longer see."""
    found = []
    for burst in data.transients:
        days = (burst.start - data.t0) / DAY, (burst.stop - data.t0) / DAY
        chance = p_value(burst.snr, data.values.size)
        found.append(
            Episode("burst", *days, data.band, burst.channels, burst.snr, burst.snr, chance)
        )
    early, late = data.dropped
    for start, length in ((0.0, early), (data.duration - late, late)):
        share = length / data.duration
        if length > START_UP and share > START_UP_SHARE:
            days = start / DAY, (start + length) / DAY
            found.append(
                Episode("transient", *days, data.band, data.channels, share, np.nan, np.nan)
            )
    return found

"""Run every search on one stretch of data."""

from collections.abc import Sequence

import numpy as np

from lisa_noise.basis import is_tdi, rotate_series
from lisa_noise.conditioning import condition
from lisa_noise.conditioning.decimation import lowpass
from lisa_noise.conditioning.transients import FALSE_ALARM
from lisa_noise.conditioning.windows import find_missing
from lisa_noise.constants import DAY, XYZ
from lisa_noise.periodogram import Periodogram, periodogram
from lisa_noise.records import Line
from lisa_noise.series import TimeSeries
from simulate.response import Response
from validation.findings.departures import CELL_BINS, departures
from validation.findings.envelopes import envelopes
from validation.findings.episodes import episodes
from validation.findings.records import Episode, Findings, exponential_sigmas, p_value


def find(
    series: TimeSeries,
    response: Response | None,
    lines: Sequence[Line] = (),
    fmin: float = 1e-4,
    fmax: float = 0.1,
) -> Findings:
    """Departures need the arms in `response`; episodes need nothing. `lines` are a fit's, to be listed and left out.

    A, E and T are rotated to X, Y and Z first, in which moving arms change nothing but the nulls.
    """
    michelson = is_tdi(series.channels)
    tapered = condition(rotate_series(series, XYZ) if michelson else series, fmin, fmax)
    data = periodogram(tapered, fmin, fmax)
    assert tapered.window is not None
    in_time = None
    if bands := envelopes(data, tapered.window):
        timed = episodes(bands, data.channels, tapered.duration / DAY) + _dropped_ends(
            series, tapered, data
        )
        in_time = tuple(sorted(timed, key=lambda item: -item.sigma))
    if response is None or not michelson:
        return Findings(
            None,
            in_time,
            why_not="The known model needs X, Y, Z or A, E, T, and their light travel times.",
        )
    if len(data.f) < 4 * CELL_BINS:
        return Findings(
            None, in_time, why_not="The band holds too few Fourier bins to fit the known model."
        )
    lines = [line for line in lines if data.f[0] <= line.frequency <= data.f[-1]]
    found, model = departures(
        data, response.over(tapered), lines, gaps=bool(find_missing(series).any())
    )
    in_frequency = tuple(sorted(found, key=lambda item: -item.sigma))
    return Findings(
        in_frequency, in_time, tuple(model.testmass.tolist()), tuple(model.oms.tolist())
    )


def _dropped_ends(series: TimeSeries, tapered: TimeSeries, data: Periodogram) -> list[Episode]:
    """What `condition` shut out, which the searches cannot see. Its threshold bounds the significance."""
    assert tapered.window is not None
    there = ~find_missing(series)
    if series.window is not None:
        there &= series.window > 0.01 * series.window.max()
    elapsed = np.flatnonzero(there) * series.dt
    values = series.values[:, there] / (1 if series.window is None else series.window[there])
    first, last = np.flatnonzero(tapered.window)[[0, -1]] * tapered.dt
    power, sigma = (
        np.diff(values, append=values[:, -1:]) ** 2,
        exponential_sigmas(FALSE_ALARM),
    )  # blind to trends
    inside = power[:, (elapsed >= first) & (elapsed <= last)].mean(axis=1)
    slack = (
        len(lowpass(round(tapered.dt / series.dt))) * series.dt + 2 * tapered.dt
    )  # what decimation costs an end
    band = (float(data.f[0]), float(data.f[-1]))
    found = []
    for end in (elapsed < first, elapsed > last):
        if end.sum() * series.dt > slack:
            start, stop = (elapsed[end][[0, -1]] / DAY).tolist()
            size = float(np.max(power[:, end].mean(axis=1) / inside))
            found.append(
                Episode(
                    "transient",
                    start,
                    stop,
                    band,
                    data.channels,
                    size,
                    sigma,
                    p_value(sigma, len(data.f)),
                )
            )
    return found

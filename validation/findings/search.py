"""Run every search on one stretch of data."""

from collections.abc import Sequence

from lisa_noise.basis import AET, rotate_series
from lisa_noise.conditioning import condition
from lisa_noise.periodogram import periodogram
from lisa_noise.records import Line
from lisa_noise.series import DAY, XYZ, TimeSeries
from simulate.response import Response
from validation.findings.departures import CELL_BINS, departures
from validation.findings.envelopes import envelopes
from validation.findings.episodes import episodes
from validation.findings.records import Findings


def find(
    series: TimeSeries, response: Response | None, lines: Sequence[Line] = (), fmin: float = 1e-4, fmax: float = 0.1
) -> Findings:
    """Departures need the arms in `response`; episodes need nothing. `lines` are a fit's, to be listed and left out.

    A, E and T are rotated to X, Y and Z first, in which moving arms change nothing but the nulls.
    """
    michelson = set(series.channels) in (set(XYZ), set(AET))
    tapered = condition(rotate_series(series, XYZ) if michelson else series, fmin, fmax)
    data = periodogram(tapered, fmin, fmax)
    assert tapered.window is not None
    in_time = None
    if bands := envelopes(data, tapered.window):
        in_time = tuple(sorted(episodes(bands, data.channels, tapered.duration / DAY), key=lambda item: -item.sigma))
    if response is None or not michelson:
        return Findings(
            None, in_time, why_not="The known model needs X, Y, Z or A, E, T, and their light travel times."
        )
    if len(data.f) < 4 * CELL_BINS:
        return Findings(None, in_time, why_not="The band holds too few Fourier bins to fit the known model.")
    lines = [line for line in lines if data.f[0] <= line.frequency <= data.f[-1]]
    found, model = departures(data, response.over(tapered), lines)
    in_frequency = tuple(sorted(found, key=lambda item: -item.sigma))
    return Findings(in_frequency, in_time, tuple(model.testmass.tolist()), tuple(model.oms.tolist()))

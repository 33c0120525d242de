"""The blocked likelihood against the full one."""

import numpy as np

from lisa_noise.linalg.scan import window_sums
from lisa_noise.periodogram import Periodogram
from validation.checks import blocked, scores
from validation.content import Curve, Figure, Panel, Section, Table
from validation.wording import band_name, frequency_unit

TEXT = (
    "The paper fits 2 by 2 blocks in place of the whole matrix. That is exact if at most one pair "
    "of channels is coherent. The gap below is the full ln L less the blocked one, both at this "
    "run's estimate. It measures the approximation, and is no fault of the estimate."
)
CAPTION = "The gap grows without bound as the matrix nears singular, as it does below a few mHz."
YLABEL = "Gap per bin [nats]"


def blocked_section(data: Periodogram, spectrum: np.ndarray) -> Section:
    """The gap in theory, and for `data` under the estimate `spectrum` (frequency, p, p)."""
    c = blocked.COHERENCES
    curves = (
        Curve("closed form", c, blocked.closed_form(c)),
        Curve("library", c[::7], blocked.equal_coherence_gap(c[::7]), "markers"),
    )
    theory = Panel(curves, "Against coherence", "Coherency of all three pairs", YLABEL, hlines=(0,))
    gaps = {
        basis.upper(): np.nan_to_num(blocked.gap(*arguments))
        for basis, arguments in blocked.in_each_basis(data, spectrum).items()
    }
    if not gaps:
        return Section("Blocked likelihood", TEXT, figures=(Figure(CAPTION, (theory,), 2),))

    name, unit = frequency_unit(data.f[-1])
    spans = np.searchsorted(data.f, np.array(scores.bands(data.f, 2**0.25, least=32)))
    count = np.ptp(spans, axis=1)
    x = window_sums(data.f, spans) / count / unit
    found = tuple(
        Curve(basis, x, window_sums(values, spans) / count) for basis, values in gaps.items()
    )
    here = Panel(found, "On these data", f"Frequency [{name}]", YLABEL, xlog=True, hlines=(0,))
    decades = scores.bands(data.f)
    index = scores.band_index(data.f, decades)
    sums = [np.bincount(index, values).round().tolist() for values in gaps.values()]
    rows = tuple(zip(map(band_name, decades), np.bincount(index).tolist(), *sums, strict=True))
    table = Table("The gap by band [nats]", ("Band", "Fourier bins", *gaps), rows)
    figure = Figure(CAPTION, (theory, here), 2)
    return Section("Blocked likelihood", TEXT, tables=(table,), figures=(figure,))

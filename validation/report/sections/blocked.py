"""The blocked likelihood against the full one."""

import numpy as np

from lisa_noise.basis import BASES, is_tdi, rotate_spectrum, rotation
from validation.checks import blocked, scores
from validation.checks.whitened import means
from validation.content import Curve, Figure, Panel, Section, Table
from validation.data.dataset import Dataset
from validation.wording import band_name, frequency_unit

TEXT = (
    "The paper fits 2 by 2 blocks in place of the whole matrix. That is exact if at most one pair of channels is "
    "coherent. The gap below is the full ln L less the blocked one, both at this run's estimate: it measures the "
    "approximation, and is no fault of the estimate."
)


def blocked_section(evidence: Dataset, spectrum: np.ndarray) -> Section:
    data, c = evidence.data, blocked.COHERENCES
    curves = (
        Curve("closed form", c, blocked.closed_form(c)),
        Curve("library", c[::7], blocked.equal_coherence_gap(c[::7]), "markers"),
    )
    panels = [
        Panel(
            curves,
            "Against coherence",
            "Coherency of all three pairs",
            "Gap per bin [nats]",
            hlines=(0.0,),
        )
    ]
    checks, gaps = blocked.theory_checks(), {}
    lisa = is_tdi(data.channels)
    for basis, channels in (
        BASES if lisa else {"channels": data.channels} if len(data.channels) > 2 else {}
    ).items():
        d = (rotation(data.channels, channels) @ data.d).T[..., None]
        matrices, power = (
            rotate_spectrum(spectrum, data.channels, channels),
            d * d.conj().swapaxes(1, 2),
        )
        gaps[basis.upper()] = blocked.gap(matrices, power)
        checks.append(blocked.data_check(basis, matrices, power, gaps[basis.upper()]))
    tables = []
    if gaps:
        name, unit = frequency_unit(data.f[-1])
        spans = np.searchsorted(data.f, np.array(scores.bands(data.f, 2**0.25, least=32)))
        x = means(data.f, spans) / unit
        found = tuple(
            Curve(basis, x, means(np.nan_to_num(values), spans)) for basis, values in gaps.items()
        )
        panels.append(
            Panel(
                found,
                "On these data",
                f"Frequency [{name}]",
                "Gap per bin [nats]",
                True,
                hlines=(0.0,),
            )
        )
        edges = scores.bands(data.f)
        index = scores.band_index(data.f, edges)
        sums = [
            np.bincount(index, np.nan_to_num(values)).round().tolist() for values in gaps.values()
        ]
        rows = tuple(zip(map(band_name, edges), np.bincount(index).tolist(), *sums, strict=True))
        tables.append(Table("The gap by band [nats]", ("Band", "Fourier bins", *gaps), rows))
    caption = "The gap grows without bound as the matrix nears singular, as X, Y and Z do below a few mHz."
    return Section(
        "Blocked likelihood",
        TEXT,
        tuple(checks),
        tuple(tables),
        (Figure(caption, tuple(panels), 2),),
    )

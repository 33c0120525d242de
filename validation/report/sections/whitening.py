"""The whitening checks, with whitened power by band and around the nulls, and the paper's histograms."""

from collections.abc import Sequence

import numpy as np

from lisa_noise.records import Null
from validation.check import Check
from validation.checks import scores
from validation.checks.nulls import SAME
from validation.checks.whitened import Whitened, means
from validation.checks.whitening import DATA
from validation.content import Curve, Figure, Panel, Section
from validation.wording import frequency_unit

MOST_PANELS = 4
NULL_EDGES = np.array(
    [-768, -384, -192, -96, -48, -16, 16, 48, 96, 192, 384, 768]
)  # [Fourier bins]
TEXT = (
    "Data divided by a right estimate are white and Gaussian, with unit power. Each channel is divided by its own ASD, "
    "as in the paper; all of them together are divided by the Cholesky factor of the matrix, which also tests the "
    "cross-spectra and the quietest combination. Each check reports the worst of the windows that it scans."
)
HELD_OUT = "The estimator was given the middle three quarters of the record; the eighth at each end was held out."


def whitening_section(
    checks: tuple[Check, ...],
    whitened: dict[str, dict[str | None, Whitened]],
    nulls: Sequence[Null],
    held_out: bool,
) -> Section:
    first = next(iter(whitened))

    def usable(key: str | None) -> dict[str, Whitened]:
        found = {DATA[name]: sets[key] for name, sets in whitened.items()}
        return {
            name: white
            for name, white in found.items()
            if len(white.f) > 1 and np.isfinite(white.power).all()
        }

    keys = [key for key in whitened[first] if usable(key)][:MOST_PANELS]
    bars = "Bars are one standard deviation of the data's scatter."
    figures = [
        Figure(
            f"Whitened power by octave. {bars}",
            tuple(_by_band(usable(key), key) for key in keys),
            2,
            f"whitening.{first}.variance",
        ),
        Figure(
            "Real and imaginary parts of the whitened Fourier bins, against a unit normal.",
            tuple(_histogram(usable(key), key) for key in keys),
            MOST_PANELS,
            f"whitening.{first}.normality",
        ),
    ]
    if nulls and None in keys:
        sets = {name: white for name, white in usable(None).items() if name != DATA["held_out"]}
        centres = [null.frequency for null in nulls if null.channel == nulls[0].channel][:6]
        groups = [
            [null.frequency for null in nulls if abs(null.frequency / centre - 1) < SAME]
            for centre in centres
        ]
        caption = f"Jointly whitened power across the nulls, which the dotted lines mark for each channel. {bars}"
        figures.append(
            Figure(
                caption,
                tuple(_across(sets, group) for group in groups),
                3,
                f"whitening.{first}.nulls",
            )
        )
    return Section("Whitening", TEXT + f"\n\n{HELD_OUT}" * held_out, checks, figures=tuple(figures))


def _title(key: str | None) -> str:
    return key or "All channels jointly"


def _bars(name: str, white: Whitened, windows: np.ndarray, unit: float, nudge: float) -> Curve:
    """Whitened power in `windows` (window, 2) [Hz]. `nudge` sets data sets apart, in widths of a window."""
    spans = white.spans(windows, 4)
    power, error = means(white.power, spans), (white.p * white.worth(spans)[0]) ** -0.5
    x = means(white.f, spans) + nudge * (white.f[spans[:, 1] - 1] - white.f[spans[:, 0]])
    return Curve(name, x / unit, power * (1 - error), "errorbars", power * (1 + error))


def _by_band(sets: dict[str, Whitened], key: str | None) -> Panel:
    f = next(iter(sets.values())).f
    name, unit = frequency_unit(f[-1])
    windows = np.array(scores.bands(f, 2.0, least=16))
    curves = tuple(
        _bars(label, white, windows, unit, 0.12 * i)
        for i, (label, white) in enumerate(sets.items())
    )
    return Panel(
        curves, _title(key), f"Frequency [{name}]", "Whitened power", xlog=True, hlines=(1.0,)
    )


def _across(sets: dict[str, Whitened], frequencies: list[float]) -> Panel:
    curves = []
    name, unit = frequency_unit(max(frequencies))
    for i, (label, white) in enumerate(sets.items()):
        edges = np.mean(frequencies) + NULL_EDGES * white.df
        curves.append(_bars(label, white, np.column_stack([edges[:-1], edges[1:]]), unit, 0.2 * i))
    marks = tuple(frequency / unit for frequency in frequencies)
    return Panel(
        tuple(curves), "", f"Frequency [{name}]", "Whitened power", hlines=(1.0,), vlines=marks
    )


def _histogram(sets: dict[str, Whitened], key: str | None) -> Panel:
    edges = np.linspace(-5, 5, 51)
    x, curves = (edges[1:] + edges[:-1]) / 2, []
    for name, white in sets.items():
        values = np.sqrt(2) * np.concatenate([white.z.real.ravel(), white.z.imag.ravel()])
        density = np.histogram(values, len(x), (-5, 5))[0] / (len(values) * (edges[1] - edges[0]))
        curves.append(Curve(name, x, np.where(density > 0, density, np.nan), "steps"))
    curves.append(
        Curve(
            "unit normal", x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), "dashed", colour="#111111"
        )
    )
    return Panel(tuple(curves), _title(key), "Whitened value", "Density", ylog=True, ylim=(1e-5, 2))

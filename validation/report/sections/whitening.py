"""The whitening checks, with whitened power by band and at the nulls, and its histograms."""

from collections.abc import Sequence

import numpy as np

from lisa_noise.records import Null
from validation.check import Check
from validation.checks import scores
from validation.checks.nulls import SAME
from validation.checks.whitened import Whitened
from validation.checks.whitening import DATA
from validation.content import Curve, Figure, Panel, Section
from validation.wording import frequency_unit

MOST_PANELS = 4
MOST_NULLS = 6
# Of the averages across a null [Fourier bins].
NULL_EDGES = np.array([-768, -384, -192, -96, -48, -16, 16, 48, 96, 192, 384, 768])
TEXT = (
    "Data divided by a right estimate are white and Gaussian, with unit power. Each channel is "
    "divided by its own ASD, as in the paper. All of them together are divided by the Cholesky "
    "factor of the matrix, which also tests the cross-spectra and the quietest combination.\n\n"
    "Windows from four Fourier bins to the whole band are scanned, and each check shows its most "
    "significant one. The power ratio is the data's power over the estimate's. A narrow window "
    "scatters widely, so its allowed range is wide too."
)
HELD_OUT = (
    "\n\nThe estimator was run a second time, without the first and the last eighth of each "
    "stretch. The held-out checks judge that second estimate on those ends."
)


def whitening_section(
    checks: tuple[Check, ...],
    whitened: dict[str, dict[str | None, Whitened]],
    nulls: Sequence[Null],
) -> Section:
    """`whitened` is by data set, then by channel."""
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
        centres = [null.frequency for null in nulls if null.channel == nulls[0].channel][
            :MOST_NULLS
        ]
        groups = [
            [null.frequency for null in nulls if abs(null.frequency / centre - 1) < SAME]
            for centre in centres
        ]
        caption = f"Jointly whitened power across each channel's null (dotted). {bars}"
        figures.append(
            Figure(
                caption,
                tuple(_across(sets, group) for group in groups),
                3,
                f"whitening.{first}.nulls",
            )
        )
    text = TEXT + HELD_OUT if "held_out" in whitened else TEXT
    return Section("Whitening", text, checks, figures=tuple(figures))


def _title(key: str | None) -> str:
    return key or "All channels jointly"


def _bars(name: str, white: Whitened, windows: np.ndarray, unit: float, nudge: float) -> Curve:
    """Whitened power in `windows` (window, 2) [Hz], moved aside by `nudge` of their width."""
    spans = white.spans(windows, 4)
    power, error = white.means(white.power, spans), (white.p * white.n_effective(spans)[0]) ** -0.5
    x = white.means(white.f, spans) + nudge * (white.f[spans[:, 1] - 1] - white.f[spans[:, 0]])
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

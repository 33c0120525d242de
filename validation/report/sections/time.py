"""A long record through time: whitened power, levels, KL, the nulls, and gaps and glitches."""

from collections.abc import Sequence

import numpy as np

from lisa_noise.linalg.scan import window_sums
from validation.checks.judge import Judgement
from validation.checks.nulls import ordinal
from validation.checks.tiles import CELLS, Tile, cell_edges, level_bands
from validation.content import Curve, Figure, Heatmap, Panel, Section, Table
from validation.report.sections.spectrum import BAND, BLUE, ESTIMATE
from validation.wording import band_name, days_name, frequency_unit

ROWS = 40  # of the spectrogram
SIGMAS = 5.0  # at which its colours end
MAX_NULLS = 9
MAX_SUMMARY_ROWS = 12  # a longer table stays out of the terminal
DAYS = "Day of the record"


def time_section(
    judgements: Sequence[Judgement],
    shown: Judgement,
    in_time: bool,
    refused: Sequence[tuple[float, float]],
) -> Section:
    """For the stretches of one estimator. `in_time` says that they share one estimate."""
    text = "Each segment has an estimate of its own."
    if in_time:
        text = "One estimate covers the whole record, and is judged week by week."
    text += (
        " Each check gives its worst stretch, and all share one false-alarm budget. The main "
        f"figure and the other sections show the worst: {days_name(shown.days).lower()}."
    )
    if refused:
        text += f" Too little is left to judge of: {', '.join(map(days_name, refused)).lower()}."
    tiles = [judgement.tile for judgement in judgements if judgement.tile is not None]
    figures = [*([_spectrogram(tiles), _levels(tiles)] if tiles else []), *null_tracks(judgements)]
    if refused or any(len(tile.gaps) + len(tile.transients) for tile in tiles):
        figures.append(_losses(tiles, refused))
    return Section("Through time", text, tables=(_table(judgements),), figures=tuple(figures))


def _table(judgements: Sequence[Judgement]) -> Table:
    """KL by week and band, if there is a truth."""
    tiles = [one.tile for one in judgements if one.tile is not None and one.tile.kl is not None]
    bands = level_bands(tiles[0].band) if tiles else []
    rows = []
    for one in judgements:
        kl: list = [None] * (len(bands) + 1)
        if one.tile is not None and one.tile.kl is not None:
            kl = np.round([one.tile.kl.sum(), *one.tile.kl], 1).tolist()
        rows.append((days_name(one.days), *kl) if tiles else (days_name(one.days), one.verdict))
    if not tiles:
        note = "Each is judged here on its own, with the whole of the false-alarm budget."
        return Table("Stretches", ("Stretch", "Verdict"), tuple(rows), note)
    columns = ("Stretch", "Whole band", *map(band_name, bands))
    summary = len(rows) <= MAX_SUMMARY_ROWS
    return Table("KL by stretch and band [nats]", columns, tuple(rows), summary=summary)


def _heatmap(
    tiles: Sequence[Tile], edges: np.ndarray, columns: list[np.ndarray], title: str, **look: object
) -> Panel:
    """One of `columns` for each tile, between `edges` [Hz]. Days that no tile covers stay blank."""
    days = np.unique([tile.days for tile in tiles])
    values = np.full((len(edges) - 1, len(days) - 1), np.nan)
    for tile, column in zip(tiles, columns, strict=True):
        values[:, np.searchsorted(days, tile.days[0])] = column
    name, unit = frequency_unit(edges[-1])
    heatmap = Heatmap(days, edges / unit, values.ravel(), **look)  # type: ignore[arg-type]
    return Panel((), title, DAYS, f"Frequency [{name}]", ylog=True, heatmap=heatmap)


@np.errstate(all="ignore")  # a row may hold no Fourier bin
def _spectrogram(tiles: Sequence[Tile]) -> Figure:
    cuts = np.linspace(0, CELLS, ROWS + 1).astype(int)
    spans = np.column_stack([cuts[:-1], cuts[1:]])

    def sigmas(tile: Tile) -> np.ndarray:
        count = len(tile.power.re) * window_sums(tile.count, spans)
        return (window_sums(np.einsum("iin->n", tile.power.re), spans) - count) / np.sqrt(count)

    band = tiles[0].band
    look: dict = {"limits": (-SIGMAS, SIGMAS), "label": "Excess power [sigma]"}
    columns = list(map(sigmas, tiles))
    panels = [_heatmap(tiles, cell_edges(band)[cuts], columns, "Whitened spectrogram", **look)]
    caption = "Red tiles hold more power than the estimate has, and blue ones less."
    losses = [tile.kl for tile in tiles if tile.kl is not None]
    if losses:
        look = {"limits": (0.0, max(float(np.nan_to_num(losses).max()), 1)), "label": "KL [nats]"}
        panels.append(_heatmap(tiles, np.unique(level_bands(band)), losses, "KL", **look))
    return Figure(caption, tuple(panels), 2)


def _levels(tiles: Sequence[Tile]) -> Figure:
    days = np.array([np.mean(tile.days) for tile in tiles])
    levels = {name: np.array([tile.levels[name] for tile in tiles]) for name in tiles[0].levels}
    panels = []
    for k, band in enumerate(level_bands(tiles[0].band)):
        y = {name: x[:, k] / np.median(levels["estimate"][:, k]) for name, x in levels.items()}
        curves = [Curve("data", days, y["data"], "markers")]
        if "low" in y:
            curves.append(Curve(BAND, days, y["low"], "band", y["high"], BLUE))
        curves.append(Curve(ESTIMATE, days, y["estimate"], colour=BLUE))
        if "truth" in y:
            curves.append(Curve("truth", days, y["truth"], "dashed"))
        panels.append(Panel(tuple(curves), band_name(band), DAYS, "PSD over its median"))
    caption = "The level of the noise: the geometric mean of the channels' PSDs in each band."
    return Figure(caption, tuple(panels))


def _losses(tiles: Sequence[Tile], refused: Sequence[tuple[float, float]]) -> Figure:
    gaps = np.vstack([np.reshape(refused, (-1, 2)), *(tile.gaps for tile in tiles)])
    glitches = np.vstack([np.empty((0, 2)), *(tile.transients for tile in tiles)])
    stretches = [*refused, *(tile.days for tile in tiles)]
    span = float(np.min(stretches)), float(np.max(stretches))
    points = {
        ("Gaps", "Length [hours]"): (gaps[:, 0], 24 * np.ptp(gaps, axis=1)),
        ("Transients that were cut out", "SNR"): tuple(glitches.T),
    }
    panels = tuple(
        Panel((Curve("", x, y, "markers"),), title, DAYS, ylabel, ylog=True, xlim=span)
        for (title, ylabel), (x, y) in points.items()
        if len(x)
    )
    return Figure("What the fit and the checks had to do without.", panels, 2)


def null_tracks(judgements: Sequence[Judgement]) -> tuple[Figure, ...]:
    """The estimate's nulls in each stretch over the orbits' own, if either is known."""
    # By the null's number, then its channel: the day, the frequency, its sigma, and the orbits'.
    tracks: dict[int, dict[str, list[tuple[float, ...]]]] = {}
    for one in judgements:
        rows = [(x.number, x.true.channel, x.found, x.true.frequency) for x in one.matches]
        rows = rows or [(ordinal(x, one.nulls), x.channel, x, np.nan) for x in one.nulls]
        for number, channel, found, true in rows:
            estimate = (np.nan, np.nan) if found is None else (found.frequency, found.sigma)
            track = tracks.setdefault(number, {}).setdefault(channel, [])
            track.append((sum(one.days) / 2, *estimate, true))
    panels = []
    for number, channels in sorted(tracks.items())[:MAX_NULLS]:
        curves = []
        for channel, track in channels.items():
            days, found, sigma, orbits = np.array(track).T * [[1], [1e3], [1e3], [1e3]]
            if np.isfinite(found).any():
                curves.append(
                    Curve(channel, days, found - 2 * sigma, "errorbars", found + 2 * sigma)
                )
            if np.isfinite(orbits).any():
                curves.append(Curve("orbits", days, orbits, "dashed", colour="#111111"))
        panels.append(Panel(tuple(curves), f"Null {number}", DAYS, "Frequency [mHz]"))
    caption = "The nulls move with the arms. Bars are the estimate's two standard deviations."
    return (Figure(caption, tuple(panels)),) if panels else ()

"""Findings as checks and tables. They describe the data, so they never move the verdict."""

from collections.abc import Sequence
from dataclasses import replace

from validation.check import Check, not_applicable
from validation.content import Section, Table
from validation.findings.records import FALSE_ALARMS, Departure, Episode, Findings
from validation.wording import band_name, rounded

TEXT = (
    "These searches describe the data, whatever the estimate. The known model is test-mass and OMS "
    "noise on the instrument's own arms, with a free level for each link. Significances are local; "
    "p-values allow for every place that was searched."
)
TOO_SHORT = "The band holds too few Fourier bins to follow the noise through time."
MAX_ROWS = 12  # a mission has thousands of glitches; the fit's file lists them all


def section(findings: Findings) -> Section:
    """Three checks, and a table for each kind of thing that was found."""
    in_level = _of_kind(findings.episodes, "level", "transient")
    in_tails = _of_kind(findings.episodes, "burst", "tails")
    checks = (
        _check(
            "findings.departures",
            "Do test-mass and OMS noise explain the whole spectrum?",
            findings.departures,
            findings.why_not,
            "Another instrumental noise, a signal left in the data, a filter, or wrong light "
            "travel times.",
        ),
        _check(
            "findings.stationarity",
            "Does the noise keep its level?",
            in_level,
            TOO_SHORT,
            "A change in the instrument, the Galaxy's yearly modulation, or a signal that lasts.",
        ),
        _check(
            "findings.gaussianity",
            "Is the noise Gaussian?",
            in_tails,
            TOO_SHORT,
            "Glitches or short signals. The bursts were cut out before the fit and the checks.",
        ),
    )
    tables = [_departures(findings.departures)] if findings.departures else []
    if in_level:
        note = "Size: the power over that at other times, or a transient's share of the record."
        tables.append(_episodes("When the noise has another level", in_level, note))
    if in_tails:
        note = "Size: a burst's SNR, or the kurtosis of tails over a Gaussian's."
        tables.append(_episodes("When the noise is not Gaussian", in_tails, note))
    return Section("What else is in the data", TEXT, checks, tuple(tables))


def _of_kind(episodes: Sequence[Episode] | None, *kinds: str) -> list[Episode] | None:
    return None if episodes is None else [one for one in episodes if one.kind in kinds]


def _check(
    id: str, question: str, found: Sequence[Departure | Episode] | None, why_not: str, causes: str
) -> Check:
    if found is None:
        return replace(not_applicable(id, question, why_not), required=False)
    basis = f"each search lists something in at most one clean record of {1 / FALSE_ALARMS:,.0f}."
    about: dict = {"unit": "listed", "basis": basis, "causes": causes, "required": False}
    if found:
        about |= {"detail": _sentence(found[0]), "band": found[0].band}
    return Check(id, question, "fail" if found else "pass", len(found), 0, **about)


def _sentence(item: Departure | Episode) -> str:
    where, size = ", ".join(item.channels), rounded(item.size)
    if isinstance(item, Departure):
        return (
            f"The PSD of {where} is {size} times the model's at "
            f"{band_name((item.frequency, item.frequency))}, and that of the worst combination "
            f"{rounded(item.joint_size)} times ({item.sigma:.1f} sigma)."
        )
    if item.kind == "burst":
        return f"A burst of SNR {size} in {where} on day {(item.start + item.stop) / 2:.3f}."
    when = f"From day {item.start:.2f} to day {item.stop:.2f}"
    if item.kind == "transient":
        return f"{when} the data are so loud that they were left out."
    what = f"power in {where} is {size} times that at other times"
    if item.kind == "tails":
        what = f"kurtosis of {where} is {size} times a Gaussian's"
    return f"{when} the {what} ({item.sigma:.1f} sigma)."


def _table(title: str, columns: tuple[str, ...], rows: list[tuple], note: str) -> Table:
    if len(rows) > MAX_ROWS:
        title += f": the first {MAX_ROWS} of {len(rows):,}"
    return Table(title, (*columns, "Sigma", "p-value"), tuple(rows[:MAX_ROWS]), note, summary=True)


def _departures(found: Sequence[Departure]) -> Table:
    columns = ("Kind", "Frequency [mHz]", "Band", "Channels", "Size", "Joint size")
    rows = []
    for one in found:
        place = 1e3 * one.frequency, band_name(one.band), ", ".join(one.channels)
        rows.append((one.kind, *place, one.size, one.joint_size, one.sigma, one.p_value))
    note = "Size: the PSD over the model's, in the worst channel. Joint: in the worst combination."
    return _table("Departures from test-mass and OMS noise", columns, rows, note)


def _episodes(title: str, found: Sequence[Episode], note: str) -> Table:
    rows = []
    for one in found:
        place = one.start, one.stop, band_name(one.band), ", ".join(one.channels)
        rows.append((one.kind, *place, one.size, one.sigma, one.p_value))
    return _table(title, ("Kind", "From day", "To day", "Band", "Channels", "Size"), rows, note)

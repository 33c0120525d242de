"""Findings as a section of a report. They describe the data, not the estimate, so they never move the verdict."""

from collections.abc import Sequence
from dataclasses import replace

from lisa_noise.constants import LINKS
from validation.check import Check, not_applicable
from validation.content import Section, Table
from validation.findings.records import FALSE_ALARMS, Departure, Episode, Findings
from validation.wording import band_name, number

TEXT = (
    "These searches describe the data, whatever the estimate. The known model is test-mass and OMS noise on the "
    "instrument's own arms, with a free level for each link. Significances are local; p-values allow for every place "
    "that was searched."
)
TOO_SHORT = "The band holds too few Fourier bins to follow the noise through time."


def section(findings: Findings, first_day: float = 0.0) -> Section:
    """`first_day` is added to all times: the day of the record on which the searched part begins."""
    episodes = [
        replace(e, start=e.start + first_day, stop=e.stop + first_day)
        for e in findings.episodes or ()
    ]
    timed = findings.episodes is not None
    checks = (
        _check(
            "findings.departures",
            "Do test-mass and OMS noise explain the whole spectrum?",
            findings.departures,
            findings.why_not,
            "Another instrumental noise, a signal left in the data, a filter, or wrong light travel times.",
        ),
        _check(
            "findings.stationarity",
            "Does the noise keep its level?",
            [episode for episode in episodes if episode.kind in ("level", "transient")]
            if timed
            else None,
            TOO_SHORT,
            "A change in the instrument, or a signal that lasts. Fit the stretches apart.",
        ),
        _check(
            "findings.gaussianity",
            "Is the noise Gaussian?",
            [episode for episode in episodes if episode.kind in ("burst", "tails")]
            if timed
            else None,
            TOO_SHORT,
            "Glitches or short signals. Mark their times as gaps and fit again.",
        ),
    )
    tables = [_departures(findings.departures)] if findings.departures else []
    tables += [_episodes(episodes)] if episodes else []
    if findings.testmass:
        columns = (
            "Link",
            "Test mass [m/s\N{SUPERSCRIPT TWO}/\N{SQUARE ROOT}Hz]",
            "OMS [m/\N{SQUARE ROOT}Hz]",
        )
        rows = tuple(zip(LINKS, findings.testmass, findings.oms, strict=True))
        tables.append(
            Table("Levels of the known model", columns, rows, "Fitted away from the departures.")
        )
    return Section("What else is in the data", TEXT, checks, tuple(tables))


def _check(
    id: str, question: str, found: Sequence[Departure | Episode] | None, why_not: str, causes: str
) -> Check:
    if found is None:
        return replace(not_applicable(id, question, why_not), required=False)
    basis = f"clean data have anything listed in at most one run of {1 / FALSE_ALARMS:,.0f}."
    check = Check(
        id,
        question,
        "pass",
        len(found),
        0,
        unit="listed",
        basis=basis,
        causes=causes,
        required=False,
    )
    return (
        replace(check, status="fail", detail=_sentence(found[0]), band=found[0].band)
        if found
        else check
    )


def _sentence(item: Departure | Episode) -> str:
    where, size = _channels(item), number(float(f"{item.size:.3g}"))
    if isinstance(item, Departure):
        what = f"The PSD of {where} is {size} times the model's at {band_name((item.frequency, item.frequency))}"
        what += (
            f", and that of the worst combination {number(float(f'{item.joint_size:.3g}'))} times"
        )
    elif item.kind == "burst":
        what = f"A burst of SNR {size} in {where} on day {(item.start + item.stop) / 2:.3f}"
    else:
        quantity = f"power in {where} is {size} times that at other times"
        if item.kind == "tails":
            quantity = f"kurtosis of {where} is {size} times a Gaussian's"
        what = f"From day {item.start:.2f} to day {item.stop:.2f} the {quantity}"
    return f"{what} ({item.sigma:.1f} sigma)."


def _channels(item: Departure | Episode) -> str:
    return ", ".join(item.channels)


def _departures(found: Sequence[Departure]) -> Table:
    columns = (
        "Kind",
        "Frequency [mHz]",
        "Band",
        "Channels",
        "Size",
        "Joint size",
        "Sigma",
        "p-value",
    )
    rows = tuple(
        (
            d.kind,
            1e3 * d.frequency,
            band_name(d.band),
            _channels(d),
            d.size,
            d.joint_size,
            d.sigma,
            d.p_value,
        )
        for d in found
    )
    note = "Size: the PSD over the model's, in the worst channel. Joint size: the same in the worst combination."
    return Table("Departures from test-mass and OMS noise", columns, rows, note, summary=True)


def _episodes(found: Sequence[Episode]) -> Table:
    columns = ("Kind", "From day", "To day", "Band", "Channels", "Size", "Sigma", "p-value")
    rows = tuple(
        (e.kind, e.start, e.stop, band_name(e.band), _channels(e), e.size, e.sigma, e.p_value)
        for e in found
    )
    note = "Size: the power over that at other times; a burst's SNR; the kurtosis of tails over a Gaussian's."
    return Table(
        "When the data are not stationary or not Gaussian", columns, rows, note, summary=True
    )

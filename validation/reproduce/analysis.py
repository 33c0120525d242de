"""Simulate the paper's month, fit it, and put the report together."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import simulate
from lisa_noise.series import segment_bounds
from lisa_noise.settings.paper import AkimaSettings
from validation.check import Check
from validation.checks import comparison
from validation.checks.comparison import ScoredFit, fitted
from validation.checks.judge import Judgement
from validation.checks.nulls import match
from validation.content import Section, Table
from validation.data.dataset import Dataset, with_truth
from validation.data.reading import pieces
from validation.report.sections import null_tracks
from validation.reproduce import claims, difficulty, figures, studies
from validation.reproduce.claims import Claim
from validation.reproduce.settings import ReproduceSettings
from validation.results import Results
from validation.run import Timings
from validation.settings import config

RECONSTRUCTED = (
    "The paper's equations, and the ranges of its priors on f0, f_low, f_high and the "
    "coherencies, are reconstructed from its prose. A claim that breaks here may hold for its "
    "authors' own code."
)


def run(settings: ReproduceSettings, out: Path) -> Results:
    """With `settings.paper`, Eryn keeps checkpoints in `out`, unless it has a folder of its own."""
    timings, given = Timings(), settings
    if settings.paper and settings.eryn.checkpoint is None:
        settings = replace(
            settings, eryn=replace(settings.eryn, checkpoint=str(out / "checkpoints"))
        )
    with timings.step("data"):
        simulation = simulate.run(settings.scenario)
    bounds, band = segment_bounds(0.0, settings.days, settings.segment_days), settings.fit("full")
    pairs, outcomes, others = [], [], []
    segments = zip(bounds, pieces(simulation.series, bounds), strict=True)
    for number, (days, series) in enumerate(segments):
        dataset = with_truth(series, simulation.truth, band.fmin, band.fmax)
        with timings.step("matrix model"):
            matrix = fitted("Matrix", dataset, replace(band, model="matrix", sampler="laplace"))
        matches = match(matrix.fit.nulls, dataset.nulls or ())
        outcomes.append(Judgement(days=days, nulls=matrix.fit.nulls, matches=matches))
        if settings.paper or not number:
            name = f", days {days[0]:.4g} to {days[1]:.4g}" if number else ""
            with timings.step("blocked likelihood"):
                blocked = fitted(f"Blocked{name}", dataset, settings.fit("blocked"))
            with timings.step("full likelihood"):
                pairs.append((blocked, fitted(f"Full{name}", dataset, settings.fit("full"))))
        if not number:
            with timings.step("variants"):
                others = [*_variants(dataset, settings), matrix]
    found, parts = claims.about_fits(pairs, others[-1]), []
    found += claims.about_data(pairs[0][0].dataset, simulation.truth)
    if settings.sample:
        parts.append(difficulty.section(pairs[0][1].fit))
        for study in (studies.sampler_study, studies.knot_study):
            with timings.step(study.__name__.replace("_", " ")):
                section, more = study(settings)
            parts.append(section)
            found += more
    drift = null_tracks(outcomes) if len(outcomes) > 1 else ()
    entries = [entry for pair in pairs for entry in pair] + others
    with timings.step("figures"):
        sections = (
            _claims_section(found),
            Section("The paper's five figures", figures.TEXT, figures=figures.five(*pairs[0])),
            _fits_section(entries, pairs),
            Section(
                "The nulls move with the arms", "As the matrix model finds them.", figures=drift
            ),
            *parts,
        )
    scenario, answers = simulation.scenario, Counter(claim.holds for claim in found)
    return Results(
        "The paper, reproduced",
        f"{scenario.days:g} days of {scenario.fidelity} data on the {scenario.orbits} orbits from "
        f"day {scenario.start_day:g}, seed {scenario.seed}. The Akima model is fitted to "
        f"{len(pairs)} of {len(bounds)} segments, with the paper's priors.",
        tuple(section for section in sections if section.figures or section.tables),
        f"Of the paper's {len(found)} claims, {answers[True]} hold here, {answers[False]} break "
        f"and {answers[None]} stay open.",
        (*simulation.notices, RECONSTRUCTED),
        config.options_of(replace(given, orbits=scenario.orbits)),
        dict(timings),
        {"claims": [asdict(claim) for claim in found]},
    )


def _variants(dataset: Dataset, settings: ReproduceSettings) -> list[ScoredFit]:
    """What the paper suggests or leaves out, at the mode: A/E/T, and nulls of any depth."""
    quick = replace(settings, sample=False)
    changes: dict[str, dict] = {"AET": {"basis": "aet"}, "q free": {"akima": AkimaSettings()}}
    return [
        fitted(f"{likelihood.title()}, {name}", dataset, replace(quick.fit(likelihood), **change))
        for name, change in changes.items()
        for likelihood in ("blocked", "full")
    ]


def _claims_section(found: list[Claim]) -> Section:
    answers: dict[object, str] = {True: "holds", False: "BREAKS", None: "open"}
    rows = tuple((claim.text, claim.paper, claim.ours, answers[claim.holds]) for claim in found)
    table = Table("Claims", ("Claim", "The paper", "Here", "Result"), rows, summary=True)
    rules = tuple((claim.text, claim.rule) for claim in found)
    text = (
        "Where the paper gives no number, the rule is ours. A claim that breaks is a finding, "
        "not a failed run."
    )
    return Section(
        "The claims", text, tables=(table, Table("When a claim holds", ("Claim", "Rule"), rules))
    )


def _fits_section(entries: list[ScoredFit], pairs: list[tuple[ScoredFit, ScoredFit]]) -> Section:
    checks = []
    causes = {
        "blocked": "Too few steps: raise eryn.max_steps.",
        "full": "See why the full likelihood is hard, below.",
    }
    for likelihood, fits in zip(causes, zip(*pairs, strict=True), strict=True):
        failed = [entry for entry in fits if not entry.fit.diagnostics.converged]
        messages = [f"{entry.name}: {entry.fit.diagnostics.message}" for entry in failed]
        check = Check(
            f"convergence.{likelihood}",
            f"Have the fits under the {likelihood} likelihood converged?",
            "inconclusive" if failed else "pass",
            detail=" ".join(messages) or "They have.",
            causes=causes[likelihood],
            required=likelihood == "blocked",  # the paper could not converge the full one either
        )
        checks.append(check)
    text = (
        "Where they are sampled, the blocked likelihood has Eryn and the full one NUTS. The "
        "variants, in A/E/T and with quality factors q free to reach the nulls' real depth, are "
        "laplace fits, as is the matrix model."
    )
    shown = [*pairs[0], *entries[-3:]]
    return Section(
        "The fits", text, tuple(checks), (comparison.table(entries),), comparison.figures(shown)
    )

"""The laws of the self-test hold on more examples, and each fails when the library is broken."""

from dataclasses import replace

import numpy as np
import pytest

import lisa_noise
from lisa_noise import bins, conditioning, periodogram
from lisa_noise.inference import blocked, likelihood
from lisa_noise.models.fisher import Linearisation
from lisa_noise.models.interface import SpectralModel
from validation.checks.blocked import data_checks, theory_checks
from validation.properties import LAWS, law_check


@pytest.mark.parametrize("name", LAWS)
def test_the_law_holds(week_fit, name):
    check = law_check(name, week_fit, examples=4 * LAWS[name].examples)
    assert check.status == "pass", check


def spoil(monkeypatch, owner, name, change):
    right = getattr(owner, name)

    def spoiled(*arguments, **keywords):
        return change(right(*arguments, **keywords), *arguments)

    monkeypatch.setattr(owner, name, spoiled)


BREAKS = {
    "positive_definite": (
        SpectralModel,
        "evaluate",
        lambda s, *_: s.scaled(2 - np.eye(3)[..., None]),
    ),
    "scaling": (likelihood, "whittle", lambda value, *_: value / 2),
    "permuting": (
        periodogram,
        "periodogram",
        lambda d, *_: replace(d, d=d.d * np.arange(1, len(d.d) + 1)[:, None]),
    ),
    "binning": (
        bins,
        "average",
        lambda found, data, _: found._replace(weight=found.weight * data.inflation),
    ),
    "dense_gaussian": (bins, "unbinned", lambda found, _: found._replace(power=found.power.conj())),
    "gradient": (Linearisation, "score_and_fisher", lambda both, *_: (1.01 * both[0], both[1])),
    "taper": (periodogram, "periodogram", lambda d, *_: replace(d, d=d.d / np.sqrt(d.inflation))),
    "delay": (periodogram, "periodogram", lambda d, *_: replace(d, d=d.d.conj())),
    "save_and_load": (
        lisa_noise,
        "load",
        lambda fit, _: replace(fit, settings=lisa_noise.FitSettings()),
    ),
    "gaps": (conditioning, "condition", lambda found, *_: replace(found, gaps=found.gaps[1:])),
}


@pytest.mark.parametrize("name", LAWS)
def test_the_law_fails_on_a_broken_library(week_fit, monkeypatch, name):
    spoil(monkeypatch, *BREAKS[name])
    check = law_check(name, week_fit)
    assert check.status == "fail"
    assert "raised" not in check.detail


def test_a_failing_input_shrinks_to_the_simplest(week_fit, monkeypatch):
    spoil(monkeypatch, *BREAKS["gaps"])
    detail = law_check("gaps", week_fit).detail
    assert "channels = 1;" in detail and "size=2048" in detail and "gaps = [(204, 1)]" in detail


def test_the_blocked_checks_fail_if_a_channel_is_counted_twice(week_evidence, monkeypatch):
    def statuses():
        on_data = data_checks(week_evidence.data, week_evidence.true_spectrum)
        return {check.status for check in theory_checks() + on_data}

    assert statuses() == {"pass"}
    spoil(
        monkeypatch,
        blocked,
        "blocked_terms",
        lambda terms, *both: terms + blocked.block_terms(*both, (0,)),
    )
    assert statuses() == {"fail"}

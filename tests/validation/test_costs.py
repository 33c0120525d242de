"""What an error costs, against a Monte Carlo of a linear fit."""

import numpy as np
import pytest

from lisa_noise.basis import rotate_spectrum
from lisa_noise.constants import AET, XYZ
from lisa_noise.instrument.background import isotropic_response
from validation import faults
from validation.checks import costs, scores
from validation.settings.limits import kl_limit

RUNS = 20_000  # a standard deviation is then known to 0.5%


def normal(rng, *shape):
    return rng.normal(size=(*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


def covariances(rng, count):
    root = normal(rng, count, 3, 5) * [[1], [3], [0.2]]
    return root @ root.conj().mT


def test_the_costs_are_those_of_fitting_an_amplitude():
    rng = np.random.default_rng(0)
    truth, h = covariances(rng, 12), normal(rng, 12, 3)
    estimate = 0.3 * truth + 0.1 * covariances(rng, 12)
    noise = np.einsum("fij,rfj->rfi", np.linalg.cholesky(truth), normal(rng, RUNS, 12, 3))

    def least_squares(assumed):
        """The amplitudes fitted to h + noise, and the error bar that the fit gives them."""
        root = np.linalg.inv(np.linalg.cholesky(assumed))
        template = np.einsum("fij,fj->fi", root, h).ravel()
        data = np.einsum("fij,rfj->fir", root, h + noise).reshape(-1, RUNS)
        design = np.sqrt(2) * np.concatenate([template.real, template.imag])[:, None]
        fitted = np.linalg.lstsq(design, np.sqrt(2) * np.vstack([data.real, data.imag]))[0]
        return fitted[0], 1 / np.linalg.norm(design)

    (amplitudes, error_bar), (best, _) = least_squares(estimate), least_squares(truth)
    cost = costs.cost("", h[..., None] * h[:, None].conj(), estimate, truth)
    assert cost.error_bar_factor > 1.2
    assert cost.error_bar_factor / (amplitudes.std() / error_bar) == pytest.approx(1, abs=0.02)
    claimed, true = amplitudes.mean() / error_bar, best.mean() / best.std()
    assert (1 + cost.snr_error) / (claimed / true) == pytest.approx(1, abs=0.02)


def test_each_source_feels_only_the_errors_in_its_own_band(week, week_evidence):
    f = week_evidence.data.f
    estimate = faults.scaled(week.truth, 1 / 1.44, (1e-4, 2e-3)).spectrum(f)
    found = {cost.source: cost for cost in costs.reference_costs(week_evidence, estimate)}
    factors = [cost.error_bar_factor for cost in found.values()]
    assert 1 < factors.pop(4) < 1.05  # the light merger only starts in that band
    assert factors == pytest.approx([1.2, 1, 1, 1, 1.2])
    assert found["Galactic binary at 1 mHz"].snr_error == pytest.approx(0.2)


def test_the_interpolated_response_is_the_sky_average(week):
    f, response = np.array([1e-4, 3e-3, 0.0304, 0.0777]), week.truth.response
    arms = response.light_travel_times(response.t0 + response.duration / 2)
    exact, ours = (
        np.diagonal(rotate_spectrum(each, XYZ, AET), axis1=1, axis2=2)[:, :2]
        for each in (isotropic_response(f, arms), costs.sky_averaged(f, response))
    )
    np.testing.assert_allclose(ours / exact, 1, rtol=1e-3)


def test_an_estimate_at_the_kl_limit_spoils_error_bars_by_the_stated_share():
    bins, share = 70_000, 0.025
    errors = np.random.default_rng(1).normal(size=(bins, 1, 1))
    estimate, truth = np.exp(2 * share * errors) * np.eye(3), np.tile(np.eye(3), (bins, 1, 1))
    assert scores.kl(estimate, truth) / kl_limit(share, bins, 3) == pytest.approx(1, abs=0.02)
    factors = [costs.cost("", truth[:1], each[None], truth[:1]) for each in estimate[:500]]
    assert np.std([one.error_bar_factor for one in factors]) / share == pytest.approx(1, abs=0.12)

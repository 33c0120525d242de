"""Fits written by every released format still give what they gave then: S_XX, S_YZ, S_ZX and the nulls."""

import json
from pathlib import Path

import numpy as np
import pytest

import lisa_noise

STORED = Path(__file__).parents[1] / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_format_gives_its_values(name):
    fit, expected = lisa_noise.load(STORED / name), EXPECTED[name]
    spectrum = fit.spectrum(expected["f"])[:, [0, 1, 2], [0, 2, 0]]
    np.testing.assert_allclose(spectrum, np.array(expected["re"]) + 1j * np.array(expected["im"]), rtol=1e-7)
    np.testing.assert_allclose([null.frequency for null in fit.nulls], expected["nulls"], rtol=1e-10)
